"""The reasons to keep an object whose last claim goes, one to a file."""

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CASCADING_KINDS, Ref, annotations_of
from fleettree.ownership.marks import ON_REMOVAL, Claim
from fleettree.ownership.sparing.adopted import adopted_to_keep
from fleettree.ownership.sparing.annotated import annotated_to_keep
from fleettree.ownership.sparing.listed_in_keep import listed_in_keep
from fleettree.ownership.sparing.provider_parts import provider_part
from fleettree.ownership.sparing.system_namespaces import system_namespace
from fleettree.ownership.sparing.volumes import volume


def reason_to_keep(manifest: Json, claim: Claim) -> str | None:
    """What can be said from the object alone. If nothing, ask `must_be_empty` next."""
    ref = Ref.of(manifest)
    firm = adopted_to_keep(claim) or system_namespace(ref) or annotated_to_keep(manifest, claim)
    if firm or delete_regardless(manifest):
        return firm
    return volume(ref) or provider_part(ref, claim) or listed_in_keep(manifest, claim)


def must_be_empty(manifest: Json) -> bool:
    return Ref.of(manifest).group_kind in CASCADING_KINDS and not delete_regardless(manifest)


def delete_regardless(manifest: Json) -> bool:
    return annotations_of(manifest).get(ON_REMOVAL) == "delete"
