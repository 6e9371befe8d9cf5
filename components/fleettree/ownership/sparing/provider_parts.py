"""A provider's CRDs and namespaces stay unless its document asks for them to go."""

from fleettree.objects.kinds import CRD, NAMESPACE, Ref
from fleettree.ownership.marks import Claim, KeepWhen


def provider_part(ref: Ref, claim: Claim) -> str | None:
    if ref.group_kind == CRD and KeepWhen.CRDS in claim.keep_when:
        return "a provider's CRDs stay unless includeCRDs is set"
    if ref.group_kind == NAMESPACE and KeepWhen.NAMESPACES in claim.keep_when:
        return "a provider's namespaces stay unless includeNamespace is set"
    return None
