"""What a `git revert` would not bring back. The files restore an object, but not all that it held."""

import re
from collections.abc import Sequence

from fleettree.formats.json_text import Json
from fleettree.objects.differences import Field
from fleettree.objects.hooks import HELM_HOOK, runs_once
from fleettree.objects.kinds import (
    CLUSTER_API_CLUSTER,
    CRD,
    FLUX_RELEASE,
    NAMESPACE,
    RELEASE,
    SECRET,
    SERVICE,
    VOLUME_CLAIM,
    VOLUMES,
    Ref,
    annotations_of,
)
from fleettree.objects.phases import is_hook

_LOST_WITH = {
    NAMESPACE: "what controllers have put in it",
    CRD: "the status of its objects, and those that controllers made",
    RELEASE: "its history",
    FLUX_RELEASE: "its release's history",
    CLUSTER_API_CLUSTER: "its machines, and all that is on them",
    **dict.fromkeys(VOLUMES, "its data"),
}
_STORED_VERSION = re.compile(r"spec\.versions\[[^]]*\]\.storage")


def lost_by_deleting(manifest: Json, *, generated: bool = False) -> str:
    """`generated` says that its chart makes random values. Empty if nothing is known to be lost."""
    kind, spec = Ref.of(manifest).group_kind, _mapping(manifest.get("spec"))
    if kind == SERVICE and spec.get("type") == "LoadBalancer" and not spec.get("loadBalancerIP"):
        return "its load balancer's address"
    if kind == SECRET and generated:
        return "any values that its chart generated"
    if _mapping(spec.get("persistentVolumeClaimRetentionPolicy")).get("whenDeleted") == "Delete":
        return "the data of its volumes"
    return _LOST_WITH.get(kind, "")


def lost_by_writing(manifest: Json, fields: Sequence[Field] = ()) -> str:
    """For an object that is created, or that changes in these fields."""
    kind, paths = Ref.of(manifest).group_kind, [each.path for each in fields]
    if runs_once(manifest) and (is_hook(manifest) or HELM_HOOK in annotations_of(manifest)):
        return "what this hook changes when it runs"
    if kind == VOLUME_CLAIM and "spec.resources.requests.storage" in paths:
        return "its size, since a volume cannot shrink"
    if kind == CRD and any(map(_STORED_VERSION.fullmatch, paths)):
        return "the version in which its objects are stored"
    return ""


def _mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}
