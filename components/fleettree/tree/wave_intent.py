"""What the plugin must know of waves and hooks. It is announced for each run, and so is not in the state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fleettree.formats.json_text import Json
from fleettree.planning.plan import Part, Plan
from fleettree.stack import stored
from fleettree.stack.intent import Intent
from fleettree.stack.nodes import Node
from fleettree.stack.state import State
from fleettree.tree.continuity import base_key
from fleettree.tree.inputs import awaits_of_wave
from fleettree.tree.waves import is_hook_leaf, waves_of


def with_waves(intent: Intent, plan: Plan, nodes: Sequence[Node], state: State) -> Intent:
    parts = list(plan.parts())
    hooked = [part for part in parts if any(map(is_hook_leaf, part.leaves))]
    installed = _installed_leaves(nodes, state) if hooked else set()
    new = [part for part in hooked if not any(str(leaf.id) in installed for leaf in part.leaves)]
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


def _installed_leaves(nodes: Sequence[Node], state: State) -> set[str]:
    """Finds the leaves of the parts that a run has taken to their end, under whatever names they had."""
    ends = (each for key, each in state.nodes.items() if key.type == stored.MARKER)
    finished = {each.node.parent for each in ends if base_key(each.node.key).name.endswith("/ready")}
    found = ((node, state.nodes.get(node.key._replace(name=node.alias or node.key.name))) for node in nodes)
    return {node.key.name for node, old in found if node.key.is_leaf and old and old.node.parent in finished}
