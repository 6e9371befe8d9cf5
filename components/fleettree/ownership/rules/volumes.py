"""Data cannot be made again from the files, so volumes and their claims stay."""

from fleettree.objects.kinds import VOLUMES
from fleettree.ownership.facts import Keep, Reason, RemovalFacts


class Volume(Reason):
    words = "it is a volume, and may hold data"


def check(facts: RemovalFacts) -> Keep | None:
    return Keep(Volume()) if facts.ref.group_kind in VOLUMES else None
