"""A provider's CRDs and namespaces stay unless its document asks for them to go."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    CRD,
    NAMESPACE,
)
from fleettree.ownership.facts import Keep, Reason, RemovalFacts
from fleettree.ownership.marks import KeepWhen


@dataclass(frozen=True)
class ProviderPart(Reason):
    words = "a provider's {parts} stay unless {field} is set"
    parts: str
    field: str


def check(facts: RemovalFacts) -> Keep | None:
    if facts.ref.group_kind == CRD and KeepWhen.CRDS in facts.claim.keep_when:
        return Keep(ProviderPart("CRDs", "includeCRDs"))
    if facts.ref.group_kind == NAMESPACE and KeepWhen.NAMESPACES in facts.claim.keep_when:
        return Keep(ProviderPart("namespaces", "includeNamespace"))
    return None
