"""A Namespace or CRD stays while anything that matters would go with it."""

from collections.abc import Callable, Sequence

from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import VOLUMES, Ref, labels_of

# Kubernetes and service meshes put these in every namespace.
_FURNITURE = {
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ConfigMap", "istio-ca-root-cert"),
}
# Traces that every controller leaves behind, and that hold nobody's configuration or data.
_TRACES = {("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")}


def occupants(contents: Sequence[Json], owner_exists: Callable[[Json, Json], bool]) -> list[Json]:
    """Those of the contents that stand in the way. `owner_exists` takes an object and one of its owners."""
    inside = {each["metadata"]["uid"] for each in contents}

    def counts(live: Json) -> bool:
        ref, owners = Ref.of(live), live["metadata"].get("ownerReferences")
        if live["metadata"].get("deletionTimestamp") or _incidental(ref, live):
            return False
        if not owners or ref.group_kind in VOLUMES:
            return True
        # A dependent shares its owner's fate, and an owner that is inside is judged for itself.
        return any(owner["uid"] not in inside and owner_exists(live, owner) for owner in owners)

    return [each for each in contents if counts(each)]


def occupied_by(found: Sequence[Json]) -> str:
    return "it still holds " + some((str(Ref.of(each)) for each in found), 3)


def _incidental(ref: Ref, live: Json) -> bool:
    if ref.group_kind == ("", "Endpoints"):
        writers = {entry.get("manager") for entry in live["metadata"].get("managedFields", ())}
        return "endpoints.kubernetes.io/managed-by" in labels_of(live) or writers == {
            "kube-controller-manager"
        }
    return ref.group_kind in _TRACES or (not ref.group and (ref.kind, ref.name) in _FURNITURE)
