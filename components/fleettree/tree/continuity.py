"""Fits today's nodes to the state: replays, renames, and the order of removals."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.errors import Refused
from fleettree.ownership.leaves import Owner
from fleettree.stack import stored
from fleettree.stack.nodes import Key, Node
from fleettree.stack.state import State
from fleettree.tree.graph import protect_marker


def align_with_state(
    nodes: Sequence[Node],
    state: State,
    frozen: Set[Owner],
    environment: Environment,
    ending: Set[Key],
    parts: Sequence[Node] = (),
) -> list[Node]:
    """`ending` are markers that this run must delete, to make them anew. `parts` are replayed too."""
    replayed = _replay(state, frozen, nodes[0].key, environment, parts)
    planned = [node for node in nodes if node.owner not in frozen]
    newest = dict(sorted((key.base, key.generation) for key in state.nodes))
    aliases = _aliases(planned, newest.keys(), environment)
    known = {node.key: aliases.get(node.key, node.key) for node in planned}
    stored_keys = {key: name.in_generation(newest.get(name, 0)) for key, name in known.items()}
    stale = _find_stale(state, {stored_keys[node.key]: node for node in planned}, replayed) | ending
    names: dict[Key, Key] = {}
    alias_names: dict[Key, str] = {}
    for key, stored_key in stored_keys.items():
        names[key] = key.in_generation(stored_key.generation + (stored_key in stale))
        if key in aliases and stored_key not in stale:
            alias_names[key] = stored_key.name
    for node in replayed:
        names[node.key] = node.key
        names.setdefault(node.key.base, node.key)

    def renamed(keys: Iterable[Key]) -> tuple[Key, ...]:
        return tuple(found for key in keys if (found := names.get(key) or names.get(key.base)))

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


def _find_stale(state: State, planned: Mapping[Key, Node], replayed: Sequence[Node]) -> set[Key]:
    """Finds the planned resources that must be deleted all the same, and made anew under another name."""
    going = state.nodes.keys() - planned.keys() - {node.key for node in replayed}
    # Deletes come last and are held back after a failure. So no update may take an object away.
    stale = {
        key for key, node in planned.items() if key in state.nodes and _loses(state.nodes[key].node, node)
    }
    if state.deployed.deliveries <= {"guarded"}:
        stale |= _left_by_their_parents(state, going)
    return stale | _between_removals(state, {key for key in going | stale if key.holds_leaves})


def _loses(old: Node, new: Node) -> bool:
    staying = {(leaf.target, leaf.ref) for leaf in new.members}
    return any((leaf.target, leaf.ref) not in staying for leaf in old.members)


def _left_by_their_parents(state: State, going: Set[Key]) -> set[Key]:
    """A leaf that fails keeps its old parent, which only a child's refused delete can keep in the state."""
    held = {state.nodes[key].node.parent for key in going if key.is_custom}
    bare = going - held
    return {key for key, each in state.nodes.items() if key.is_leaf and each.node.parent in bare}


def _replay(
    state: State, frozen: Set[Owner], fleet: Key, environment: Environment, parts: Sequence[Node]
) -> list[Node]:
    """The frozen owners' nodes as the state has them. Only `protect` takes effect while they are frozen."""
    nodes = []
    for node in (*(each.node for each in state.nodes.values() if each.node.owner in frozen), *parts):
        under_fleet = node.parent and node.parent.type == stored.FLEET
        nodes.append(replace(node, parent=fleet) if under_fleet else node)
    names = ClusterNames.of(environment)
    for owner in sorted(state.owners & frozen):
        cluster = environment.clusters.get(names.today(owner.name)) if owner.cluster else None
        if cluster and cluster.spec.protect and not state.deployed_owners[owner].protected:
            nodes.append(protect_marker(owner))
    return nodes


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
            raise Refused(
                f"the order around {blocked[0].key.name} has been turned round. Run `up` for everything"
            )
        waiting = blocked
    return list(placed.values())
