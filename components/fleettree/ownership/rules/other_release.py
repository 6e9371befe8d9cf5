"""An object that has become part of another release goes with that release."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    Ref,
)
from fleettree.ownership.facts import Keep, Reason, RemovalFacts, Unclaim


@dataclass(frozen=True)
class InOtherRelease(Reason):
    words = "it is now part of {release}"
    release: Ref


def check(facts: RemovalFacts) -> Keep | Unclaim | None:
    if facts.other_release is None:
        return None
    reason = InOtherRelease(facts.other_release)
    return Unclaim(reason) if facts.other_release_is_ours else Keep(reason)
