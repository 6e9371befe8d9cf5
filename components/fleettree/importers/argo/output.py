"""Joins what an Application's sources give into its unit, less the documents that are Argo CD's own."""

from dataclasses import dataclass, field
from pathlib import Path

from fleettree.errors import BadInput, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.paths import DOCUMENT_SUFFIXES, files_at
from fleettree.formats.wording import closest
from fleettree.importers.argo.charts import Chart
from fleettree.importers.argo.clusters import Hub
from fleettree.importers.argo.folders import Piece
from fleettree.importers.argo.hooks import hook_patch, is_never_applied, note_omission
from fleettree.importers.gitops.building import Made
from fleettree.importers.gitops.repositories import Repository, literal
from fleettree.importers.gitops.units import Unit, annotating, distinct, selector_of
from fleettree.importers.releases import finished
from fleettree.objects.kinds import Ref, annotations_of
from fleettree.objects.selectors import ObjectSelector
from fleettree.ownership.marks import ON_REMOVAL
from fleettree.sources import kustomization_file

GROUP = "argoproj.io"

_KINDS = ("Application", "ApplicationSet", "AppProject")
_DOCUMENTS = {"group": GROUP, "kind": "|".join(_KINDS)}
_INSTALLATION = {"labelSelector": "app.kubernetes.io/part-of=argocd"}
_HELM_POLICY = "helm.sh/resource-policy"
_LEFT_OUT = (
    "Argo CD's own installation is left out, as it would be a second writer. To keep it, write a Profile"
)


def is_argo_document(made: Made) -> bool:
    return made.ref.group == GROUP and made.ref.kind in _KINDS


def refuse_misspelt(made: Made) -> None:
    """Taken for a plain object, it would have its profiles removed."""
    ref = made.ref
    if ref.group == GROUP and ref.kind not in _KINDS and (meant := closest(ref.kind, _KINDS)):
        raise bad_input(
            f"there is no kind {ref.kind}. Did you mean {meant}?", made.locate(made.value).location
        )


def _read_natively(repository: Repository, folder: Path) -> set[str]:
    if kustomization_file.file_in(folder):
        return set()
    try:
        files = files_at(folder, ".", (*DOCUMENT_SUFFIXES, ".j2"))
    except BadInput:
        return set()
    return {repository.entry(repository.tree.relative(each))["path"] for each in files}


@dataclass
class Output:
    hub: Hub
    unit: Unit
    namespace: str
    objects: list[Made] = field(default_factory=list)
    folders: set[Path] = field(default_factory=set)
    _pieces: list[Piece] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return bool(self.folders) and not (self.objects or self.unit.releases)

    def add_chart(self, chart: Chart) -> None:
        if self.unit.cluster == self.hub.cluster and chart.is_or_wraps("argo-cd"):
            self.hub.job.findings.warn(_LEFT_OUT, self.unit.origin)
            return
        objects = chart.objects() if chart.may_emit_applications() else []
        self.objects += objects
        documents = list(filter(is_argo_document, objects))
        if documents and len(documents) == len(objects):
            return
        self.unit.releases.append(finished(chart.release))
        if documents:
            self.unit.patches.append({"target": _DOCUMENTS, "patch": {"$patch": "delete"}})

    def add_folder(self, repository: Repository, path: str, pieces: list[Piece]) -> None:
        """Names the folder in place of its files, where a native entry would read just those."""
        folder = repository.folder(path)
        self.folders.add(folder.resolve())
        objects = [each for _, held in pieces for each in held]
        self.objects += objects
        if pieces and _read_natively(repository, folder) == {entry["path"] for entry, _ in pieces}:
            pieces = [(repository.entry(path), objects)]
        self._pieces += pieces

    def finish(self, *, creates_namespace: bool = False) -> None:
        """Of one object in two entries, the later is used."""
        placing = {"namespace": literal(self.namespace) or None, "createNamespaces": creates_namespace}
        later: set[Ref] = set()
        for entry, objects in reversed(self._pieces):
            reasons = [self._exclusion(each, later) for each in objects]
            later |= {self._identity(each) for each in objects}
            if None in reasons:
                self.unit.manifests.insert(0, entry | placing | {"exclude": distinct(reasons)})
            applied = [each for each, reason in zip(objects, reasons, strict=True) if reason is None]
            self.unit.patches += distinct(list(map(hook_patch, applied)))
        if self._pieces:
            self._honour_resource_policy()

    def _honour_resource_policy(self) -> None:
        """Argo CD honours Helm's annotation on any object, and fleettree only in a release."""
        if any(annotations_of(each.value).get(_HELM_POLICY) == "keep" for each in self.objects):
            self.unit.patches.append(
                annotating({"annotationSelector": f"{_HELM_POLICY}=keep"}, ON_REMOVAL, "keep")
            )

    def _identity(self, made: Made) -> Ref:
        ref = made.ref
        return Ref(
            ref.group, ref.kind, "" if ref.cluster_scoped else ref.namespace or self.namespace, ref.name
        )

    def _exclusion(self, made: Made, later: set[Ref]) -> Json | None:
        if is_argo_document(made):
            return _DOCUMENTS
        if self.unit.cluster == self.hub.cluster and ObjectSelector.model_validate(_INSTALLATION).matches(
            made.value
        ):
            self.hub.job.findings.warn(_LEFT_OUT, self.unit.origin)
            return _INSTALLATION
        if self._identity(made) in later:
            return selector_of(made.ref)
        if is_never_applied(made):
            note_omission(made, self.unit, self.hub.job.findings)
            return selector_of(made.ref)
        return None
