"""Hands each folder in a Cluster's `roots`, and Argo CD's documents, to the importer of their tool."""

import re
from pathlib import Path

from fleettree.errors import FleetError, Location
from fleettree.formats.paths import files_at, shown
from fleettree.formats.yaml_reading import read_text
from fleettree.importers.argo.walk import ArgoWalk
from fleettree.importers.flux.walk import flux_units
from fleettree.importers.gitops.building import built
from fleettree.importers.gitops.profiles import add_units
from fleettree.importers.gitops.repositories import Repositories
from fleettree.importers.gitops.units import Root
from fleettree.importers.importing import Import
from fleettree.sources import kustomization_file

_API_VERSION = re.compile(r"""^[-\s{]*"?apiVersion"?:\s*["']?([a-z.]+)/""", re.MULTILINE)


def add_profiles(job: Import) -> None:
    repositories = Repositories(job)
    of_flux: list[Root] = []
    of_argo: list[Root] = []
    for cluster in job.clusters:
        for index, folder in enumerate(cluster.spec.roots):
            root = Root(cluster, folder, cluster.where("spec", "roots", index) or Location(folder))
            with job.problems.collect(root.location):
                (of_flux if _is_flux(job, repositories, root) else of_argo).append(root)
    add_units(job, [*flux_units(job, repositories, of_flux), *ArgoWalk(job, repositories).units(of_argo)])
    job.empty_files += map(Location, repositories.sources.empty_files)


def _is_flux(job: Import, repositories: Repositories, root: Root) -> bool:
    folder = job.root / root.folder
    if not folder.is_dir():
        raise FleetError(f"there is no folder {root.folder}")
    if (folder / "Chart.yaml").is_file() and not kustomization_file.file_in(folder):
        raise FleetError(
            f"{root.folder} is a chart, which needs values. In place of this root, add the Application "
            "that installs it to the environment's files"
        )
    groups = _groups_in(job, repositories, root, folder)
    if groups & {"kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"}:
        return True
    if "argoproj.io" not in groups:
        raise FleetError(
            f"{root.folder} holds no Kustomization, HelmRelease, Application or ApplicationSet. "
            "For plain manifests, name it in the `manifests` of a Profile"
        )
    return False


def _groups_in(job: Import, repositories: Repositories, root: Root, folder: Path) -> set[str]:
    if kustomization_file.file_in(folder):
        repository, path = repositories.holding(root.folder)
        return {each.ref.group for each in built(repositories, repository, path, {}, root.location)}
    texts = (read_text(file, shown(job.root, file)) for file in files_at(job.root, folder, (".yaml", ".yml")))
    return {group for text in texts for group in _API_VERSION.findall(text)}
