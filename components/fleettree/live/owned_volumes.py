"""Finds the volume claims that the garbage collector would delete along with an object."""

from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, live_owner, terminating, uid_of
from fleettree.kube.errors import ApiError
from fleettree.objects.kinds import POD, VOLUME_CLAIM, Ref, annotations_of
from fleettree.ownership.marks import ON_REMOVAL

_STATEFUL_SET = ("apps", "StatefulSet")


def volumes_owned_by(api: Api, live: Json) -> list[Ref]:
    ref = Ref.of(live)
    if not _may_own_volumes(live) or _may_go(live):
        return []
    try:
        claims = api.list_kind(VOLUME_CLAIM, ref.namespace)
    except ApiError as error:
        if error.code != 403:
            raise
        raise Refused(
            f"{ref} on {api.name} is not deleted, because volumes might go with it: {error}. "
            f"Grant that, or annotate it {ON_REMOVAL}: delete."
        ) from None
    known = {uid_of(live): True}
    return [Ref.of(each) for each in claims if not _may_go(each) and _goes_along(api, each, known)]


def _may_own_volumes(live: Json) -> bool:
    """This spares every other delete a listing."""
    if Ref.of(live).group_kind == _STATEFUL_SET:
        return bool(
            live["spec"].get("persistentVolumeClaimRetentionPolicy", {}).get("whenDeleted") == "Delete"
        )
    return not Ref.of(live).built_in


def _may_go(live: Json) -> bool:
    return terminating(live) or annotations_of(live).get(ON_REMOVAL) == "delete"


def _goes_along(api: Api, dependent: Json, known: dict[str, bool]) -> bool:
    """Follows the owners upward. `known` says, by UID, which of them go."""
    for reference in dependent["metadata"].get("ownerReferences", ()):
        uid = reference["uid"]
        # What a Pod owns is an ephemeral volume, which any restart deletes too.
        if uid not in known and reference["kind"] != POD[1]:
            known[uid] = False  # ends a circle of owners
            owner = live_owner(api, dependent, reference)
            known[uid] = owner is not None and _goes_along(api, owner, known)
        if known.get(uid):
            return True
    return False
