"""For a run that changes only some parts of a cluster: the others are registered as the state has them."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from fleettree.changes.change_set import RunScope
from fleettree.changes.narrowing import PartId
from fleettree.errors import Refused
from fleettree.ownership.leaves import Owner
from fleettree.stack import stored
from fleettree.stack.additions import additions_in, with_additions
from fleettree.stack.nodes import Node, starts_owner
from fleettree.stack.state import State
from fleettree.tree.graph import protect_marker


def split_off_frozen_parts(
    nodes: Sequence[Node], state: State, scope: RunScope
) -> tuple[list[Node], list[Node]]:
    """Returns the nodes that are planned, and those that are replayed. Frozen owners are not its concern."""
    if not scope.narrowing:
        return list(nodes), []
    starts = {node.owner: node for node in nodes if starts_owner(node.key)}
    replayed = [
        _with_notes(each.node, starts)
        for each in state.nodes.values()
        if (part := _part_of(each.node, scope))
        # The state can have a part that neither the plan nor any leaf names, such as an empty profile.
        and (part in scope.frozen_parts or scope.narrowing.passes_over(part.title))
    ]
    taken = {node.key.base: node for node in replayed}
    planned = [
        node
        for node in nodes
        if _part_of(node, scope) not in scope.frozen_parts or (_protects(node) and node.key not in taken)
    ]
    if twice := [node for node in planned if node.key in taken]:
        raise Refused(f"{twice[0].key.name} is on its way between two profiles. Run `up` for both")
    # A resource that nothing depends on may be half deleted, and a new edge would hide that.
    needed = {key for each in state.nodes.values() for key in each.node.after}
    doubted = {node.key.base for node in replayed if node.key.holds_leaves and node.key not in needed}
    planned = [
        replace(node, after=tuple(key for key in node.after if key not in doubted)) for node in planned
    ]
    return planned, replayed


def _part_of(node: Node, scope: RunScope) -> PartId | None:
    if node.owner is None or not node.owner.cluster or node.owner in scope.frozen:
        return None
    for key in (node.key, node.parent):
        if key and key.type == stored.PROFILE:
            return PartId.profile(node.owner, unquote(key.name.partition("/")[2]))
    return PartId.trunk(node.owner)


def _protects(node: Node) -> bool:
    """Protection holds from the first run that sees it."""
    return node.owner is not None and node.key == protect_marker(node.owner).key


def _with_notes(node: Node, starts: dict[Owner | None, Node]) -> Node:
    """An owner's first marker must say what the run creates, even if all else of it stays."""
    if not (starts_owner(node.key) and node.owner in starts):
        return node
    return replace(node, inputs=with_additions(node.inputs, additions_in(starts[node.owner].inputs)))
