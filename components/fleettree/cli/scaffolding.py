"""The commands that write a project's files: init, schema, lock and shards."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Ci(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


def scaffold(directory: Path, ci: str | None = None) -> None:
    """Writes a working fleet, and prints nothing."""
    from fleettree.starter import write_project

    write_project(directory, ci)


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Created if it is missing.")],
    ci: Annotated[Ci | None, typer.Option("--ci", help="Add workflows for plan, up and drift.")] = None,
) -> None:
    """Write a working fleet repository."""
    import shlex

    from fleettree.starter import installed_from

    scaffold(directory, ci)
    source = installed_from()
    if source is None or (ci and "file://" in source):
        typer.echo("warning: put an address of fleettree that CI can reach in requirements.txt", err=True)
    typer.echo(f"Wrote a fleet to {directory}. Next:\n\n  cd {shlex.quote(str(directory))}")
    typer.echo("  fleettree tree\n  fleettree tools install\n  fleettree sandbox up\n  fleettree up")


def schema() -> None:
    """Print the documents' JSON Schema, for editors."""
    from fleettree.model.json_text import to_json
    from fleettree.reports.schema import document_schema

    typer.echo(to_json(document_schema(), 2))
