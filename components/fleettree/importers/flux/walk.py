"""Follows the roots through every Kustomization, as Flux's controllers would."""

import copy
import posixpath
from dataclasses import replace

from fleettree.errors import Problems
from fleettree.importers.fields import Field, Findings, Foreign
from fleettree.importers.flux import kustomizations
from fleettree.importers.flux.common import dependencies, path_in_source, target_cluster
from fleettree.importers.flux.holdings import Holdings, Home, Key
from fleettree.importers.flux.releases import read_release
from fleettree.importers.flux.sources import OWN_SOURCE
from fleettree.importers.gitops.building import Made, built
from fleettree.importers.gitops.repositories import Repositories, Repository
from fleettree.importers.gitops.units import Root, Unit
from fleettree.importers.importing import Import

_KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
_SOURCE_GROUPS = ("source.toolkit.fluxcd.io", "source.extensions.fluxcd.io")
_WITHOUT_EFFECT = ("notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io")
_MOST_PASSES = 20
_DEEPEST = 30


def flux_units(job: Import, repositories: Repositories, roots: list[Root]) -> list[Unit]:
    """One Kustomization may build what another reads, so passes are made until one learns nothing new."""
    holdings = None
    for _ in range(_MOST_PASSES):
        attempt, holdings = copy.copy(job), Holdings(holdings)
        attempt.problems, attempt.findings = Problems(), Findings()
        units = _Walk(attempt, repositories, holdings).units(roots)
        if holdings.settled:
            break
    else:
        job.problems.add("the Kustomizations keep changing each other's inputs", roots[0].location)
    job.problems.found += attempt.problems.found
    job.findings.errors += attempt.findings.errors
    job.findings.warnings |= attempt.findings.warnings
    return units


class _Walk:
    def __init__(self, job: Import, repositories: Repositories, holdings: Holdings) -> None:
        self._job, self._repositories, self._holdings = job, repositories, holdings
        self._units: list[Unit] = []
        self._seen: dict[Key, tuple[Made, Unit]] = {}
        self._waits: list[tuple[Unit, Field, Key]] = []

    def units(self, roots: list[Root]) -> list[Unit]:
        for root in roots:
            with self._job.problems.collect(root.location, root.cluster.name):
                self._root(root)
        for unit, given, key in self._waits:
            if key in self._seen:
                unit.needs.append(self._seen[key][1])
            else:
                given.warn(f"{key[2]}/{key[3]} is not in the files, so nothing waits for it")
        return self._units

    def _root(self, root: Root) -> None:
        repository, path = self._repositories.holding(root.folder)
        edits = kustomizations.scan_edits(repository, path)
        objects = built(self._repositories, repository, path, edits, root.location)
        home = Home(self._job, self._repositories, self._holdings, root.cluster.name, repository)
        for each in objects:
            if own := self._synced_by(each, root, repository):
                # Bootstrap applies the folder once as it is. From then on this document builds it.
                for other in objects:
                    self._holdings.add(home.cluster, other, provisional=True)
                self._visit(replace(home, own=own), each, None)
                return
        name = f"root/{posixpath.normpath(root.folder)}"
        unit = Unit(
            name=name, cluster=home.cluster, origin=root.location, settings={"adopt": "keep", "wait": False}
        )
        self._units.append(unit)
        kustomizations.add_entry(
            home, unit, kustomizations.entry_of(repository, path, edits, objects), objects
        )
        self._lift(home, objects, unit)

    def _synced_by(self, made: Made, root: Root, around: Repository) -> Repository | None:
        """If this is the Kustomization whose path is the root, the repository in which that path starts."""
        if made.ref.group_kind != _KUSTOMIZATION:
            return None
        spec = Foreign(made.locate(made.value), Findings())["spec"]
        if OWN_SOURCE not in (made.ref.name, spec["sourceRef"]["name"].value) or spec["kubeConfig"]:
            return None
        folder = (self._job.root / root.folder).resolve()
        path = path_in_source(spec["path"])
        # Only bootstrap's own document may say that the repository starts further down.
        tops = [folder, *folder.parents] if made.ref.name == OWN_SOURCE else [around.tree.folder]
        for top in tops:
            if top.is_relative_to(around.tree.folder) and (top / path).resolve() == folder:
                return self._repositories.in_project(str(top))
        return None

    def _lift(self, home: Home, objects: list[Made], parent: Unit) -> None:
        for each in objects:
            self._holdings.add(home.cluster, each)
        for each in filter(kustomizations.is_flux_document, objects):
            with self._job.problems.collect(parent.origin):
                if each.ref.group_kind in (_KUSTOMIZATION, _RELEASE):
                    self._visit(home, each, parent)
                elif each.ref.group not in _SOURCE_GROUPS:
                    self._account_for(each)

    def _visit(self, home: Home, made: Made, parent: Unit | None) -> None:
        document = Foreign(made.opened(), self._job.findings)
        key = (home.cluster, document.kind, document.namespace, document.name)
        if key in self._seen:
            self._check_repeat(document, made, key, parent)
            return
        name = f"{document.kind.lower()}/{document.namespace}/{document.name}"
        unit = Unit(name=name, cluster=home.cluster, origin=document.parsed.location, parent=parent)
        unit.spared = bool(kustomizations.marked(made, "prune", "disabled"))
        self._seen[key] = made, unit
        self._units.append(unit)
        objects: list[Made] = []
        with self._job.reading(document):
            self._check_reachable(document, made, unit)
            unit.cluster = target_cluster(home, document["spec"]["kubeConfig"])
            for given, *needed in dependencies(document["spec"]):
                self._waits.append((unit, given, (home.cluster, document.kind, needed[0], needed[1])))
            if made.ref.group_kind == _RELEASE:
                read_release(home, document, unit, secret=made.holds_secret)
            else:
                objects = kustomizations.read_kustomization(home, document, unit, secret=made.holds_secret)
        self._lift(replace(home, cluster=unit.cluster), objects, unit)

    def _check_reachable(self, document: Foreign, made: Made, unit: Unit) -> None:
        if kustomizations.skipped(made):
            raise document.error("Flux is told to skip this, so it may not be what runs. Take the mark out")
        if len(list(unit.ancestors())) > _DEEPEST:
            raise document.error(f"Kustomizations make each other more than {_DEEPEST} levels deep")

    def _check_repeat(self, document: Foreign, made: Made, key: Key, parent: Unit | None) -> None:
        first, unit = self._seen[key]
        if parent is None or unit in (parent, *parent.ancestors()):
            return  # a root usually holds its own document
        if first.value.get("spec") != made.value.get("spec"):
            raise document.error(f"{parent.name} builds this a second time on {key[0]}, and differently")
        unit.spared |= parent.abandons_children or parent.is_abandoned

    def _account_for(self, made: Made) -> None:
        document = Foreign(made.locate(made.value), self._job.findings)
        if document.kind == "FluxInstance":
            self._job.findings.warn(kustomizations.LEFT_OUT, document.parsed.location)
        elif document.group in _WITHOUT_EFFECT:
            message = f"each {document.kind} is left out: it has no effect without Flux's controllers"
            self._job.findings.warn(message, document.parsed.location)
        else:
            raise document.error("this kind is not read. Write what it makes as documents of their own")
