"""A delete cannot be called back, so what is being deleted is awaited, and not reported as kept."""

from fleettree.ownership.facts import Delete, RemovalFacts


def check(facts: RemovalFacts) -> Delete | None:
    return Delete() if facts.manifest["metadata"].get("deletionTimestamp") else None
