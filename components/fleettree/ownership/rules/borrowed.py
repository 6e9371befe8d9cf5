"""A namespace that nobody declares, or a chart's CRD, is used as it is if it was there before."""

from fleettree.ownership.facts import Condition, NotOurs, Reason, RemovalFacts


class Borrowed(Reason):
    words = "it was there before, and was only borrowed"


def check(facts: RemovalFacts) -> NotOurs | Condition | None:
    if facts.borrowed is None:
        return Condition.CREATED_BY_US
    return NotOurs(Borrowed()) if facts.borrowed else None
