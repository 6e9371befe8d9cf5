"""A Namespace or CRD stays while anything that matters would go with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CASCADING_KINDS, VOLUMES, Ref, labels_of
from fleettree.ownership.facts import Condition, Keep, Reason, RemovalFacts

# Kubernetes and service meshes put these in every namespace.
_FURNITURE = {
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ConfigMap", "istio-ca-root-cert"),
}
# Traces that every controller leaves behind, and that hold nobody's configuration or data.
_TRACES = {("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")}


@dataclass(frozen=True)
class Occupied(Reason):
    occupants: tuple[Ref, ...]

    def __str__(self) -> str:
        return f"it still holds {some(map(str, self.occupants), 3)}"


def check(facts: RemovalFacts) -> Keep | Condition | None:
    if facts.ref.group_kind not in CASCADING_KINDS:
        return None
    if facts.occupants is None:
        return Condition.EMPTY
    return Keep(Occupied(tuple(facts.occupants))) if facts.occupants else None


def find_occupants(contents: Sequence[Json], owner_exists: Callable[[Json, Json], bool]) -> list[Json]:
    """Those of the contents that stand in the way. `owner_exists` takes an object and one of its owners."""
    inside = {each["metadata"]["uid"] for each in contents}

    def counts(live: Json) -> bool:
        ref, owners = Ref.of(live), live["metadata"].get("ownerReferences")
        if live["metadata"].get("deletionTimestamp") or _is_incidental(ref, live):
            return False
        if not owners or ref.group_kind in VOLUMES:
            return True
        # A dependent shares its owner's fate, and an owner that is inside is judged for itself.
        return any(owner["uid"] not in inside and owner_exists(live, owner) for owner in owners)

    return [each for each in contents if counts(each)]


def _is_incidental(ref: Ref, live: Json) -> bool:
    if ref.group_kind == ("", "Endpoints"):
        writers = {entry.get("manager") for entry in live["metadata"].get("managedFields", ())}
        by_kubernetes = writers == {"kube-controller-manager"}
        return by_kubernetes or "endpoints.kubernetes.io/managed-by" in labels_of(live)
    return ref.group_kind in _TRACES or (not ref.group and (ref.kind, ref.name) in _FURNITURE)
