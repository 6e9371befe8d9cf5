"""What the plugin must know of the state: a call for one resource tells it nothing of the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fleettree.changes.cluster_names import ClusterNames
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import LeafId
from fleettree.planning.texts import digest_of
from fleettree.stack.differences import compare_leaf_inputs
from fleettree.stack.nodes import Node
from fleettree.stack.resources import Stored
from fleettree.stack.state import State
from fleettree.stack.stored import WRITTEN_AFTER, revealed


def find_inherited(nodes: Sequence[Node], state: State, names: ClusterNames) -> dict[str, Json]:
    """Gives the record of each leaf that passes to another resource, so that it is not written again."""
    held = {(each.holder, names.leaf_today(each.leaf)) for each in state.records}
    newest = _newest_records(state, names)
    return {
        str(leaf): {"inputs": revealed(old.node.inputs), "outputs": old.outputs}
        for node in nodes
        for leaf in node.leaves
        if (node.stored_key, leaf) not in held and (old := newest.get(leaf))
    }


def find_doubted(state: State, names: ClusterNames) -> set[LeafId]:
    """Finds the leaves whose objects may not be as their records say."""
    doubted = state.pending_leaves(("updating", "deleting"))
    newest: dict[LeafId, Stored] = {}
    for each in state.records:
        first = newest.setdefault(names.leaf_today(each.leaf), each)
        # After a hand-over that failed, a revert would bring back a record from before the last write.
        outdated = first is not each and not _agree(first, each)
        # Or one from before a rename of its cluster, which may have rewritten the claim.
        if outdated or not each.settled or each.node.owner != each.leaf.owner:
            doubted.add(each.leaf)
    return {*map(names.leaf_today, doubted), *_left_in_mid_create(state, names)}


def find_pending_creates(state: State, names: ClusterNames) -> dict[str, str]:
    """Gives each leaf a digest of the creates that list it, and during which a run died."""
    resources: defaultdict[str, str] = defaultdict(str)
    for key, leaf in state.pending(["creating"]):
        resources[str(names.leaf_today(leaf))] += f"{key.name} "
    return {leaf: digest_of(listed)[:8] for leaf, listed in resources.items()}


def _left_in_mid_create(state: State, names: ClusterNames) -> Iterator[LeafId]:
    """A new resource may have changed an object that an older one records.

    The engine never drops a pending create. So the doubt ends when a write notes that it came after it.
    """
    digests = find_pending_creates(state, names)
    newest = _newest_records(state, names) if digests else {}
    for key, pending in state.pending(["creating"]):
        leaf = names.leaf_today(pending)
        old = newest.get(leaf)
        if old and old.holder != key and old.outputs.get(WRITTEN_AFTER) != digests[str(leaf)]:
            yield leaf


def _newest_records(state: State, names: ClusterNames) -> dict[LeafId, Stored]:
    return {names.leaf_today(each.leaf): each for each in reversed(state.records)}


def find_maybe_removed(state: State, names: ClusterNames) -> set[LeafId]:
    """Finds the leaves of each resource that nothing depends on: a run may have begun to delete it."""
    needed = {key for each in state.nodes.values() for key in each.node.after}
    return {names.leaf_today(each.leaf) for each in state.leaves if each.holder not in needed}


def _agree(one: Stored, other: Stored) -> bool:
    same_claim = all(one.outputs.get(key) == other.outputs.get(key) for key in ("claim", "uid"))
    return same_claim and not compare_leaf_inputs(revealed(one.node.inputs), revealed(other.node.inputs))
