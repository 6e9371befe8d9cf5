"""An object can ask to be kept, in fleettree's words or, in a release, in Helm's."""

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import annotations_of
from fleettree.ownership.marks import ON_REMOVAL, Claim

_HELM_POLICY = "helm.sh/resource-policy"


def annotated_to_keep(manifest: Json, claim: Claim) -> str | None:
    annotations = annotations_of(manifest)
    if ON_REMOVAL in annotations:
        # A misspelling on a live object must not read as permission to delete.
        asked = annotations[ON_REMOVAL]
        return None if asked == "delete" else f"it is annotated {ON_REMOVAL}: {asked}"
    if claim.leaf.is_release and annotations.get(_HELM_POLICY, "").strip().lower() == "keep":
        return f"it is annotated {_HELM_POLICY}: keep"
    return None
