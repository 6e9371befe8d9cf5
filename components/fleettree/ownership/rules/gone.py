"""On a cluster that is declared gone there is nothing left to delete."""

from fleettree.ownership.facts import Reason, RemovalFacts, Unclaim


class ClusterGone(Reason):
    words = "its cluster is declared gone"


def check(facts: RemovalFacts) -> Unclaim | None:
    return Unclaim(ClusterGone()) if facts.cluster_gone else None
