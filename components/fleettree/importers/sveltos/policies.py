"""policyRefs, kustomizationRefs and templateResourceRefs."""

import io
import tarfile
import zlib

from fleettree.formats.json_text import Json
from fleettree.formats.limits import MAX_FILE_BYTES, MIB
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import as_stored, data_of, decoded
from fleettree.importers.sveltos.references import FLUX_SOURCES, Address, References, format_of
from fleettree.ownership.marks import ON_IMMUTABLE

_SECRET_TYPE = "addons.projectsveltos.io/cluster-profile"
_ARCHIVE = "kustomize.tar.gz"
_MOST_FILES = 10_000


def policies(references: References, given: Field) -> list[Json]:
    return [entry for reference in given for entry in _policy(references, reference)]


def _policy(references: References, reference: Field) -> list[Json]:
    kind, optional, common = _kind(reference), reference["optional"].flag(), _common(reference)

    def make(at: Address) -> list[Json]:
        if kind in FLUX_SOURCES:
            source = references.job.find(kind, at.namespace, at.name)
            path = references.folder(kind, at, reference)
            return [{"path": path, "format": "literal", "allowEmpty": optional} | format_of(source) | common]
        holder = references.document(kind, at, reference, optional)
        return held_manifests(holder, common, may_be_empty=optional) if holder else []

    return references.entries(reference, make, reference["path"].text(""))


def held_manifests(holder: Foreign, common: Json, *, may_be_empty: bool = False) -> list[Json]:
    if holder.kind == "Secret" and holder.value.get("type") != _SECRET_TYPE:
        raise holder.error(f"a Secret that holds manifests needs type: {_SECRET_TYPE}")
    if "projectsveltos.io/subresources" in holder.annotations:
        raise holder.error(
            "projectsveltos.io/subresources is not supported. Leave a status to its controller"
        )
    how, data = format_of(holder), data_of(holder)
    if not may_be_empty and not any(text.strip() for text in data.values()):
        raise holder.error(
            "this holds no manifests. If that is meant, set optional: true where it is referred to"
        )
    # A template that renders nothing for some clusters is how Sveltos spells a condition.
    return [
        {"content": text, "allowEmpty": how["format"] == "go" or len(data) > 1 or may_be_empty} | how | common
        for text in data.values()
    ]


def _kind(reference: Field) -> str:
    if reference["remoteURL"]:
        raise reference["remoteURL"].error(
            "not supported, as planning is offline. Put the content in a ConfigMap"
        )
    reference["kind"].text()
    return reference["kind"].choice("ConfigMap", "Secret", *FLUX_SOURCES)


def _common(reference: Field) -> Json:
    reference["tier"].refuse("Move this reference to a profile of its own, with that tier", harmless=100)
    local = reference["deploymentType"].choice("Remote", "Local") == "Local"
    return {
        "target": "management" if local else None,
        "lastWins": True,
        "createNamespaces": not reference["skipNamespaceCreation"].flag(),
        "annotations": {ON_IMMUTABLE: "recreate"} if reference["force"].flag() else {},
    }


def kustomizations(references: References, given: Field) -> list[Json]:
    return [entry for reference in given for entry in _kustomization(references, reference)]


def _kustomization(references: References, reference: Field) -> list[Json]:
    kind, optional, common = _kind(reference), reference["optional"].flag(), _common(reference)
    if namespace := reference["targetNamespace"].text(""):
        common |= {"namespace": namespace, "forceNamespace": True}
    values, secret = _substitutes(references, reference)
    options = {"components": reference["components"].texts(), "values": values or None}

    def make(at: Address) -> list[Json]:
        source = kustomize_source(references, kind, at, reference, optional)
        if source is None:
            return []
        merged = {"kustomize": source["kustomize"] | options, "secret": secret or source["secret"]}
        return [source | merged | common]

    return references.entries(reference, make, reference["path"].text(""))


def kustomize_source(
    references: References, kind: str, at: Address, by: Field, optional: bool
) -> Json | None:
    entry: Json = {"format": "kustomize", "secret": kind == "Secret", "kustomize": {}}
    if kind in FLUX_SOURCES:
        return entry | {"path": references.folder(kind, at, by)}
    holder = references.document(kind, at, by, optional)
    if holder is None:
        return None
    files = _unpacked(holder["data" if kind == "Secret" else "binaryData"][_ARCHIVE])
    return entry | {"path": at.path.lstrip("/") or ".", "kustomize": {"files": files}}


def _substitutes(references: References, reference: Field) -> tuple[dict[str, str], bool]:
    values, secret = reference["values"].text_mapping(), False
    for each in reference["valuesFrom"]:
        kind, optional = each["kind"].choice("ConfigMap", "Secret"), each["optional"].flag()

        def make(at: Address, each: Field = each, kind: str = kind, optional: bool = optional) -> list[Json]:
            holder = references.document(kind, at, each, optional)
            return [{"data": data_of(holder)} | format_of(holder)] if holder else []

        for found in references.entries(each, make):
            if "clusterNames" in found:
                raise each.error(
                    "a source that differs by cluster is not supported here. Use a template in `values`"
                )
            quoted = found["format"] != "go"
            values |= {k: v.replace("{{", '{{"{{"}}') if quoted else v for k, v in found["data"].items()}
            secret |= found["secret"]
    return values, secret


def _unpacked(archive: Field) -> dict[str, str]:
    archive.text()
    files, size = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(decoded(archive)), mode="r:gz") as tar:
            for count, member in enumerate(tar):
                if (size := size + member.size) > MAX_FILE_BYTES or count > _MOST_FILES:
                    raise archive.error(f"holds more than {MAX_FILE_BYTES // MIB} MiB or {_MOST_FILES} files")
                hidden = member.name.rpartition("/")[2].startswith("._")  # macOS adds these
                if member.isfile() and not hidden and (stream := tar.extractfile(member)):
                    files[member.name.removeprefix("./")] = stream.read().decode()
    except (tarfile.TarError, OSError, EOFError, zlib.error, UnicodeDecodeError):
        raise archive.error("is not a tar.gz archive of UTF-8 text files") from None
    if not files:
        raise archive.error("holds no files")
    return dict(sorted(files.items()))


def inputs(references: References, given: Field) -> list[Json]:
    return [entry for reference in given for entry in _input(references, reference)]


def _input(references: References, reference: Field) -> list[Json]:
    reference.notices("ignoreStatusChanges watchFields", "nothing is watched between runs")
    resource, name = reference["resource"], reference["identifier"].text()
    resource.notices("uid resourceVersion fieldPath", "an object is found by its name")
    kind, group = resource["kind"].text(), resource["apiVersion"].text("v1").rpartition("/")[0]
    optional = reference["optional"].flag()

    def make(at: Address) -> list[Json]:
        # A cluster-scoped object has no namespace, whatever the cluster's is.
        unscoped = references.job.find(kind, "default", at.name, group)
        if unscoped and kind not in ("ConfigMap", "Secret") and not unscoped.metadata.get("namespace"):
            return [{"id": name, "object": unscoped.value}]
        found = references.document(kind, at, reference, optional, group)
        return [{"id": name, "object": as_stored(found)}] if found else []

    return references.entries(resource, make)
