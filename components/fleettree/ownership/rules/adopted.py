"""What was there before fleettree is let go, if it was adopted on those terms."""

from fleettree.ownership.facts import Condition, Keep, Reason, RemovalFacts


class AdoptedToKeep(Reason):
    words = "it was adopted with `adopt: keep`"


def check(facts: RemovalFacts) -> Keep | Condition | None:
    if facts.claim.adopted == "keep":
        return Keep(AdoptedToKeep())
    return Condition.NOT_ADOPTED if facts.may_be_adopted else None
