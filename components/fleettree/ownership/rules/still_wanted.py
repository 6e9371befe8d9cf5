"""What this run wants is never deleted, though its new owner has not claimed it."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    NAMESPACE,
)
from fleettree.ownership.facts import Keep, Reason, Refuse, RemovalFacts
from fleettree.ownership.leaves import Owner


@dataclass(frozen=True)
class StillWanted(Reason):
    words = "{owner} still wants it"
    owner: Owner


@dataclass(frozen=True)
class NotHandedOver(Reason):
    words = "{owner} wants it in this run, but has not claimed it yet. Run `up` again once that works."
    owner: Owner


def check(facts: RemovalFacts) -> Keep | Refuse | None:
    if facts.wanted_by is None:
        return None
    # A chart drops its objects before the run is over, so a manifest may yet claim this one.
    if facts.inside_release:
        return Keep(StillWanted(facts.wanted_by))
    # An owner that only borrows a namespace never claims it.
    if facts.ref.group_kind == NAMESPACE and not facts.run_failed:
        return Keep(StillWanted(facts.wanted_by))
    return Refuse(NotHandedOver(facts.wanted_by))
