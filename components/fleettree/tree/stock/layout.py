"""Fits the tree to the stock Kubernetes plugin, which deletes by name and knows nothing of claims."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from typing import TYPE_CHECKING

from fleettree.changes.change_set import ChangeSet
from fleettree.changes.stock_features import UNDER_STOCK
from fleettree.errors import Problems, some
from fleettree.formats.json_text import Json
from fleettree.ownership.facts import Keep
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.rendering.files import Files
from fleettree.sources.resolving import Sources
from fleettree.stack import stored
from fleettree.stack.nodes import Key, Node, marker_key, owner_key
from fleettree.stack.state import State
from fleettree.stack.stored import ResourceSettings
from fleettree.tree.graph import FLEET_OWNER
from fleettree.tree.inputs import base_settings, marker_inputs

if TYPE_CHECKING:
    from fleettree.tree.preparing import RunInputs


def check(run_inputs: "RunInputs", changes: ChangeSet, problems: Problems) -> None:
    """Refuses what this run's options and state ask of the stock plugin, and it cannot do."""
    environment, state = run_inputs.environment, run_inputs.state
    for variable in run_inputs.options.guarded_only:
        problems.add(f"{variable} does not work {UNDER_STOCK}")
    retained = {each.leaf for each in state.leaves if each.resource.get("retainOnDelete")}
    kept = (each.leaf.id for each in changes.removals if isinstance(each.verdict, Keep))
    if late := [str(leaf) for leaf in kept if leaf not in retained]:
        problems.add(
            f"{some(late)} should stay, but would be deleted: {UNDER_STOCK} "
            "the state must know that beforehand. Run `up` once with the new setting and without the removal"
        )
    _check_frozen_charts(Files(Sources(environment.root)), state, run_inputs.frozen, problems)


def _check_frozen_charts(files: Files, state: State, frozen: Set[Owner], problems: Problems) -> None:
    """The stock plugin reads a local chart anew, even for a release that is only replayed."""
    for each in state.leaves:
        inputs = stored.revealed(each.given) if each.leaf.is_release and each.leaf.owner in frozen else {}
        if (digest := inputs.get("description")) and digest != files.chart_digest(inputs["chart"]):
            problems.add(
                f"{inputs['chart']} has changed, and {UNDER_STOCK} a cluster that is paused or "
                "not selected could be upgraded to it. Put the new chart in another folder",
                cluster=each.leaf.owner.cluster,
            )


def reshape(run_inputs: "RunInputs", nodes: Sequence[Node], problems: Problems) -> list[Node]:
    """With one leaf for each object, and the markers that guard the leaves."""
    state, frozen = run_inputs.state, run_inputs.frozen

    def object_of(key: Key) -> tuple[str, str]:
        return run_inputs.names.object_of(LeafId.parse(key.name))

    live = [node for node in nodes if node.owner not in frozen]
    claims: dict[tuple[str, str], list[Node]] = {}
    for node in live:
        if node.key.is_leaf:
            claims.setdefault(object_of(node.key), []).append(node)
    needed = {key for each in state.nodes.values() if each.node.owner in frozen for key in each.node.after}
    held = {object_of(each.node.key): each for each in state.leaves if each.node.owner in frozen}
    pinned = {
        object_of(each.node.key): each.node
        for each in state.leaves
        if each.node.owner is None and each.node.key in needed
    }
    for found in sorted(claims.keys() & held.keys()):
        problems.add(
            f"{held[found].leaf.ref} belongs to {held[found].node.owner}, which this run leaves as it is. "
            f"To share it with {claims[found][0].owner} {UNDER_STOCK}, run `up` with both"
        )
    groups = [group for found, group in claims.items() if len(group) > 1 or found in pinned]
    management = base_settings(run_inputs.environment, None).management
    sharing = _with_shared_leaves(live, groups, management)
    # Only frozen owners still need these. A leaf with nothing but terms is replayed.
    settings = {"terms": ResourceSettings(management=management).text()}
    replayed = [
        replace(node, parent=live[0].key, inputs=settings)
        for found, node in pinned.items()
        if found not in claims
    ]
    return [*sharing, *replayed, *_guards([*sharing, *replayed])]


def _with_shared_leaves(
    nodes: Sequence[Node], groups: Sequence[Sequence[Node]], management: Json | None
) -> list[Node]:
    """One leaf for each group. It hangs from the Fleet, so that retiring one of its owners cannot take it."""
    fleet, by_key = nodes[0].key, {node.key: node for node in nodes}
    names: dict[Key, Key] = {}
    for group in groups:
        leaf = LeafId(FLEET_OWNER, "management", LeafId.parse(group[0].key.name).ref)
        names |= {node.key: fleet.child(node.key.type, str(leaf)) for node in group}

    def prerequisites(node: Node) -> set[Key]:
        found, waiting = set(), list(node.after)
        while waiting:
            if (key := waiting.pop()) not in found and key in by_key:
                found.add(key)
                waiting += by_key[key].after
        return {names.get(key, key) for key in found}

    shared = {}
    for group in groups:
        chosen = min(group, key=lambda node: _settings(node).implicit)
        settings = replace(
            _settings(chosen),
            management=management,
            cluster=None,
            keep_when=sorted({each for node in group for each in _settings(node).keep_when}),
        )
        shared[group[0].key] = Node(
            key=names[chosen.key],
            parent=fleet,
            owner=None,
            inputs=chosen.inputs | {"terms": settings.text()},
            after=tuple(sorted(set.intersection(*map(prerequisites, group)))),
        )
    return [
        shared.get(node.key) or replace(node, after=tuple(names.get(key, key) for key in node.after))
        for node in nodes
        if node.key in shared or node.key not in names
    ]


def _guards(nodes: Sequence[Node]) -> Iterator[Node]:
    """Markers that let our plugin refuse a removal before the stock plugin is asked for it."""
    owned: dict[Owner | None, dict[str, list[Node]]] = {}
    for node in nodes:
        if node.key.is_leaf:
            owned.setdefault(node.owner, {}).setdefault(LeafId.parse(node.key.name).cluster, []).append(node)
    for owner, connections in owned.items():
        parent, identities = owner_key(owner) if owner else nodes[0].key, []
        for cluster, leaves in connections.items():
            reach = _settings(leaves[0])
            settings = ResourceSettings(role="identity", cluster=reach.cluster, management=reach.management)
            identities.append(
                marker_key(parent, "management-identity" if cluster == MANAGEMENT else "identity")
            )
            # It depends on the leaves, so it is deleted before any of them.
            yield Node(
                key=identities[-1],
                parent=parent,
                owner=owner,
                inputs=marker_inputs(owner or FLEET_OWNER, settings),
                after=tuple(leaf.key for leaf in leaves),
            )
        # It fails if any of the leaves did, which is how our plugin learns of that.
        yield Node(
            key=marker_key(parent, "outcome"),
            parent=parent,
            owner=owner,
            inputs=marker_inputs(owner or FLEET_OWNER, ResourceSettings(role="outcome")),
            earlier_wave=tuple(identities),
        )


def _settings(node: Node) -> ResourceSettings:
    return ResourceSettings.parse(node.inputs["terms"])
