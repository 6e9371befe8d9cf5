"""A profile's `keep` can list CRDs and the namespaces that it created, which other tools never delete."""

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CRD, NAMESPACE, Ref, annotations_of
from fleettree.ownership.marks import Claim, KeepWhen

_OF_A_TEMPLATE = "meta.helm.sh/release-name"  # Helm does not put it on what comes from crds/


def listed_in_keep(manifest: Json, claim: Claim) -> str | None:
    kind = Ref.of(manifest).group_kind
    if kind == NAMESPACE and KeepWhen.IMPLIED_NAMESPACE in claim.keep_when:
        return "its profile has keep: createdNamespaces"
    if kind != CRD:
        return None
    if KeepWhen.ALL_CRDS in claim.keep_when:
        return "its profile has keep: crds"
    if KeepWhen.FOLDER_CRDS in claim.keep_when and _OF_A_TEMPLATE not in annotations_of(manifest):
        return "its profile has keep: chartCrds"
    return None
