"""A Kustomization: builds it, and makes one entry of `manifests` for what is not Flux's own."""

import re
from dataclasses import replace

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.flux.common import MARK, check_common, ignored, path_in_source, target_of
from fleettree.importers.flux.holdings import Home
from fleettree.importers.flux.ignoring import resources_unless_ignored
from fleettree.importers.flux.sources import OWN_SOURCE, repository_of
from fleettree.importers.flux.variables import completed, declared_variables
from fleettree.importers.gitops.building import Made, built
from fleettree.importers.gitops.repositories import Repository, blamed_on
from fleettree.importers.gitops.units import LEAVE, Unit, annotating, distinct
from fleettree.importers.importing import adoption
from fleettree.objects.kinds import annotations_of, labels_of
from fleettree.objects.selectors import ObjectSelector
from fleettree.ownership.marks import ON_IMMUTABLE, ON_REMOVAL
from fleettree.sources import kustomization_file

_DOCUMENTS = [
    {"group": each}
    for each in (".*.toolkit.fluxcd.io", "source.extensions.fluxcd.io", "fluxcd.controlplane.io")
]
_INSTALLATION = {"labelSelector": "app.kubernetes.io/part-of=flux"}
LEFT_OUT = (
    "Flux's own installation is left out, since it would start a second writer. To keep it, write a Profile"
)
_IDENTITY = ("apiVersion", "kind", "metadata", "status")


def is_flux_document(made: Made) -> bool:
    return any(re.fullmatch(each["group"], made.ref.group) for each in _DOCUMENTS)


def marked(made: Made, mark: str, value: str) -> Json | None:
    """If the object has this mark of Flux's, a selector for those that have it spelt the same way."""
    for field, marks in (("annotation", annotations_of(made.value)), ("label", labels_of(made.value))):
        if marks.get(MARK + mark, "").lower() == value:
            return {f"{field}Selector": f"{MARK}{mark}={marks[MARK + mark]}"}
    return None


def skipped(made: Made) -> Json | None:
    return marked(made, "reconcile", "disabled") or marked(made, "ssa", "ignore")


def read_kustomization(home: Home, document: Foreign, unit: Unit, *, secret: bool) -> list[Made]:
    """Fills in the unit, and returns all that the Kustomization builds."""
    spec = document["spec"]
    check_common(spec)
    spec["decryption"].notice("sops opens encrypted values with your own keys")
    spec["validation"].notice("the API server validates")
    _set_policies(document, unit)
    path = path_in_source(spec["path"])
    repository = repository_of(home, spec["sourceRef"], path)
    variables = declared_variables(home, spec["postBuild"], secret=secret)
    with blamed_on(spec["path"]):
        edits = scan_edits(repository, path)
    edits |= _edits(spec, repository.components(spec, path))
    with blamed_on(spec["path"]):
        objects = built(home.repositories, repository, path, edits, spec["path"].location)
    if secret and "patches" in edits:  # they may carry it into a document that is read next
        objects = [replace(each, secret=True) for each in objects]
    entry = _metadata(spec) | entry_of(repository, path, edits, objects)
    if variables:
        read = [each for each in objects if is_flux_document(each) or not _exclusion(each)]
        variables = completed(home, spec["postBuild"], variables, read)
        entry |= variables.entry_for(deployed(objects))
        with blamed_on(spec["postBuild"]):
            objects = [variables.filled(each) if each in read else each for each in objects]
    entry["secret"] = entry.get("secret", False) or (secret and bool(edits or spec["commonMetadata"].data()))
    add_entry(home, unit, entry, objects)
    return objects


def scan_edits(repository: Repository, path: str) -> Json:
    resources = resources_unless_ignored(repository, path)
    return {} if resources is None else {"resources": resources}


def _set_policies(document: Foreign, unit: Unit) -> None:
    spec = document["spec"]
    if spec["prune"].value is None:
        raise spec["prune"].error("this field is required")
    prunes = spec["prune"].flag()
    policy = spec["deletionPolicy"].choice("MirrorPrune", "Delete", "WaitForTermination", "Orphan")
    leaves = policy == "Orphan" or (policy == "MirrorPrune" and not prunes)
    if spec["healthChecks"].data():
        spec["healthChecks"].warn("the profile waits for all of its own objects instead, and for no others")
    unit.abandons_children = leaves or not prunes
    unit.settings |= (LEAVE if leaves else {}) | {
        "adopt": adoption(document),
        "wait": spec["wait"].flag() or bool(spec["healthChecks"]),
        "timeout": spec["timeout"].text("5m"),
        "ignore": ignored(spec["ignore"]),
    }
    if not prunes:
        unit.keep("dropped")


def _edits(spec: Field, components: list[str]) -> Json:
    edits = {
        "namespace": spec["targetNamespace"].text(""),
        "namePrefix": spec["namePrefix"].text(""),
        "nameSuffix": spec["nameSuffix"].text(""),
        "patches": [_patch(each) for each in spec["patches"]],
        "images": [_image(each) for each in spec["images"]],
        "components": components,
        "buildMetadata": spec["buildMetadata"].texts(),
    }
    spec.refusals("patchesStrategicMerge patchesJson6902", "Write them as `patches`")
    return {field: value for field, value in edits.items() if value}


def _patch(given: Field) -> Json:
    target = {} if given["target"].value is None else {"target": target_of(given["target"])}
    return {"patch": given["patch"].text()} | target


def _image(given: Field) -> Json:
    return {key: text for key in ("name", "newName", "newTag", "digest") if (text := given[key].text(""))}


def _metadata(spec: Field) -> Json:
    common = spec["commonMetadata"]
    recreating = {ON_IMMUTABLE: "recreate"} if spec["force"].flag() else {}
    return {
        "labels": common["labels"].text_mapping(),
        "annotations": common["annotations"].text_mapping() | recreating,
    }


def _exclusion(made: Made) -> Json | None:
    for selector in (*_DOCUMENTS, _INSTALLATION):
        if ObjectSelector.model_validate(selector).matches(made.value):
            return selector
    return skipped(made)


def deployed(objects: list[Made]) -> list[Made]:
    return [each for each in objects if not _exclusion(each)]


def entry_of(repository: Repository, path: str, edits: Json, objects: list[Made]) -> Json:
    entry = repository.entry(path) | {"exclude": distinct(list(map(_exclusion, objects)))}
    if edits or not kustomization_file.file_in(repository.folder(path)):
        entry["format"] = "kustomize"
    return entry | ({"kustomize": {"edits": edits}} if edits else {})


def add_entry(home: Home, unit: Unit, entry: Json, objects: list[Made]) -> None:
    own = deployed(objects)
    _warn_of_omissions(home, unit, objects)
    if not own:
        return
    if any(each.ref.namespace == OWN_SOURCE for each in own):  # it came with Flux's installation
        entry["createNamespaces"] = True
        unit.keep("createdNamespaces")
    unit.manifests.append(entry)
    unit.before_children = not unit.settings["wait"] and all(each.ref.built_in for each in own)
    _carry_marks(unit, own)


def _carry_marks(unit: Unit, own: list[Made]) -> None:
    for target in distinct([marked(each, "force", "enabled") for each in own]):
        unit.patches.append(annotating(target, ON_IMMUTABLE, "recreate"))
    for target in distinct([marked(each, "prune", "disabled") for each in own]):
        if "labelSelector" in target:  # as an annotation, the mark is understood as it is
            unit.patches.append(annotating(target, ON_REMOVAL, "keep"))
    for each in own:
        if marked(each, "ssa", "ifnotpresent"):
            unit.settings.setdefault("ignore", []).append(_left_as_created(each))


def _warn_of_omissions(home: Home, unit: Unit, objects: list[Made]) -> None:
    for each in objects:
        if _exclusion(each) == _INSTALLATION:
            home.job.findings.warn(LEFT_OUT, unit.origin)
        elif skipped(each) and not is_flux_document(each):
            # Leaving it out must not delete it, if an earlier run applied it.
            unit.stops_pruning = True
            message = f"{each.ref} is marked for Flux to skip. It is left out, and {unit.name} prunes nothing"
            home.job.findings.warn(message, unit.origin)


def _left_as_created(made: Made) -> Json:
    ref = made.ref
    target = {"kind": ref.kind, "name": ref.name.replace(".", r"\."), "namespace": ref.namespace or None}
    return {"target": target, "paths": [f"/{field}" for field in made.value if field not in _IDENTITY]}
