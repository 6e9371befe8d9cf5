"""The tree of a Plan, and the edges that order it.

Edges join leaves and markers, never components, and grow in step with the leaves. None crosses from one
cluster to another, since a targeted destroy follows them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import pairwise

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CRD, NAMESPACE, Ref, served_kind
from fleettree.objects.phases import Phase
from fleettree.objects.stages import Stage
from fleettree.ownership.leaves import LeafId, Owner, escape
from fleettree.planning.plan import ClusterPlan, Leaf, Part, Plan
from fleettree.stack import stored
from fleettree.stack.nodes import Key, Node, fleet_key, leaf_key, marker_key, owner_key
from fleettree.stack.stored import ResourceSettings
from fleettree.tree.inputs import (
    base_settings,
    keep_needed_sources,
    leaf_inputs,
    marker_inputs,
    readiness_inputs,
)
from fleettree.tree.waves import Position, position_of

FLEET_OWNER = Owner("family", "(fleet)")


def nodes_of(plan: Plan, gated: Set[tuple[str, str]] = frozenset()) -> list[Node]:
    """Each after its parent and all that it depends on. `gated` is as `Gates` has it."""
    fleet = fleet_key(escape(plan.environment.fleet.name))
    settings = ResourceSettings(delivery=plan.environment.fleet.spec.delivery)
    nodes = [
        Node(key=fleet, parent=None, owner=None),
        Node(
            key=marker_key(fleet, "start"),
            parent=fleet,
            owner=None,
            inputs=marker_inputs(FLEET_OWNER, settings),
        ),
        *_provider_nodes(plan, fleet),
    ]
    earlier: dict[tuple[str, str], tuple[Key, ...]] = dict.fromkeys(gated, ())
    earlier |= {
        (cluster, profile): keys
        for profile, waves in plan.waves.items()
        for before, wave in pairwise(waves)
        for keys in [tuple(_end(profile_key(each, profile)) for each in before)]
        for cluster in wave
    }
    for cluster in plan.clusters.values():
        nodes += _cluster_nodes(plan, cluster, fleet, earlier)
    return nodes


def profile_key(cluster: str, profile: str) -> Key:
    return owner_key(Owner("cluster", cluster)).child(stored.PROFILE, f"{cluster}/{escape(profile)}")


def control_plane_key(cluster: str) -> Key:
    return marker_key(owner_key(Owner("cluster", cluster)), "control-plane")


def _end(component: Key) -> Key:
    return marker_key(component, "ready")


def _provider_ends(names: Iterable[str]) -> list[Key]:
    return [_end(owner_key(Owner("provider", name))) for name in names]


def _provider_nodes(plan: Plan, fleet: Key) -> Iterator[Node]:
    base, placed = base_settings(plan.environment, None), set()
    for name, provider in plan.providers.items():
        family = plan.families.get(plan.environment.providers[name].family)
        if family and family.name not in placed:
            placed.add(family.name)
            yield from _Branch(owner_key(family.owner), family.owner, fleet).holding(
                family, base, _provider_ends(family.after)
            )
        after = _provider_ends(provider.after) + ([_end(owner_key(family.owner))] if family else [])
        yield from _Branch(owner_key(provider.owner), provider.owner, fleet).holding(provider, base, after)


def protect_marker(owner: Owner) -> Node:
    """It depends on nothing, so that no failure can keep the protection out of the state."""
    component, inputs = owner_key(owner), marker_inputs(owner, ResourceSettings(role="protect"))
    return Node(key=marker_key(component, "protect"), parent=component, owner=owner, inputs=inputs)


def _start_cluster(trunk: "_Branch", plan: Plan, cluster: ClusterPlan, base: ResourceSettings) -> Key:
    """Adds all that comes before the cluster's profiles, and returns the marker that they wait for."""
    name, spec = cluster.document.name, cluster.document.spec
    owner, after = Owner("cluster", name), _provider_ends(spec.providers)
    if spec.protect:
        trunk.nodes.append(protect_marker(owner))
        after.append(trunk.nodes[-1].key)
    # It says how to reach the cluster, so that the plugin learns today's way before anything is deleted.
    inputs = marker_inputs(owner, base)
    if plan.environment.shard_of(name):
        inputs[stored.PROVIDERS] = " ".join(sorted(spec.providers))
    entry = trunk.marker("start", after, inputs)
    if cluster.definition:
        entry = trunk.stages(cluster.definition, base, entry)
    if not (cluster.definition and spec.connection):
        return entry
    used = any(
        part.awaits_cluster or any(leaf.id.cluster == name for leaf in part.leaves)
        for part in cluster.profiles
    )
    settings = replace(
        keep_needed_sources(base, {"cluster"}), role="control-plane", timeout=spec.timeout, wait=used
    )
    return trunk.marker("control-plane", [entry], marker_inputs(owner, settings))


def _cluster_nodes(
    plan: Plan, cluster: ClusterPlan, fleet: Key, earlier: Mapping[tuple[str, str], tuple[Key, ...]]
) -> list[Node]:
    name = cluster.document.name
    owner, base = Owner("cluster", name), base_settings(plan.environment, cluster)
    trunk = _Branch(owner_key(owner), owner, fleet)
    entry = _start_cluster(trunk, plan, cluster, base)
    borrowed = _borrowed_containers(cluster.profiles)
    # These wait for no other profile, which may be the one that needs them.
    early = {container for containers in borrowed.values() for container in containers}
    branches = {
        part.name: _Branch(profile_key(name, part.name), owner, trunk.key) for part in cluster.profiles
    }
    for part in cluster.profiles:
        branch = branches[part.name]
        start = branch.marker("start", [entry])
        branch.leaves(part, base, [leaf for leaf in part.leaves if leaf.id in early], [start])
        trunk.nodes += branch.taken()
    for part in cluster.profiles:
        branch = branches[part.name]
        gate = marker_key(branch.key, "start")
        if part.after or (name, part.name) in earlier:
            after = [gate, *(_end(profile_key(name, each)) for each in part.after)]
            gate = branch.marker(
                "turn",
                after,
                earlier_wave=earlier.get((name, part.name), ()),
                gated_profile=part.name if (name, part.name) in earlier else "",
            )
        branch.stages(part, base, gate, borrowed)
        trunk.nodes += branch.taken()
    return trunk.nodes


def _borrowed_containers(profiles: Sequence[Part]) -> dict[LeafId, list[LeafId]]:
    """For each leaf, the Namespace and CRD that it needs from another of the cluster's profiles."""
    suppliers: dict[tuple[str, object], tuple[str, LeafId]] = {}
    for part in profiles:
        for leaf in part.leaves:
            if leaf.id.ref.group_kind in (NAMESPACE, CRD):
                holds = served_kind(leaf.body) if leaf.id.ref.group_kind == CRD else leaf.id.ref.name
                suppliers[leaf.id.target, holds] = part.name, leaf.id

    def needs(part: Part, ref: Ref, target: str) -> list[LeafId]:
        found = (suppliers.get((target, each)) for each in (ref.namespace, ref.group_kind))
        return [each[1] for each in found if each and each[0] != part.name]

    return {
        leaf.id: needed
        for part in profiles
        for leaf in part.leaves
        if (needed := needs(part, leaf.id.ref, leaf.id.target))
    }


class _Branch:
    """One component, and the children that are added to it."""

    def __init__(self, key: Key, owner: Owner, parent: Key) -> None:
        self.key, self._owner = key, owner
        self.nodes = [Node(key=key, parent=parent, owner=owner)]
        self._placed: set[LeafId] = set()

    def taken(self) -> list[Node]:
        nodes, self.nodes = self.nodes, []
        return nodes

    def holding(self, part: Part, base: ResourceSettings, after: list[Key]) -> list[Node]:
        self.stages(part, base, self.marker("start", after, marker_inputs(self._owner, base)))
        return self.nodes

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
                after=tuple(after),
                earlier_wave=earlier_wave,
                gated_profile=gated_profile,
                awaits_cluster=awaits_cluster,
            )
        )
        return key

    def leaves(
        self,
        part: Part,
        base: ResourceSettings,
        leaves: Iterable[Leaf],
        after: Sequence[Key],
        borrowed: Mapping[LeafId, list[LeafId]] | None = None,
    ) -> None:
        needed = {each for leaf in part.leaves for each in leaf.needs}
        for leaf in leaves:
            if leaf.id in self._placed:
                continue
            self._placed.add(leaf.id)
            others = (
                *(each for each in leaf.needs if each in self._placed),
                *(borrowed or {}).get(leaf.id, ()),
            )
            self.nodes.append(
                Node(
                    key=leaf_key(leaf.id),
                    parent=self.key,
                    owner=self._owner,
                    inputs=leaf_inputs(leaf, part, base, needed=leaf.id in needed),
                    after=tuple(dict.fromkeys((*after, *map(leaf_key, others)))),
                    awaits_cluster=part.awaits_cluster,
                )
            )

    def stages(
        self,
        part: Part,
        base: ResourceSettings,
        gate: Key,
        borrowed: Mapping[LeafId, list[LeafId]] | None = None,
    ) -> Key:
        """Adds the part's leaves in their order, with a marker between stages. Returns the one at the end.

        Waves and kinds are ordered by edges alone, so a state from before they were has the same resources.
        """
        groups = _in_order(part)
        since_marker, last = [gate], list[Key]()
        for group, following in zip(groups, [*groups[1:], None], strict=False):
            if isinstance(group, Stage):
                gate = self.marker(f"before-{group.name.lower().replace('_', '-')}", since_marker)
                since_marker, last = [gate], []
                continue
            keys = [leaf_key(leaf.id) for leaf in group]
            # The last of a group waits for the others, so that the next group needs one edge for each leaf.
            others = keys[:-1] if isinstance(following, list) else []
            self.leaves(part, base, group[:-1], [gate, *last], borrowed)
            self.leaves(part, base, group[-1:], [gate, *last, *others], borrowed)
            since_marker, last = since_marker + keys, keys[-1:]
        inputs = readiness_inputs(part, base)
        return self.marker("ready", since_marker, inputs, awaits_cluster=part.awaits_cluster)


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
