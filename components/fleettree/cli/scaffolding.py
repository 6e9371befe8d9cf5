"""The commands that write a project's files: init, schema, lock and shards."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleettree.cli.options import Format, FormatOption, Stack, environment_names, project_root

if TYPE_CHECKING:
    from fleettree.planning.plan import Leaf
    from fleettree.runner.project import Project


class Ci(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Created if it is missing.")],
    ci: Annotated[
        Ci | None, typer.Option("--ci", help="Add workflows for plan, up, drift and status.")
    ] = None,
) -> None:
    """Write a working fleet repository."""
    import shlex

    from fleettree.starter import installed_from, write_project

    write_project(directory, ci)
    source = installed_from()
    if source is None or (ci and "file://" in source):
        typer.echo("warning: put an address of fleettree that CI can reach in requirements.txt", err=True)
    typer.echo(f"Wrote a fleet to {directory}. Next:\n\n  cd {shlex.quote(str(directory))}")
    typer.echo("  fleettree tree\n  fleettree tools install\n  fleettree sandbox up\n  fleettree up")


def schema() -> None:
    """Print the documents' JSON Schema, for editors."""
    from fleettree.formats.json_text import to_json
    from fleettree.reports.schema import document_schema

    typer.echo(to_json(document_schema(), 2))


def lock(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CHART]...", help="With --update: only these charts, repositories or URLs."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Pin anew, to the newest that each version or ref allows.")
    ] = False,
    format: FormatOption = Format.TEXT,
) -> None:
    """Pin the remote charts, repositories and downloads of all environments, and cache them."""
    from fleettree.documents.lock import read_lock, write_lock
    from fleettree.reports import locking
    from fleettree.reports.printing import show_json, show_outline
    from fleettree.runner.project import Project
    from fleettree.sources.resolving import recording_pins

    if names and not update:
        raise typer.BadParameter("a name goes with --update")
    root = project_root()
    environments = environment_names()
    old = read_lock(root)
    kept = old.without(locking.to_renew(update, names or []))
    with recording_pins(kept) as new:
        releases = [leaf for name in environments for leaf in _remote(Project(root, name))]
    new.charts.update(locking.pin_charts(releases))
    locking.check_named(new, names or [])
    write_lock(root, new)
    changes = locking.lock_changes(old, new)
    if format is Format.JSON:
        show_json(changes)
    else:
        show_outline(locking.changes_outline(changes), format)


def _remote(project: "Project") -> list["Leaf"]:
    """The stack is opened only if a login needs its secrets."""
    from fleettree.planning.planner import make_plan
    from fleettree.rendering.scope import Facts
    from fleettree.reports import locking

    environment = locking.every_chart_visible(project.load())
    releases = locking.remote_releases(make_plan(environment))
    if not any(map(locking.needs_secrets, releases)):
        return releases
    from fleettree.runner.stacks import stack_secrets

    return locking.remote_releases(make_plan(environment, Facts(secret=stack_secrets(project))))


def shards(
    stack: Stack = None,
    format: FormatOption = Format.TEXT,
    operator: Annotated[
        bool, typer.Option("--operator", help="Print Stack resources for the Pulumi Kubernetes Operator.")
    ] = False,
    repo: Annotated[str | None, typer.Option("--repo", metavar="URL", help="With --operator.")] = None,
    branch: Annotated[str, typer.Option("--branch", help="With --operator.")] = "main",
    repo_dir: Annotated[
        str | None,
        typer.Option("--repo-dir", help="With --operator: the project's folder in the repository."),
    ] = None,
) -> None:
    """List an environment's stacks, and the clusters of each."""
    from fleettree.reports.printing import show_json, show_objects, show_outline
    from fleettree.reports.shards import operator_stacks, stacks_of, stacks_outline
    from fleettree.runner.project import Project

    if operator != (repo is not None):
        raise typer.BadParameter("--operator and --repo go together")
    project = Project.offline(project_root(), stack)
    stacks = stacks_of(project.load(), project.environment_name)
    if operator:
        source = {"projectRepo": repo, "branch": branch} | ({"repoDir": repo_dir} if repo_dir else {})
        show_objects(operator_stacks(stacks, project.name, source), format)
    elif format is Format.JSON:
        show_json(stacks)
    else:
        show_outline(stacks_outline(stacks), format)
