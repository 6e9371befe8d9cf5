"""What does not carry the claim is someone else's, whatever its name."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    RELEASE,
)
from fleettree.ownership.facts import NotOurs, Reason, RemovalFacts


@dataclass(frozen=True)
class Replaced(Reason):
    words = "someone else's {noun} now has this name"
    noun: str


@dataclass(frozen=True)
class KeptBefore(Reason):
    words = "{reason}"
    reason: str


class ClaimLost(Reason):
    words = "it no longer carries this fleet's claim"


def check(facts: RemovalFacts) -> NotOurs | None:
    if facts.claimed:
        return None
    if facts.replaced:
        return NotOurs(Replaced("release" if facts.ref.group_kind == RELEASE else "object"))
    return NotOurs(KeptBefore(facts.kept_before) if facts.kept_before else ClaimLost())
