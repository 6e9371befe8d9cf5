"""An object with several owners goes with the last."""

from dataclasses import dataclass

from fleettree.ownership.facts import Reason, RemovalFacts, Unclaim
from fleettree.ownership.leaves import Owner


@dataclass(frozen=True)
class Shared(Reason):
    words = "{owner} still wants it"
    owner: Owner


def check(facts: RemovalFacts) -> Unclaim | None:
    return Unclaim(Shared(facts.claimed_by)) if facts.claimed_by else None
