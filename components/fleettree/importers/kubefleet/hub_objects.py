"""Which of a hub's objects a placement selects, and what of each is placed."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.objects.kinds import JOB, NAMESPACE, SERVICE, Kind, Ref, annotations_of, labels_of
from fleettree.objects.selectors import LabelSelector

GROUP = "placement.kubernetes-fleet.io"
OLD_GROUP = "fleet.azure.com"
MEMBER_GROUP = "cluster.kubernetes-fleet.io"
ENVELOPES = ("ClusterResourceEnvelope", "ResourceEnvelope")

_NEVER_GROUPS = {"events.k8s.io", "coordination.k8s.io", "metrics.k8s.io", GROUP, OLD_GROUP, MEMBER_GROUP}
_NEVER_KINDS = {("", "Pod"), ("", "Node"), ("", "Event")}
_NEVER_NAMED = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}
_KEPT_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_DROPPED_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
)
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


@dataclass(frozen=True)
class Selector:
    field: Field
    group_kind: Kind
    version: str
    name: str
    labels: LabelSelector
    scope: str

    @property
    def takes_contents(self) -> bool:
        return self.group_kind == NAMESPACE and self.scope == "NamespaceWithResources"

    def picks(self, value: Json) -> bool:
        ref = Ref.of(value)
        return (
            ref.group_kind == self.group_kind
            and self.name in ("", ref.name)
            and self.labels.matches(labels_of(value))
        )


def selectors_of(placement: Foreign) -> list[Selector]:
    given = placement["spec"]["resourceSelectors"]
    if not given:
        raise given.error("a placement needs at least one")
    selectors = []
    for each in given:
        if each["name"] and each["labelSelector"]:
            raise each.error("give name or labelSelector, not both")
        selectors.append(
            Selector(
                each,
                (each["group"].text(""), each["kind"].text()),
                each["version"].text(""),
                each["name"].text(""),
                each["labelSelector"].model(LabelSelector),
                each["selectionScope"].choice(
                    "NamespaceWithResources", "NamespaceOnly", "NamespaceWithResourceSelectors"
                ),
            )
        )
    return selectors


def selected(placement: Foreign, hub: Sequence[Json]) -> list[tuple[Selector, list[Json]]]:
    """For each selector, its objects as the hub has them."""
    services = {(ref.namespace, ref.name) for ref in map(Ref.of, hub) if ref.group_kind == SERVICE}
    placeable = [value for value in hub if _is_placeable(value, services)]
    selectors = selectors_of(placement)
    namespaces = _namespaces_in_reach(placement, selectors, placeable)
    return [(selector, _select(selector, namespaces, placeable)) for selector in selectors]


def _namespaces_in_reach(placement: Foreign, selectors: list[Selector], hub: list[Json]) -> set[str]:
    """Where the selectors look. The empty name stands for what is in no namespace."""
    namespaces = {placement.namespace} if placement.kind == "ResourcePlacement" else {""}
    for selector in selectors:
        if selector.scope == "NamespaceWithResourceSelectors":
            namespaces.update(Ref.of(value).name for value in hub if selector.picks(value))
    return namespaces


def _select(selector: Selector, namespaces: set[str], hub: list[Json]) -> list[Json]:
    picked = [value for value in hub if selector.picks(value) and _namespace(value) in namespaces]
    if not selector.takes_contents:
        return picked
    whole = {Ref.of(value).name for value in picked}
    return picked + [value for value in hub if _namespace(value) in whole]


def _namespace(value: Json) -> str:
    ref = Ref.of(value)
    return "" if ref.cluster_scoped else ref.namespace or ("default" if ref.built_in else "")


def _is_placeable(value: Json, services: set[tuple[str, str]]) -> bool:
    ref, metadata = Ref.of(value), value["metadata"]
    namespace = ref.name if ref.group_kind == NAMESPACE else _namespace(value)
    if namespace == "default" or namespace.startswith(("kube-", "fleet-")):
        return False
    if ref.group in _NEVER_GROUPS and ref.kind not in ENVELOPES:
        return False
    if ref.group_kind in _NEVER_KINDS or (ref.kind, ref.name) in _NEVER_NAMED:
        return False
    return not metadata.get("deletionTimestamp") and not _is_made_by_controller(value, services)


def _is_made_by_controller(value: Json, services: set[tuple[str, str]]) -> bool:
    ref = Ref.of(value)
    if ref.kind == "Secret":
        return value.get("type") == "kubernetes.io/service-account-token"
    if ref.kind in ("ReplicaSet", "ControllerRevision"):
        return bool(value["metadata"].get("ownerReferences"))
    if ref.kind == "Endpoints":
        return (ref.namespace, ref.name) in services
    if ref.kind == "EndpointSlice":
        return "endpointslice.kubernetes.io/managed-by" in labels_of(value)
    return False


def stripped(value: Json) -> Json:
    """Without what the hub's API server and controllers filled in."""
    fields = {key: each for key, each in value.items() if key != "status"}
    result = copy.deepcopy(fields | {"metadata": _kept_metadata(value)})
    kind, spec = Ref.of(value).group_kind, _inner(result, "spec")
    if kind == SERVICE:
        _drop_allocated_addresses(spec)
    if kind == JOB and not spec.get("manualSelector"):
        _drop(spec, "selector")
        _drop(_inner(spec, "template", "metadata", "labels"), *_JOB_UID_LABELS)
        _drop(_inner(spec, "template", "metadata"), "creationTimestamp")
    return result


def _kept_metadata(value: Json) -> Json:
    metadata = {key: value["metadata"][key] for key in _KEPT_METADATA if value["metadata"].get(key)}
    metadata["annotations"] = {
        k: v for k, v in annotations_of(value).items() if k not in _DROPPED_ANNOTATIONS
    }
    if not metadata["annotations"]:
        del metadata["annotations"]
    return metadata


def _drop_allocated_addresses(service_spec: Json) -> None:
    if service_spec.get("clusterIP") != "None":
        _drop(service_spec, "clusterIP", "clusterIPs")
    if isinstance(service_spec.get("ports"), list):
        for port in service_spec["ports"]:
            _drop(_inner(port), "nodePort")


def _inner(value: object, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _drop(mapping: Json, *keys: str) -> None:
    for key in keys:
        mapping.pop(key, None)
