"""The commands that run the engine."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleettree.cli.inspecting import show_admission
from fleettree.cli.options import (
    DIFFERENCES_FOUND,
    Clusters,
    ExitCode,
    Profiles,
    Selector,
    Stack,
    Yes,
    project_root,
)
from fleettree.errors import FleetError, Refused

if TYPE_CHECKING:
    from fleettree.cli.running import Session
    from fleettree.runner.project import Project


class RunFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


RunFormatOption = Annotated[RunFormat, typer.Option("--format", help="json gives each object's outcome.")]
Refresh = Annotated[bool, typer.Option("--refresh", help="First read what was changed or deleted by hand.")]
ThroughWave = Annotated[
    int | None,
    typer.Option("--through-wave", min=1, metavar="N", help="Leave each rollout's later waves as they are."),
]
Detach = Annotated[bool, typer.Option("--detach", help="Remove fleettree's marks and leave the objects.")]
Checkpoints = Annotated[
    bool, typer.Option("--checkpoints", help="Save the state at every step, as plain Pulumi does.")
]
DeleteRecovered = Annotated[
    bool,
    typer.Option("--delete-recovered", help="Also delete what has this fleet's marks, and is unknown here."),
]
Finalizers = Annotated[
    list[str] | None,
    typer.Option(
        "--release-finalizer", metavar="NAME", help="Take this finalizer off what is being deleted."
    ),
]


def preview(
    stack: Stack = None,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    through_wave: ThroughWave = None,
    refresh: Refresh = False,
    exit_code: ExitCode = False,
) -> None:
    """Show what `up` would do, by the stack's state."""
    project = _project(stack)
    from fleettree.cli.running import Session
    from fleettree.runner import shards

    variables = _narrowed(project, cluster, selector) | _for_parts(profile, through_wave)
    previewing = Session(project, yes=True, previewing=True)
    report = previewing.run(lambda each: shards.preview(each, refresh=refresh), variables)
    show_admission(project, _chosen(project, cluster, selector), profile, through_wave)
    if exit_code and report.outcomes:
        raise typer.Exit(DIFFERENCES_FOUND)


def up(
    stack: Stack = None,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    through_wave: ThroughWave = None,
    refresh: Refresh = False,
    plan: Annotated[
        Path | None, typer.Option(help="Do only what this file, from `plan --out`, shows.")
    ] = None,
    checkpoints: Checkpoints = False,
    delete_recovered: DeleteRecovered = False,
    yes: Yes = False,
    format: RunFormatOption = RunFormat.TEXT,
) -> None:
    """Make the clusters match the documents. One that fails does not hold up the others."""
    project = _project(stack)
    from fleettree.cli.running import session
    from fleettree.runner import shards
    from fleettree.stack.options import REVIEWED

    with session(project, yes=yes, as_json=format is RunFormat.JSON) as started:
        variables = _narrowed(project, cluster, selector) | _for_parts(profile, through_wave)
        if plan:
            _refuse_unreviewed(project, plan)
            variables[REVIEWED] = str(plan.resolve())
        started.run(
            lambda each: shards.up(each, refresh=refresh),
            variables,
            checkpoints=checkpoints,
            delete_recovered=delete_recovered,
        )


def destroy(
    stack: Stack = None,
    cluster: Clusters = None,
    selector: Selector = None,
    profile: Profiles = None,
    detach: Detach = False,
    release_finalizer: Finalizers = None,
    checkpoints: Checkpoints = False,
    delete_recovered: DeleteRecovered = False,
    yes: Yes = False,
    format: RunFormatOption = RunFormat.TEXT,
) -> None:
    """Remove all that the fleet has put on its clusters."""
    project = _project(stack)
    from fleettree.cli.running import session
    from fleettree.runner import shards
    from fleettree.stack import options

    variables = {
        options.DETACH: options.EVERYTHING if detach else "",
        options.RELEASE_FINALIZERS: ",".join(release_finalizer or ()),
    }
    with session(project, yes=yes, as_json=format is RunFormat.JSON) as started:
        chosen = _chosen(project, cluster, selector)
        if profile:
            # An `up` without these profiles: a targeted destroy would take all that has an edge to them.
            variables |= _narrowed(project, cluster, selector) | _for_parts(profile) | {options.WITHDRAW: "1"}
        started.run(
            lambda each: shards.up(each, refresh=False) if profile else shards.destroy(each, chosen),
            variables,
            checkpoints=checkpoints,
            delete_recovered=delete_recovered,
        )


def retire(
    cluster: Annotated[str, typer.Argument(help="The cluster's name.")],
    stack: Stack = None,
    detach: Detach = False,
    gone: Annotated[
        bool, typer.Option("--gone", help="The cluster no longer exists: forget what was on it.")
    ] = False,
    release_finalizer: Finalizers = None,
    delete_recovered: DeleteRecovered = False,
    yes: Yes = False,
    format: RunFormatOption = RunFormat.TEXT,
) -> None:
    """Remove all that one cluster owns, wherever that lives."""
    from fleettree.cli.running import session
    from fleettree.runner import shards
    from fleettree.stack import options

    if detach and gone:
        raise typer.BadParameter("--detach writes to the cluster, and --gone says that it does not exist")
    variables = {
        options.DETACH: cluster if detach else "",
        options.GONE: cluster if gone else "",
        options.RELEASE_FINALIZERS: ",".join(release_finalizer or ()),
    }
    with session(_project(stack), yes=yes, as_json=format is RunFormat.JSON) as started:
        started.more_json.update(cluster=cluster, search=None)
        started.run(
            lambda each: shards.retire(each, cluster, gone=gone), variables, delete_recovered=delete_recovered
        )
        _show_receipt(started, cluster)


def move(
    cluster: Annotated[str, typer.Argument(help="The cluster's name.")],
    to: Annotated[str, typer.Option("--to", metavar="ENV", help="The environment that gets it.")],
    stack: Annotated[
        str | None,
        typer.Option("--stack", "-s", help="The environment that it leaves. Default: the one that has it."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Hand a cluster to another environment. What both want stays as it is."""
    from fleettree.cli.running import Session
    from fleettree.runner import moving

    project = _project(to)
    if not to or project.shard:
        raise typer.BadParameter("--to needs the name of an environment")
    Session(project, yes).run(lambda each: moving.move(each, cluster, stack), {})
    print(f"{cluster} is in {project.environment_name} now. Commit the move of its Cluster document.")


def _show_receipt(started: "Session", cluster: str) -> None:
    from fleettree.cli import run_reports, terminal

    if receipt := started.report.receipt:
        started.more_json["search"] = run_reports.receipt_json(receipt)
        for line in run_reports.receipt_lines(receipt, cluster):
            print(terminal.printable(line))
        if receipt.claims_left:
            raise FleetError(run_reports.describe_claims_left(receipt, cluster))
    print(
        f"{cluster} is retired. If its Cluster document is still there, remove it: `up` would bring it back."
    )


def _project(stack: str | None) -> "Project":
    """Pulumi is asked for its stack while the slow imports run, so a command calls this before its own."""
    from concurrent.futures import ThreadPoolExecutor

    from fleettree.runner.backend import chosen_stack

    root = project_root()
    with ThreadPoolExecutor(1) as pool:
        chosen = pool.submit(lambda: stack or chosen_stack(root))
        from fleettree.runner.project import Project
    return Project(root, chosen.result())


def _chosen(project: "Project", names: list[str] | None, selector: str | None) -> list[str] | None:
    from fleettree.runner.project import selected_clusters

    return names if selector is None else selected_clusters(project.load(), names, selector)


def _narrowed(project: "Project", names: list[str] | None, selector: str | None) -> dict[str, str]:
    from fleettree.stack.options import CLUSTERS, SELECTED

    chosen = _chosen(project, names, selector) or []
    if not all(name.strip(", ") for name in chosen):
        raise typer.BadParameter("--cluster needs a name")  # an empty shell variable must not mean "all"
    return {CLUSTERS: ",".join(names or ()), SELECTED: ",".join(chosen)}


def _for_parts(profiles: list[str] | None, through_wave: int | None = None) -> dict[str, str]:
    from fleettree.stack.options import PROFILES, THROUGH_WAVE

    if not all(name.strip(", ") for name in profiles or ()):
        raise typer.BadParameter("--profile needs a name")
    return {PROFILES: ",".join(profiles or ()), THROUGH_WAVE: str(through_wave or "")}


def _refuse_unreviewed(project: "Project", file: Path) -> None:
    from fleettree.formats.yaml_reading import parse_values, read_text
    from fleettree.planning.digest import plan_digest

    reviewed = parse_values(read_text(file, str(file)), str(file))
    if not {"digest", "environment", "deletions"} <= reviewed.keys():
        raise FleetError(f"{file} is not a plan. Write one with: fleettree plan --out {file}")
    if reviewed["environment"] != project.environment_name:
        raise Refused(f"{file} is a plan for {reviewed['environment']}, not for {project.environment_name}")
    if reviewed["digest"] != plan_digest(project.plan()):
        raise Refused(f"the files have changed since {file} was made. Plan and review again.")
