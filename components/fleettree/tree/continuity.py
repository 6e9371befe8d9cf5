"""Fits today's nodes to the state: replays, renames, and the order of removals."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.ownership.leaves import Owner
from fleettree.stack import stored
from fleettree.stack.nodes import Key, Node
from fleettree.stack.state import State
from fleettree.tree.graph import protect_marker

_GENERATION = "~"


def align_with_state(
    nodes: Sequence[Node], state: State, frozen: Set[Owner], environment: Environment
) -> list[Node]:
    replayed = _replay(state, frozen, nodes[0].key, environment)
    planned = [node for node in nodes if node.owner not in frozen]
    newest = _newest_generations(state)
    aliases = _aliases(planned, {*state.nodes, *newest}, environment)
    staying = {aliases.get(node.key, node.key) for node in planned} | {node.key for node in replayed}
    stale = _between_removals(state, {key for key in state.nodes if key.is_leaf and key not in staying})
    names: dict[Key, Key] = {}
    alias_names: dict[Key, str] = {}
    for node in planned:
        known = aliases.get(node.key, node.key)
        generation = newest.get(known, 0)
        if _in_generation(known, generation) in stale:
            generation += 1
        elif known != node.key:
            alias_names[node.key] = _in_generation(known, generation).name
        names[node.key] = _in_generation(node.key, generation)
    for node in replayed:
        names[node.key] = node.key
        names.setdefault(_base(node.key)[0], node.key)

    def renamed(keys: Iterable[Key]) -> tuple[Key, ...]:
        return tuple(found for key in keys if (found := names.get(key) or names.get(_base(key)[0])))

    return _dependencies_first(
        [
            replace(
                node,
                key=names[node.key],
                after=renamed(node.after),
                earlier_wave=renamed(node.earlier_wave),
                alias=alias_names.get(node.key),
            )
            for node in (*planned, *replayed)
        ]
    )


def _replay(state: State, frozen: Set[Owner], fleet: Key, environment: Environment) -> list[Node]:
    """The frozen owners' nodes as the state has them. Only `protect` takes effect while they are frozen."""
    nodes = []
    for node in (each.node for each in state.nodes.values() if each.node.owner in frozen):
        under_fleet = node.parent and node.parent.type == stored.FLEET
        nodes.append(replace(node, parent=fleet) if under_fleet else node)
    names = ClusterNames.of(environment)
    for owner in sorted(state.owners & frozen):
        cluster = environment.clusters.get(names.today(owner.name)) if owner.cluster else None
        if cluster and cluster.spec.protect and not state.deployed_owners[owner].protected:
            nodes.append(protect_marker(owner))
    return nodes


def _base(key: Key) -> tuple[Key, int]:
    name, found, generation = key.name.rpartition(_GENERATION)
    if key.type == stored.MARKER and found and generation.isdecimal():
        return Key(key.types, name), int(generation)
    return key, 0


def _in_generation(key: Key, generation: int) -> Key:
    return Key(key.types, f"{key.name}{_GENERATION}{generation}") if generation else key


def base_key(key: Key) -> Key:
    return _base(key)[0]


def _newest_generations(state: State) -> dict[Key, int]:
    return dict(sorted(_base(key) for key in state.nodes if key.type == stored.MARKER))


def _aliases(nodes: Iterable[Node], known: Set[Key], environment: Environment) -> dict[Key, Key]:
    """Every name below a cluster starts with the cluster's."""
    aliases = {}
    for node in nodes:
        if node.owner and node.owner.cluster and node.key not in known:
            previous_names = environment.clusters[node.owner.name].spec.previous_names
            rest = node.key.name.removeprefix(node.owner.name)
            earlier = (Key(node.key.types, old + rest) for old in reversed(previous_names))
            if found := next((key for key in earlier if key in known), None):
                aliases[node.key] = found
    return aliases


def _between_removals(state: State, doomed: Set[Key]) -> set[Key]:
    """The markers that must go too, to be made anew under another name.

    The engine orders deletes only by edges between resources that it deletes. A marker that stayed would
    let a custom resource and its controller go at the same time.
    """
    below, above = set(doomed), set(doomed)
    for key, each in state.nodes.items():
        if not below.isdisjoint(each.node.after):
            below.add(key)
    for key, each in reversed(state.nodes.items()):
        if key in above:
            above.update(each.node.after)
    # Only its own deletion makes an identity marker check the cluster.
    guards = {each.node.key for each in state.markers("identity") if not doomed.isdisjoint(each.node.after)}
    return {key for key in below & above if key.type == stored.MARKER} | guards


def _dependencies_first(nodes: Sequence[Node]) -> list[Node]:
    """Planned and replayed nodes are each in order already, but may depend on one another."""
    placed: dict[Key, Node] = {}
    waiting = list(nodes)
    while waiting:
        blocked = []
        for node in waiting:
            if all(key in placed for key in (*node.after, *filter(None, [node.parent]))):
                placed[node.key] = node
            else:
                blocked.append(node)
        if len(blocked) == len(waiting):
            raise AssertionError(f"the tree has a circle through {blocked[0].key}")
        waiting = blocked
    return list(placed.values())
