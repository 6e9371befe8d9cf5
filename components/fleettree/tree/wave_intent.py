"""What the plugin must know of waves and hooks. It is announced for each run, and so is not in the state."""

from collections.abc import Iterator
from dataclasses import replace

from fleettree.changes.cluster_names import ClusterNames
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import LeafId
from fleettree.planning.plan import Part, Plan
from fleettree.stack import stored
from fleettree.stack.intent import Intent
from fleettree.stack.state import State
from fleettree.tree.inputs import awaits_of_wave
from fleettree.tree.waves import is_hook_leaf, waves_of


def with_waves(intent: Intent, plan: Plan, state: State) -> Intent:
    parts = list(plan.parts())
    hooked = [part for part in parts if any(map(is_hook_leaf, part.leaves))]
    installed = _installed_leaves(state, ClusterNames.of(plan.environment)) if hooked else set()
    new = [part for part in hooked if not any(leaf.id in installed for leaf in part.leaves)]
    return replace(
        intent,
        waves=[wave for part in parts if part.wait for wave in _later_waves(part)],
        installing=[str(leaf.id) for part in new for leaf in filter(is_hook_leaf, part.leaves)],
    )


def _later_waves(part: Part) -> Iterator[Json]:
    awaits: list[Json] = []
    for wave in waves_of(part):
        if awaits:
            yield {"leaves": [str(leaf.id) for leaf in wave], "awaits": list(awaits)}
        awaits += awaits_of_wave(wave)


def _installed_leaves(state: State, names: ClusterNames) -> set[LeafId]:
    """Finds the leaves of the parts that a run has taken to their end, under whatever names they had."""
    ends = {
        each.node.parent
        for key, each in state.nodes.items()
        if key.type == stored.MARKER and key.base.name.endswith("/ready")
    }
    hooked = {each.node.parent for each in state.leaves if stored.HOOK in each.node.inputs}
    # Only a part with hooks is sure to end in a marker.
    unfinished = hooked - ends
    return {names.leaf_today(each.leaf) for each in state.leaves if each.node.parent not in unfinished}
