"""The commands that report on the files alone: render, tree, why and plan."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleettree.cli.options import (
    DIFFERENCES_FOUND,
    Clusters,
    ExitCode,
    Format,
    FormatOption,
    Profiles,
    Selector,
    Stack,
    project_root,
)
from fleettree.errors import FleetError

if TYPE_CHECKING:
    from fleettree.changes.narrowing import Narrowing
    from fleettree.planning.plan import Plan


class TreeFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    MERMAID = "mermaid"


def render(
    stack: Stack = None,
    format: FormatOption = Format.TEXT,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    expand_charts: Annotated[
        bool, typer.Option("--expand-charts", help="Print each release's objects in its place.")
    ] = False,
) -> None:
    """Print every object and release, with secrets masked."""
    from fleettree.reports import rendering

    wanted = _planned(stack)
    rows = rendering.rows_of(
        _only(profile, wanted), _picked(cluster, selector, wanted), expand_charts=expand_charts
    )
    writers = {
        Format.TEXT: rendering.rows_yaml,
        Format.JSON: rendering.rows_json,
        Format.MARKDOWN: rendering.rows_markdown,
    }
    sys.stdout.writelines(writers[format](rows))


def tree(
    stack: Stack = None,
    format: Annotated[TreeFormat, typer.Option("--format", help="How to print it.")] = TreeFormat.TEXT,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
) -> None:
    """Show what goes where, and who owns it."""
    from fleettree.reports.printing import show_outline
    from fleettree.reports.tree import fleet_tree

    wanted = _planned(stack)
    show_outline(fleet_tree(_only(profile, wanted), _picked(cluster, selector, wanted)), format)


def why(
    name: Annotated[
        str,
        typer.Argument(help="A cluster, profile or provider, or an object as KIND/NAMESPACE/NAME or less."),
    ],
    stack: Stack = None,
    format: FormatOption = Format.TEXT,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
) -> None:
    """Explain what matches, who overrides whom, and what removal would do."""
    from fleettree.reports.printing import show_outline
    from fleettree.reports.why import explain

    wanted = _planned(stack)
    show_outline(
        explain(wanted, name, _picked(cluster, selector, wanted), _narrowing(profile, wanted)), format
    )


def plan(
    stack: Stack = None,
    base: Annotated[
        str | None, typer.Option("--base", metavar="GITREF", help="What to compare with. Default: HEAD.")
    ] = None,
    format: FormatOption = Format.TEXT,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    exit_code: ExitCode = False,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Also write the JSON plan, for up --plan.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail on what the plan could not see.")
    ] = False,
) -> None:
    """Show what the files delete, keep and change, against a Git revision. Needs no credentials."""
    from fleettree.reports.review.base_revision import base_revision
    from fleettree.reports.review.comparison import review
    from fleettree.reports.review.output import save_review, show_review
    from fleettree.runner.project import Project

    project = Project.offline(project_root(), stack)
    wanted, name = _planned(project.stack), project.environment_name
    with base_revision(wanted.environment, name, base) as earlier:
        only = _picked(cluster, selector, wanted, earlier.plan)
        found = review(earlier, wanted, name, only, _narrowing(profile, wanted, earlier.plan))
    failures = [*found.failures, *(found.blind_spots if strict else ())]
    if out and not failures:
        save_review(found, out)
    show_review(found, format)
    if failures:
        raise FleetError("\n".join(failures))
    if exit_code and found.entries:
        raise typer.Exit(DIFFERENCES_FOUND)


def _planned(stack: str | None) -> "Plan":
    from fleettree.reports.printing import warn
    from fleettree.runner.project import Project

    wanted = Project.offline(project_root(), stack).plan()
    warn(wanted.warnings)
    return wanted


def _narrowing(profiles: list[str] | None, *plans: "Plan") -> "Narrowing":
    from fleettree.changes.narrowing import Narrowing

    narrowing = Narrowing(profiles=frozenset(profiles or ()))
    narrowing.check_names({name for plan in plans for name in plan.environment.profiles})
    return narrowing


def _only(profiles: list[str] | None, plan: "Plan") -> "Plan":
    from fleettree.changes.narrowing import only_profiles

    return only_profiles(plan, _narrowing(profiles, plan))


def _picked(names: list[str] | None, selector: str | None, *plans: "Plan") -> set[str] | None:
    """The clusters that --cluster and -l pick in any of the plans."""
    from dataclasses import replace

    from fleettree.runner.project import selected_clusters

    # A cluster whose labels change is picked by its old ones too, so each plan's document counts.
    documents = [each for plan in plans for each in plan.environment.clusters.values()]
    names = names or []
    _check_cluster_names(names, {each.name for each in documents})
    numbered = {str(number): each for number, each in enumerate(documents)}
    matching = selected_clusters(replace(plans[0].environment, clusters=numbered), None, selector)
    selected = [numbered[number].name for number in matching or ()]
    return {*names, *selected} or None


def _check_cluster_names(names: list[str], known: set[str]) -> None:
    from fleettree.errors import some

    if unknown := [name for name in names if name not in known]:
        raise FleetError(f"there is no cluster {some(unknown)}. There are: {some(sorted(known)) or 'none'}")
