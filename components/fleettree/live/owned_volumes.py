"""Finds the volume claims that the garbage collector would delete along with an object."""

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, live_owner, terminating, uid_of
from fleettree.objects.kinds import POD, VOLUME_CLAIM, Ref, annotations_of
from fleettree.ownership.marks import ON_REMOVAL

_STATEFUL_SET = ("apps", "StatefulSet")
_LONGEST_CHAIN = 4  # such as an operator's resource, its StatefulSet, and the claim


def volumes_owned_by(api: Api, live: Json) -> list[Ref]:
    """Looks only at StatefulSets and custom resources, which spares every other delete a listing."""
    ref = Ref.of(live)
    if ref.built_in and ref.group_kind != _STATEFUL_SET:
        return []
    return [
        Ref.of(claim)
        for claim in api.list_kind(VOLUME_CLAIM, ref.namespace)
        if not terminating(claim)
        and annotations_of(claim).get(ON_REMOVAL) != "delete"
        and _descends_from(api, claim, uid_of(live), _LONGEST_CHAIN)
    ]


def _descends_from(api: Api, dependent: Json, uid: str, steps: int) -> bool:
    for reference in dependent["metadata"].get("ownerReferences", ()):
        if reference["uid"] == uid:
            return True
        # What a Pod owns is an ephemeral volume, which any restart deletes too.
        if steps > 1 and reference["kind"] != POD[1]:
            owner = live_owner(api, dependent, reference)
            if owner and _descends_from(api, owner, uid, steps - 1):
                return True
    return False
