"""Adds to a ChangeSet what adopted releases lose. No state knows those objects, only the clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fleettree.changes.change_set import ChangeSet, Planned, Removal
from fleettree.changes.comparing import decide_inside
from fleettree.changes.deployed import DeployedLeaf
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import LeafId


def possible_adoptions(changes: ChangeSet) -> list[Planned]:
    retried = (after for before, after in changes.pairs if not before.settled)
    new = (*changes.creations, *retried)
    return [each for each in new if each.leaf.id.is_release and each.part.adopt != "never"]


def with_adoptions(changes: ChangeSet, lost: Mapping[LeafId, Sequence[Json]]) -> ChangeSet:
    """`lost` has each release that is a stranger's, with the live objects that it would drop."""
    removals = list(changes.removals)
    for part, leaf in possible_adoptions(changes):
        release = replace(DeployedLeaf.of(part, leaf), adopted="own" if part.adopt == "own" else "keep")
        for live in lost.get(leaf.id, ()):
            inside = replace(release, id=replace(leaf.id, ref=Ref.of(live)), body=live)
            removals.append(Removal(inside, decide_inside(changes, release, live)))
    return replace(changes, removals=removals, adoptions=lost.keys())
