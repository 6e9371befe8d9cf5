"""Kubernetes' own namespaces stay."""

from fleettree.objects.kinds import NAMESPACE, SYSTEM_NAMESPACES
from fleettree.ownership.facts import Keep, Reason, RemovalFacts


class SystemNamespace(Reason):
    words = "it is a system namespace"


def check(facts: RemovalFacts) -> Keep | None:
    if facts.ref.group_kind == NAMESPACE and facts.ref.name in SYSTEM_NAMESPACES:
        return Keep(SystemNamespace())
    return None
