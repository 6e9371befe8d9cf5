"""An object can ask to be kept, or to be deleted whatever the rules after this one say."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    annotations_of,
)
from fleettree.ownership.facts import Delete, Keep, Reason, RemovalFacts
from fleettree.ownership.marks import ON_REMOVAL


@dataclass(frozen=True)
class AskedToStay(Reason):
    words = f"it is annotated {ON_REMOVAL}: {{value}}"
    value: str


def check(facts: RemovalFacts) -> Keep | Delete | None:
    asked = annotations_of(facts.manifest).get(ON_REMOVAL)
    if asked is None:
        return None
    # A misspelling on a live object must not read as permission to delete.
    return Delete() if asked == "delete" else Keep(AskedToStay(asked))
