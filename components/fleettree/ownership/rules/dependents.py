"""The garbage collector deletes what an object owns along with it, so a volume that stays keeps its owner."""

from dataclasses import dataclass

from fleettree.errors import some
from fleettree.objects.kinds import Ref
from fleettree.ownership.facts import Keep, Reason, RemovalFacts


@dataclass(frozen=True)
class OwnsVolumes(Reason):
    volumes: tuple[Ref, ...]

    def __str__(self) -> str:
        return f"{some(map(str, self.volumes), 3)} would go with it, and may hold data"


def check(facts: RemovalFacts) -> Keep | None:
    return Keep(OwnsVolumes(tuple(facts.owned_volumes))) if facts.owned_volumes else None
