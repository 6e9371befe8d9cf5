"""The commands that look at a stack and its clusters without changing them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from fleettree.cli.options import (
    DIFFERENCES_FOUND,
    Clusters,
    ExitCode,
    Format,
    FormatOption,
    Selector,
    Stack,
    project_root,
)
from fleettree.errors import FleetError, Problems, some

if TYPE_CHECKING:
    from fleettree.runner.inspection import Inspection
    from fleettree.runner.project import Project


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


def drift(
    stack: Stack = None,
    cluster: Clusters = None,
    selector: Selector = None,
    format: FormatOption = Format.TEXT,
    exit_code: ExitCode = False,
) -> None:
    """Compare what is live with what the documents want."""
    from fleettree.runner import inspection
    from fleettree.runner.project import selected_clusters

    _report(
        stack,
        lambda project: inspection.drift(project, selected_clusters(project.load(), cluster, selector)),
        format,
        exit_code,
    )


def audit(stack: Stack = None, format: FormatOption = Format.TEXT, exit_code: ExitCode = False) -> None:
    """Compare the marks on live objects with the stack's state."""
    from fleettree.runner import inspection

    _report(stack, inspection.audit, format, exit_code)


def _report(
    stack: str | None, inspect: Callable[["Project"], "Inspection"], format: Format, exit_code: bool
) -> None:
    import json
    from dataclasses import asdict

    from fleettree.cli.terminal import printable
    from fleettree.runner.project import Project
    from fleettree.runner.shards import shards_of

    project = Project(project_root(), stack)
    results = [inspect(each) for each in (project, *shards_of(project))]
    findings = [finding for each in results for finding in each.findings]
    failures = [failure for each in results for failure in each.failures]
    checked, differing = sum(each.checked for each in results), sum(each.differs for each in findings)
    lines = [printable(f"{each.owner}: {each.what} {each.problem}") for each in findings]
    summary = f"{differing} differences in {checked} objects and releases" + (
        ", not all of them seen." if failures else "."
    )
    if format is Format.JSON:
        print(
            json.dumps(
                {"checked": checked, "findings": [*map(asdict, findings)], "failures": failures}, indent=2
            )
        )
    elif format is Format.MARKDOWN:
        # An indented block cannot be closed by anything in it.
        print("\n".join([summary, "", *(f"    {part}" for line in lines for part in line.splitlines())]))
    else:
        print("\n".join([*lines, summary]))
    if failures:
        raise FleetError("\n".join(failures))
    if exit_code and differing:
        raise typer.Exit(DIFFERENCES_FOUND)
