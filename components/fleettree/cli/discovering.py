"""Writes Cluster documents for clusters that exist."""

from pathlib import Path
from typing import Annotated

import typer

from fleettree.cli.options import Selector, Stack, project_root
from fleettree.errors import Problems


def discover(
    stack: Stack = None,
    from_management: Annotated[
        bool, typer.Option("--from-management", help="The Cluster API clusters on the management cluster.")
    ] = False,
    from_argocd: Annotated[
        bool, typer.Option("--from-argocd", help="Argo CD's cluster Secrets on the management cluster.")
    ] = False,
    from_kubeconfig: Annotated[str | None, typer.Option(metavar="FILE", help="This file's contexts.")] = None,
    selector: Selector = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
) -> None:
    """Write a Cluster document for each cluster that the environment does not have yet."""
    from fleettree.reports.printing import warn
    from fleettree.runner import argo_inventory, inventory
    from fleettree.runner.project import Project

    _check_flags(from_management, from_argocd, from_kubeconfig, selector)
    project = Project.offline(project_root(), stack)
    # Applications cannot be read without errors until the clusters that they name are there.
    environment = project.load(Problems() if from_argocd else None)
    if from_argocd:
        kubeconfig = from_kubeconfig and inventory.as_in_documents(project, from_kubeconfig)
        found = argo_inventory.from_argocd(environment, selector or "", kubeconfig)
        warn(argo_inventory.unreachable(found))
    elif from_kubeconfig:
        found = inventory.from_kubeconfig(project, from_kubeconfig)
    else:
        found = inventory.from_management(project, selector or "")
    text = inventory.inventory_text(environment, found, output)
    if output:
        output.write_text(text, "utf-8")
    else:
        print(text, end="")


def _check_flags(management: bool, argocd: bool, kubeconfig: str | None, selector: str | None) -> None:
    only_kubeconfig = bool(kubeconfig) and not argocd
    if [management, argocd, only_kubeconfig].count(True) != 1 or (selector and only_kubeconfig):
        raise typer.BadParameter(
            "give either --from-management or --from-argocd, perhaps with -l, or --from-kubeconfig FILE"
        )
