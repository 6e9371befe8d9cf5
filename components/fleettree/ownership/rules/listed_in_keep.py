"""A profile's `keep` can list CRDs and the namespaces that it created, which other tools never delete."""

from dataclasses import dataclass

from fleettree.objects.kinds import CRD, NAMESPACE, annotations_of
from fleettree.ownership.facts import Keep, Reason, RemovalFacts
from fleettree.ownership.marks import KeepWhen

_OF_A_TEMPLATE = "meta.helm.sh/release-name"  # Helm does not put it on what comes from crds/


@dataclass(frozen=True)
class ListedInKeep(Reason):
    words = "its profile has keep: {entry}"
    entry: str


def check(facts: RemovalFacts) -> Keep | None:
    kind, asked = facts.ref.group_kind, facts.claim.keep_when
    if kind == NAMESPACE and KeepWhen.IMPLIED_NAMESPACE in asked:
        return Keep(ListedInKeep("createdNamespaces"))
    if kind != CRD:
        return None
    if KeepWhen.ALL_CRDS in asked:
        return Keep(ListedInKeep("crds"))
    if KeepWhen.FOLDER_CRDS in asked and _OF_A_TEMPLATE not in annotations_of(facts.manifest):
        return Keep(ListedInKeep("chartCrds"))
    return None
