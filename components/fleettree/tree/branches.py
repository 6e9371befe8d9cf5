"""One component and its children, with a resource for each leaf: `granularity: object`."""

from collections.abc import Iterable, Mapping, Sequence

from fleettree.formats.json_text import Json
from fleettree.objects.phases import Phase
from fleettree.objects.stages import Stage
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.plan import Leaf, Part
from fleettree.stack.nodes import Key, Node, leaf_key, marker_key
from fleettree.stack.stored import ResourceSettings
from fleettree.tree.inputs import leaf_inputs, marker_inputs, readiness_inputs
from fleettree.tree.waves import Position, position_of

# For each leaf, the resources of other profiles that have its Namespace and its CRD.
Borrowed = Mapping[LeafId, Sequence[Key]]


class Branch:
    def __init__(self, key: Key, owner: Owner, parent: Key, base: ResourceSettings) -> None:
        self.key, self._owner, self._base = key, owner, base
        self.nodes = [Node(key=key, parent=parent, owner=owner)]
        self.holders: dict[LeafId, Key] = {}

    def taken(self) -> list[Node]:
        nodes, self.nodes = self.nodes, []
        return nodes

    def marker(
        self,
        name: str,
        after: Iterable[Key],
        inputs: Json | None = None,
        *,
        earlier_wave: tuple[Key, ...] = (),
        gated_profile: str = "",
        awaits_cluster: bool = False,
    ) -> Key:
        key = marker_key(self.key, name)
        self.nodes.append(
            Node(
                key=key,
                parent=self.key,
                owner=self._owner,
                inputs=inputs or marker_inputs(self._owner),
                after=tuple(dict.fromkeys(after)),
                earlier_wave=earlier_wave,
                gated_profile=gated_profile,
                awaits_cluster=awaits_cluster,
            )
        )
        return key

    def begin(self, part: Part, after: Sequence[Key], shared: Sequence[Leaf]) -> list[Key]:
        """Adds the leaves that other profiles need. Returns what the rest of the profile comes after."""
        start = self.marker("start", after)
        self._add_leaves(part, shared, [start], {})
        return [start]

    def join(self, after: Sequence[Key]) -> list[Key]:
        """Returns what a profile comes after, when it depends on others."""
        return [self.marker("turn", after)]

    def fill(self, part: Part, after: Sequence[Key], borrowed: Borrowed, *, marked: bool) -> list[Key]:
        """Adds the part's leaves in their order. Returns what its dependents come after.

        With `marked` that must be the marker `ready`. Here it always is, and markers part the stages.
        Waves and kinds are ordered by edges alone, so a state from before they were has the same resources.
        """
        (gate,), groups = after, _in_order(part)
        since_marker, last = [gate], list[Key]()
        for group, following in zip(groups, [*groups[1:], None], strict=False):
            if isinstance(group, Stage):
                gate = self.marker(f"before-{group.name.lower().replace('_', '-')}", since_marker)
                since_marker, last = [gate], []
                continue
            keys = [leaf_key(leaf.id) for leaf in group]
            # The last of a group waits for the others, so that the next group needs one edge for each leaf.
            others = keys[:-1] if isinstance(following, list) else []
            self._add_leaves(part, group[:-1], [gate, *last], borrowed)
            self._add_leaves(part, group[-1:], [gate, *last, *others], borrowed)
            since_marker, last = since_marker + keys, keys[-1:]
        return [self._add_ready_marker(part, since_marker)]

    def _add_ready_marker(self, part: Part, after: Sequence[Key]) -> Key:
        inputs = readiness_inputs(part, self._base)
        return self.marker("ready", after, inputs, awaits_cluster=part.awaits_cluster)

    def _add_leaves(
        self, part: Part, leaves: Iterable[Leaf], after: Sequence[Key], borrowed: Borrowed
    ) -> None:
        needed = {each for leaf in part.leaves for each in leaf.needs}
        for leaf in (leaf for leaf in leaves if leaf.id not in self.holders):
            needs = [self.holders[each] for each in leaf.needs if each in self.holders]
            self.holders[leaf.id] = leaf_key(leaf.id)
            self.nodes.append(
                Node(
                    key=leaf_key(leaf.id),
                    parent=self.key,
                    owner=self._owner,
                    inputs=leaf_inputs(leaf, part, self._base, needed=leaf.id in needed),
                    after=tuple(dict.fromkeys((*after, *needs, *borrowed.get(leaf.id, ())))),
                    awaits_cluster=part.awaits_cluster,
                )
            )


def _in_order(part: Part) -> list[list[Leaf] | Stage]:
    """Lists the groups of leaves that go side by side, and the stages that have a marker before them."""
    groups: dict[Position, list[Leaf]] = {}
    for leaf in part.leaves:
        groups.setdefault(position_of(leaf, part), []).append(leaf)
    stages = sorted({leaf.stage for leaf in part.leaves})
    markers = {Position(Phase.MAIN, 0, stage, -1): stage for stage in stages[1:]}
    if markers and stages[0] is Stage.NAMESPACES_AND_CRDS:
        # Hooks and early waves need those too, so the first marker comes before them.
        markers[Position(Phase.CONTAINERS, 1, stages[0], 0)] = markers.pop(min(markers))
    steps: dict[Position, list[Leaf] | Stage] = {**groups, **markers}
    return [steps[position] for position in sorted(steps)]
