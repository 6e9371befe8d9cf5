"""The tree of a Plan, and the edges that order it.

Edges never join components. None crosses from one cluster to another, since a targeted destroy follows them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import pairwise

from fleettree.documents.specs import Granularity
from fleettree.objects.kinds import CRD, NAMESPACE, Ref, served_kind
from fleettree.ownership.leaves import LeafId, Owner, escape
from fleettree.planning.plan import ClusterPlan, Part, Plan
from fleettree.stack import stored
from fleettree.stack.nodes import Key, Node, fleet_key, marker_key, owner_key
from fleettree.stack.stored import ResourceSettings
from fleettree.tree.branches import Branch
from fleettree.tree.bundling import BundledBranch
from fleettree.tree.inputs import (
    base_settings,
    keep_needed_sources,
    marker_inputs,
)

FLEET_OWNER = Owner("family", "(fleet)")

_NewBranch = Callable[[Key, Owner, Key, ResourceSettings], Branch]


def nodes_of(
    plan: Plan, gated: Set[tuple[str, str]] = frozenset(), granularity: Granularity | None = None
) -> list[Node]:
    """Each after its parent and all that it depends on. `gated` is as `Gates` has it."""
    fleet = fleet_key(escape(plan.environment.fleet.name))
    settings = ResourceSettings(delivery=plan.environment.fleet.spec.delivery)
    bundled = (granularity or plan.environment.fleet.spec.granularity) == "profile"
    branch_for: _NewBranch = partial(BundledBranch, texts=plan.texts) if bundled else Branch
    nodes = [
        Node(key=fleet, parent=None, owner=None),
        Node(
            key=marker_key(fleet, "start"),
            parent=fleet,
            owner=None,
            inputs=marker_inputs(FLEET_OWNER, settings),
        ),
        *_provider_nodes(plan, fleet, branch_for),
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
        nodes += _cluster_nodes(plan, cluster, fleet, earlier, branch_for)
    return nodes


def profile_key(cluster: str, profile: str) -> Key:
    return owner_key(Owner("cluster", cluster)).child(stored.PROFILE, f"{cluster}/{escape(profile)}")


def control_plane_key(cluster: str) -> Key:
    return marker_key(owner_key(Owner("cluster", cluster)), "control-plane")


def _end(component: Key) -> Key:
    return marker_key(component, "ready")


def _provider_ends(names: Iterable[str]) -> list[Key]:
    return [_end(owner_key(Owner("provider", name))) for name in names]


def _provider_nodes(plan: Plan, fleet: Key, branch_for: _NewBranch) -> Iterator[Node]:
    base, placed = base_settings(plan.environment, None), set()

    def nodes_for(part: Part, after: list[Key]) -> list[Node]:
        branch = branch_for(owner_key(part.owner), part.owner, fleet, base)
        start = branch.marker("start", after, marker_inputs(part.owner, base))
        branch.fill(part, [start], {}, marked=True)
        return branch.nodes

    for name, provider in plan.providers.items():
        family = plan.families.get(plan.environment.providers[name].family)
        if family and family.name not in placed:
            placed.add(family.name)
            yield from nodes_for(family, _provider_ends(family.after))
        after = _provider_ends(provider.after) + ([_end(owner_key(family.owner))] if family else [])
        yield from nodes_for(provider, after)


def protect_marker(owner: Owner) -> Node:
    """It depends on nothing, so that no failure can keep the protection out of the state."""
    component, inputs = owner_key(owner), marker_inputs(owner, ResourceSettings(role="protect"))
    return Node(key=marker_key(component, "protect"), parent=component, owner=owner, inputs=inputs)


def _start_cluster(trunk: Branch, plan: Plan, cluster: ClusterPlan, base: ResourceSettings) -> list[Key]:
    """Adds all that comes before the cluster's profiles, and returns what they come after."""
    name, spec = cluster.document.name, cluster.document.spec
    owner, after = Owner("cluster", name), _provider_ends(spec.providers)
    if spec.protect:
        trunk.nodes.append(protect_marker(owner))
        after.append(trunk.nodes[-1].key)
    # It says how to reach the cluster, so that the plugin learns today's way before anything is deleted.
    inputs = marker_inputs(owner, base)
    if plan.environment.shard_of(name):
        inputs[stored.PROVIDERS] = " ".join(sorted(spec.providers))
    entry = [trunk.marker("start", after, inputs)]
    if cluster.definition:
        entry = trunk.fill(cluster.definition, entry, {}, marked=False)
    if not (cluster.definition and spec.connection):
        return entry
    used = any(
        part.awaits_cluster or any(leaf.id.cluster == name for leaf in part.leaves)
        for part in cluster.profiles
    )
    settings = replace(
        keep_needed_sources(base, {"cluster"}), role="control-plane", timeout=spec.timeout, wait=used
    )
    return [trunk.marker("control-plane", entry, marker_inputs(owner, settings))]


def _cluster_nodes(
    plan: Plan,
    cluster: ClusterPlan,
    fleet: Key,
    earlier: Mapping[tuple[str, str], tuple[Key, ...]],
    branch_for: _NewBranch,
) -> list[Node]:
    name = cluster.document.name
    owner, base = Owner("cluster", name), base_settings(plan.environment, cluster)
    trunk = branch_for(owner_key(owner), owner, fleet, base)
    entry = _start_cluster(trunk, plan, cluster, base)
    containers = _borrowed_containers(cluster.profiles)
    # These wait for no other profile, which may be the one that needs them.
    shared = {container for each in containers.values() for container in each}
    branches, starts, lenders = dict[str, Branch](), dict[str, list[Key]](), dict[LeafId, Key]()
    for part in cluster.profiles:
        branch = branches[part.name] = branch_for(profile_key(name, part.name), owner, trunk.key, base)
        starts[part.name] = branch.begin(part, entry, [leaf for leaf in part.leaves if leaf.id in shared])
        lenders |= branch.holders
        trunk.nodes += branch.taken()
    borrowed = {leaf: [lenders[container] for container in each] for leaf, each in containers.items()}
    ends: dict[str, list[Key]] = {}
    for part in cluster.profiles:
        branch = branches[part.name]
        after = [*starts[part.name], *(key for each in part.after for key in ends.get(each, ()))]
        gate = _pass_gate(branch, part, after, earlier.get((name, part.name)))
        ends[part.name] = branch.fill(part, gate, borrowed, marked=part.name in plan.waves)
        trunk.nodes += branch.taken()
    if last := _holders_without_dependents(trunk.nodes):
        trunk.marker("end", last)
    return trunk.nodes


def _holders_without_dependents(nodes: Sequence[Node]) -> list[Key]:
    """A half-deleted resource stays in the state as if whole. Only a lost dependent tells."""
    needed = {key for node in nodes for key in node.after}
    return [node.key for node in nodes if node.key.holds_leaves and node.key not in needed]


def _pass_gate(branch: Branch, part: Part, after: list[Key], wave: tuple[Key, ...] | None) -> list[Key]:
    """`wave` is None unless other clusters get the profile first."""
    if wave is not None:
        return [branch.marker("turn", after, earlier_wave=wave, gated_profile=part.name)]
    return branch.join(after) if part.after else after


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
