"""Follows Argo CD's documents through every Application that makes more of them."""

import posixpath
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from fleettree.importers.argo.applications import read_application, sync_options
from fleettree.importers.argo.clusters import Hub, hub_of_documents
from fleettree.importers.argo.folders import pieces_of
from fleettree.importers.argo.git_generator import files_below
from fleettree.importers.argo.output import GROUP, Output, is_argo_document, refuse_misspelt
from fleettree.importers.argo.rollouts import apply_strategy
from fleettree.importers.argo.set_profiles import carry_selector, profile_names
from fleettree.importers.argo.sets import applications_of, deletes_applications
from fleettree.importers.fields import Foreign
from fleettree.importers.gitops.building import built
from fleettree.importers.gitops.repositories import Repositories
from fleettree.importers.gitops.units import Root, Unit
from fleettree.importers.importing import Import
from fleettree.sources import kustomization_file

_WAVE = "argocd.argoproj.io/sync-wave"
_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
_DEEPEST = 30


class ArgoWalk:
    def __init__(self, job: Import, repositories: Repositories) -> None:
        self._job, self._repositories = job, repositories
        self._units: list[Unit] = []
        self._seen: dict[tuple[str | None, str, str, str], tuple[Foreign, list[Unit]]] = {}
        self._folders: set[tuple[str, Path]] = set()  # each with the cluster that an Application puts it on

    def units(self, roots: list[Root]) -> list[Unit]:
        hub = Hub(
            self._job, self._repositories, hub_of_documents(self._job, {each.cluster.name for each in roots})
        )
        own = [
            each
            for each in self._job.of(GROUP, "Application", "ApplicationSet", "AppProject")
            if not each.used
        ]
        for document in own:
            document.used = True
            self._visit(hub, document, None)
        for root in roots:
            with self._job.problems.collect(root.location, root.cluster.name):
                self._root(Hub(self._job, self._repositories, root.cluster.name), root)
        return self._units

    def _root(self, hub: Hub, root: Root) -> None:
        repository, path = self._repositories.holding(root.folder)
        folder = repository.folder(path)
        if kustomization_file.file_in(folder):
            pieces = [
                (repository.entry(path), built(self._repositories, repository, path, {}, root.location))
            ]
        else:
            pieces = pieces_of(self._repositories, repository, list(files_below(folder)))
        name = f"root/{posixpath.normpath(root.folder)}"
        output = Output(
            hub,
            Unit(name=name, cluster=root.cluster.name, origin=root.location, settings={"adopt": "keep"}),
            "",
        )
        output.add_folder(repository, path, pieces)
        self._lift(hub, output, None)
        if (root.cluster.name, folder.resolve()) not in self._folders:  # else an Application deploys it
            output.finish()
            self._units.append(output.unit)

    def _lift(self, hub: Hub, output: Output, parent: Unit | None) -> None:
        waves: dict[int, list[Unit]] = {}
        for made in output.objects:
            with self._job.problems.collect(output.unit.origin):
                refuse_misspelt(made)
        for made in filter(is_argo_document, output.objects):
            with self._job.problems.collect(output.unit.origin):
                document = Foreign(made.opened(), self._job.findings)
                if made.decrypt:
                    raise document.error("this cannot be SOPS-encrypted. Put the secret in a values file")
                waves.setdefault(_wave_of(document), []).extend(self._visit(hub, document, parent))
        for earlier, later in pairwise(waves[each] for each in sorted(waves) if waves[each]):
            for unit in later:
                unit.needs += earlier

    def _visit(self, hub: Hub, document: Foreign, parent: Unit | None) -> list[Unit]:
        """Returns the document's units, if it is new."""
        key = (hub.cluster, document.kind, document.metadata.get("namespace") or "argocd", document.name)
        units: list[Unit] = []
        if key in self._seen:
            with self._job.problems.collect():
                _check_repeat(document, parent, *self._seen[key])
            return []
        self._seen[key] = document, units
        if document.kind == "Application":
            self._application(hub, document, f"application/{document.name}", parent, units)
        elif document.kind == "ApplicationSet":
            with self._job.reading(document):
                self._set(hub, document, parent, units)
        elif (document.value.get("spec") or {}).get("syncWindows"):
            document["spec"]["syncWindows"].warn("they are not honoured: `up` applies at any time")
        for unit in units:
            unit.spared |= _is_spared(document)
        return units

    def _application(
        self, hub: Hub, document: Foreign, name: str, parent: Unit | None, units: list[Unit]
    ) -> None:
        output = None
        with self._job.reading(document):
            cluster = hub.destination(document["spec"]["destination"])
            unit = Unit(name=name, cluster=cluster, origin=document.parsed.location, parent=parent)
            if len(list(unit.ancestors())) > _DEEPEST:
                raise document.error(f"Applications make each other more than {_DEEPEST} levels deep")
            units.append(unit)
            output = read_application(hub, document, unit)
            self._units.append(unit)
        if output:
            self._folders |= {(unit.cluster, each) for each in output.folders}
            self._lift(replace(hub, cluster=unit.cluster), output, unit)

    def _set(self, hub: Hub, document: Foreign, parent: Unit | None, units: list[Unit]) -> None:
        applications, deletes = applications_of(hub, document), deletes_applications(document["spec"])
        members = []
        for application, name in zip(applications, profile_names(hub, document, applications), strict=True):
            before = len(units)
            self._application(hub, application, name, parent, units)
            members += [(application, unit) for unit in units[before:]]
        for unit in units:
            unit.spared |= not deletes
        apply_strategy(document["spec"]["strategy"], members, self._job.clusters)
        carry_selector(hub, document, units)


def _check_repeat(document: Foreign, parent: Unit | None, first: Foreign, units: list[Unit]) -> None:
    """A root usually holds its own document, and so is read twice."""
    if parent is None:
        return
    lineage = [parent, *parent.ancestors()]
    own = any(unit in lineage for unit in units)
    if not own and document.kind != "AppProject" and first.value.get("spec") != document.value.get("spec"):
        raise document.error(
            f"{parent.name} makes this a second time, and differently from {first.parsed.location}"
        )
    for unit in units:
        if unit not in lineage:
            unit.spared |= parent.abandons_children or parent.is_abandoned


def _is_spared(document: Foreign) -> bool:
    options = sync_options(document.annotations.get(_SYNC_OPTIONS, "").split(","))
    return any(options.get(each, "true") != "true" for each in ("Prune", "Delete"))


def _wave_of(document: Foreign) -> int:
    text = document.annotations.get(_WAVE, "0").strip()
    if not re.fullmatch(r"[-+]?\d{1,9}", text):
        raise document.error(f"{_WAVE} must be a whole number")
    return int(text)
