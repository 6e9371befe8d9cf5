"""The options that commands share, and the project that they run in."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from fleettree.errors import FleetError
from fleettree.stack.project_root import find_root

DIFFERENCES_FOUND = 3


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def project_root() -> Path:
    """The folder of Pulumi.yaml, here or above."""
    if root := find_root():
        return root
    raise FleetError("there is no Pulumi.yaml here or above. To start a fleet, run: fleettree init DIR")


def environment_names() -> list[str]:
    try:
        return sorted(each.name for each in project_root().glob("stacks/*/") if each.name != "shared")
    except FleetError:
        return []


Stack = Annotated[
    str | None,
    typer.Option(
        "--stack",
        "-s",
        envvar="PULUMI_STACK",
        help="The environment. Default: Pulumi's selected stack, else the only one, else dev.",
        autocompletion=environment_names,
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the report.")]
ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit with 3 if there are differences.")]
Clusters = Annotated[list[str] | None, typer.Option("--cluster", help="Only this cluster. May be repeated.")]
Profiles = Annotated[list[str] | None, typer.Option("--profile", help="Only this profile. May be repeated.")]
Selector = Annotated[str | None, typer.Option("--selector", "-l", help="Only clusters with these labels.")]
