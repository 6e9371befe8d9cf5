"""The commands that look at a stack and its clusters without changing them."""

from collections.abc import Sequence
from enum import StrEnum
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
    environment_names,
    project_root,
)
from fleettree.errors import FleetError, Problems, Refused, some

if TYPE_CHECKING:
    from fleettree.runner.inspection import Finding, Inspection
    from fleettree.runner.live_view import LiveView
    from fleettree.runner.project import Project


class StatusFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"
    PROMETHEUS = "prometheus"


def urn(cluster: Annotated[str, typer.Argument(help="The cluster's name.")], stack: Stack = None) -> None:
    """Print a cluster's URN, for `pulumi destroy --target URN --target-dependents`."""
    from fleettree.documents.environment import shard_stack
    from fleettree.ownership.leaves import Owner
    from fleettree.runner.project import Project
    from fleettree.stack.nodes import owner_key

    project, problems = Project.offline(project_root(), stack), Problems()
    environment = project.load(problems)
    if cluster not in environment.clusters:
        problems.raise_any()
        raise FleetError(
            f"there is no Cluster {cluster} in {project.environment_name}, "
            f"which has {some(environment.clusters, 20) or 'none'}. "
            f"If its document is gone already, run `up`, or: fleettree retire {cluster}"
        )
    home = shard_stack(project.environment_name, environment.shard_of(cluster))
    print(owner_key(Owner("cluster", cluster)).urn(project.name, home))


def status(
    stack: Stack = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every environment.")] = False,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    format: Annotated[StatusFormat, typer.Option("--format", help="How to print it.")] = StatusFormat.TEXT,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 3 unless all is in sync and healthy.")
    ] = False,
) -> None:
    """Show clusters by add-ons: versions, whether each is in sync and healthy, and why not."""
    from fleettree.reports.status.addons import State, addons_of
    from fleettree.reports.status.output import show_status
    from fleettree.runner.live_views import look_at_all, open_view
    from fleettree.runner.project import Project

    root, failures, thorough = project_root(), Problems(), format is StatusFormat.HTML
    if everywhere:
        projects = [Project(root, name) for name in environment_names()]
        seen = look_at_all(projects, cluster, selector, profile, failures, thorough=thorough)
    else:
        view = open_view(Project(root, stack), cluster, selector, profile, with_paused=True)
        seen = [view.look(thorough=thorough)]
    addons = [addon for each in seen for addon in addons_of(each)]
    show_status(addons, format, Project(root).name)
    failures.raise_any()
    if exit_code and any(each.state is not State.FINE for each in addons):
        raise typer.Exit(DIFFERENCES_FOUND)


def diff(
    stack: Stack = None,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    format: FormatOption = Format.TEXT,
    exit_code: ExitCode = False,
) -> None:
    """Show how the clusters differ from the documents, with values, and what `up` would refuse."""
    from fleettree.reports.review.live_changes import live_review, unseen
    from fleettree.reports.review.output import show_review

    view = _view(stack, cluster, selector, profile)
    found = view.look(thorough=True)
    review = live_review(found, view.refusals(found.changes))
    show_review(review, format)
    if failures := unseen(found):
        raise FleetError("\n".join(failures))
    if exit_code and (review.entries or review.refusals):
        raise typer.Exit(DIFFERENCES_FOUND)


def show_admission(
    project: "Project", clusters: list[str] | None, profiles: list[str] | None, through_wave: int | None
) -> None:
    """For `preview`: what only the clusters can say. Raises if `up` would refuse to take something."""
    from fleettree.reports.review.live_changes import admission_review
    from fleettree.reports.review.output import show_review
    from fleettree.runner.live_view import LiveView

    has_documents = project.environment_name in environment_names()
    if not has_documents or project.load().fleet.spec.delivery != "guarded":
        return
    view = LiveView(project, clusters, profiles, through_wave=through_wave)
    review = admission_review(view.look(thorough=True, only_changed=True))
    if review.entries or review.refusals:
        print("\nWhat exists already, and would be adopted or refused:\n", flush=True)
        show_review(review, Format.TEXT)
    if review.refusals:
        raise Refused("`up` would be refused, as shown above")


def drift(
    stack: Stack = None,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    format: FormatOption = Format.TEXT,
    exit_code: ExitCode = False,
) -> None:
    """Name what differs from the documents, and the fields that were added by hand."""
    from fleettree.runner import inspection

    _report([inspection.drift(_view(stack, cluster, selector, profile))], format, exit_code)


def audit(stack: Stack = None, format: FormatOption = Format.TEXT, exit_code: ExitCode = False) -> None:
    """Compare the marks on live objects with the stack's state."""
    from fleettree.runner import inspection
    from fleettree.runner.project import Project
    from fleettree.runner.shards import shards_of

    project = Project(project_root(), stack)
    _report([inspection.audit(each) for each in (project, *shards_of(project))], format, exit_code)


def _view(
    stack: str | None, clusters: list[str] | None, selector: str | None, profiles: list[str] | None
) -> "LiveView":
    from fleettree.runner.live_views import open_view
    from fleettree.runner.project import Project

    return open_view(Project(project_root(), stack), clusters, selector, profiles)


def _report(results: Sequence["Inspection"], format: Format, exit_code: bool) -> None:
    findings = [finding for each in results for finding in each.findings]
    failures = [failure for each in results for failure in each.failures]
    checked = sum(each.checked for each in results)
    if format is Format.JSON:
        print(_as_json(checked, findings, failures))
    else:
        print(_as_text(checked, findings, failures, format))
    if failures:
        raise FleetError("\n".join(failures))
    if exit_code and _count_differences(findings):
        raise typer.Exit(DIFFERENCES_FOUND)


def _count_differences(findings: list["Finding"]) -> int:
    return sum(each.differs for each in findings)


def _as_json(checked: int, findings: list["Finding"], failures: list[str]) -> str:
    import json
    from dataclasses import asdict

    report = {"checked": checked, "findings": [asdict(each) for each in findings], "failures": failures}
    return json.dumps(report, indent=2)


def _as_text(checked: int, findings: list["Finding"], failures: list[str], format: Format) -> str:
    from fleettree.cli.terminal import printable

    lines = [printable(f"{each.owner}: {each.what} {each.problem}") for each in findings]
    ending = ", not all of them seen." if failures else "."
    summary = f"{_count_differences(findings)} differences in {checked} objects and releases{ending}"
    if format is Format.MARKDOWN:
        # An indented block cannot be closed by anything in it.
        return "\n".join([summary, "", *(f"    {part}" for line in lines for part in line.splitlines())])
    return "\n".join([*lines, summary])
