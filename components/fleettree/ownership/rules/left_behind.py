"""A profile can ask for its objects to stay when it stops matching, drops them, or its cluster is retired."""

from dataclasses import dataclass

from fleettree.objects.kinds import annotations_of
from fleettree.ownership.facts import Keep, Reason, RemovalFacts
from fleettree.ownership.marks import KeepWhen


@dataclass(frozen=True)
class LeftBehind(Reason):
    words = "its profile has {setting}"
    setting: str


def check(facts: RemovalFacts) -> Keep | None:
    if KeepWhen.ON_RETIREMENT in facts.claim.keep_when and facts.retired:
        return Keep(LeftBehind("onRetirement: leave"))
    if KeepWhen.ON_MISMATCH in facts.claim.keep_when and not facts.still_matches:
        return Keep(LeftBehind("stopMatchingBehavior: LeavePolicies"))
    is_hook = facts.inside_release and "helm.sh/hook" in annotations_of(facts.manifest)
    dropped = facts.still_matches and not facts.retired and not is_hook
    if KeepWhen.DROPPED in facts.claim.keep_when and dropped:
        return Keep(LeftBehind("keep: dropped"))
    return None
