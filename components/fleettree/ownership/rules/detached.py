"""`--detach` takes fleettree's marks off, and leaves the objects."""

from fleettree.ownership.facts import Reason, RemovalFacts, Unclaim


class Detached(Reason):
    words = "it is detached"


def check(facts: RemovalFacts) -> Unclaim | None:
    return Unclaim(Detached()) if facts.detaching else None
