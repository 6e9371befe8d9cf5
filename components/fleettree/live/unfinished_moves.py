"""Finds the clusters that a move which was cut short has left in the states of two environments."""

from collections.abc import Iterator, Sequence

from fleettree.changes.change_set import NewHome
from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.live.new_homes import new_homes_of
from fleettree.objects.kinds import NAMESPACE
from fleettree.stack.options import RunOptions
from fleettree.stack.other_environments import Placed, find_holders
from fleettree.stack.state import State


def find_unfinished_moves(
    environment_name: str, environment: Environment, states: Sequence[State], options: RunOptions
) -> dict[str, NewHome]:
    """Each is declared by another environment, whose state has some of the same objects.

    That both states have the cluster says nothing: two environments can put different add-ons on one.
    """
    if options.moved_to:
        return {}  # this run is the move's last step
    today = ClusterNames.of(environment).today
    owners = {owner for state in states for owner in state.owners}
    departed = [owner for owner in owners if today(owner.name) not in environment.clusters]
    homes = new_homes_of(departed, environment, states)
    holders = find_holders(environment.root, environment_name) if homes else {}
    held_twice = {cluster for state in states for cluster, place in _objects_of(state) if place in holders}
    return {name: home for name, home in homes.items() if name in held_twice}


def _objects_of(state: State) -> Iterator[tuple[str, Placed]]:
    """Each with its owner's name. Not Namespaces, which two environments can have in common."""
    for leaf in {*state.by_leaf, *state.announced}:
        if leaf.ref.group_kind != NAMESPACE and (uid := state.cluster_uids.get(leaf.cluster)):
            yield leaf.owner.name, (uid, leaf.ref)
