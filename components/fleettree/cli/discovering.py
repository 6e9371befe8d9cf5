"""Writes Cluster documents for clusters that exist."""

from pathlib import Path
from typing import Annotated

import typer

from fleettree.cli.options import Selector, Stack, project_root


def discover(
    stack: Stack = None,
    from_management: Annotated[
        bool, typer.Option("--from-management", help="The Cluster API clusters on the management cluster.")
    ] = False,
    from_kubeconfig: Annotated[str | None, typer.Option(metavar="FILE", help="This file's contexts.")] = None,
    selector: Selector = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
) -> None:
    """Write a Cluster document for each cluster that the environment does not have yet."""
    from fleettree.runner import inventory
    from fleettree.runner.project import Project

    if from_management == bool(from_kubeconfig) or (selector and from_kubeconfig):
        raise typer.BadParameter("give either --from-management, perhaps with -l, or --from-kubeconfig FILE")
    project = Project(project_root(), stack)
    if from_kubeconfig:
        found = inventory.from_kubeconfig(project, from_kubeconfig)
    else:
        found = inventory.from_management(project, selector or "")
    text = inventory.inventory_text(project, found, output)
    if output:
        output.write_text(text, "utf-8")
    else:
        print(text, end="")
