"""Finds the clusters that a move which was cut short has left in the states of two environments."""

from collections.abc import Sequence

from fleettree.changes.change_set import UnfinishedMove
from fleettree.documents.environment import Environment
from fleettree.live.new_homes import new_homes_of_undeclared
from fleettree.stack.options import RunOptions
from fleettree.stack.other_environments import find_holders, objects_of
from fleettree.stack.state import State


def find_unfinished_moves(
    environment_name: str, environment: Environment, states: Sequence[State], options: RunOptions
) -> dict[str, UnfinishedMove]:
    """Each is declared by another environment, whose state has some of the same objects.

    That both states have the cluster says nothing: two environments can put different add-ons on one.
    """
    if options.moved_to:
        return {}  # this run is the move's last step
    homes = new_homes_of_undeclared(environment, states)
    if not homes:
        return {}
    holders = find_holders(environment.root, environment_name)
    held_twice = {owner.name for state in states for owner, place in objects_of(state) if place in holders}
    return {name: UnfinishedMove(environment_name, homes[name]) for name in held_twice & homes.keys()}
