"""Joins another tool's cluster document with the Cluster of the same name, if there is one."""

from fleettree.documents.specs import Cluster
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Foreign
from fleettree.importers.importing import Import, native


def add_cluster(job: Import, source: Foreign, spec: Json, labels: dict[str, str] | None = None) -> None:
    """What the earlier document says wins, so a native connection replaces the tool's kubeconfig Secret."""
    metadata = _metadata_of(source, labels or {})
    index = _find_cluster(job, source.name)
    if index is None:
        job.documents.append(native(Cluster, {"metadata": metadata, "spec": spec}, source.parsed.location))
        return
    earlier = job.documents[index]
    given = earlier.model_dump(exclude_unset=True)
    earlier_spec = given.get("spec", {})
    if _defines_cluster(earlier_spec) and _defines_cluster(spec):
        raise source.error(f"the cluster is defined here and at {earlier.where()}. Keep one definition")
    joined = _joined_spec(spec, earlier_spec)
    origin = source.parsed.location if spec.get("releases") else earlier.where() or source.parsed.location
    value = {"metadata": _joined_metadata(source, metadata, given["metadata"]), "spec": joined}
    job.documents[index] = native(Cluster, value, origin)


def _metadata_of(source: Foreign, labels: dict[str, str]) -> Json:
    annotations = {k: v for k, v in source.annotations.items() if not k.startswith("kubectl.kubernetes.io/")}
    metadata: Json = {"name": source.name, "labels": source.labels | labels, "annotations": annotations}
    if source.metadata.get("namespace"):
        metadata["namespace"] = source.namespace
    return metadata


def _find_cluster(job: Import, name: str) -> int | None:
    for index, document in enumerate(job.documents):
        if isinstance(document, Cluster) and document.name == name:
            return index
    return None


def _defines_cluster(spec: Json) -> bool:
    return bool(spec.get("manifests") or spec.get("releases"))


def _joined_spec(own: Json, earlier: Json) -> Json:
    joined = {key: value for key, value in own.items() if value} | earlier
    joined["paused"] = bool(earlier.get("paused") or own.get("paused"))
    joined["providers"] = list(dict.fromkeys([*earlier.get("providers", ()), *own.get("providers", ())]))
    joined["goContext"] = own.get("goContext", {}) | earlier.get("goContext", {})
    return joined


def _joined_metadata(source: Foreign, own: Json, earlier: Json) -> Json:
    if own.get("namespace") and earlier.get("namespace", own["namespace"]) != own["namespace"]:
        raise source.error(
            f"another cluster of this name is in the namespace {earlier['namespace']}. A cluster's name is "
            "unique in a fleet: give both the same namespace if they are one, or put them in two environments"
        )
    for key, value in earlier.get("labels", {}).items():
        if own["labels"].get(key, value) != value:
            raise source.error(f"the label {key} has another value in the other document of this cluster")
    return own | earlier | {each: own[each] | earlier.get(each, {}) for each in ("labels", "annotations")}


def for_templates(document: Foreign) -> Json:
    """Without the metadata, which the Cluster document has."""
    return {key: value for key, value in document.value.items() if key != "metadata"}
