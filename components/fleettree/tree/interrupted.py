"""Notes what a run is about to create, and finds what an earlier one created without recording it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain

from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.deployed import Deployed, DeployedLeaf
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.connections import Connections
from fleettree.live.search import Marked, find_claims
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.plan import Part, Plan
from fleettree.stack.additions import Addition, with_additions
from fleettree.stack.nodes import Key, Node, starts_owner
from fleettree.stack.state import State
from fleettree.stack.stored import revealed


@dataclass
class Leftovers:
    """What an earlier run set out to create, did not record, and is not wanted now. Each is by its marker."""

    found: dict[Key, dict[Addition, Marked]] = field(default_factory=lambda: defaultdict(dict))
    unsearched: dict[Key, list[Addition]] = field(default_factory=lambda: defaultdict(list))

    def added_to(self, deployed: Deployed) -> Deployed:
        """The guards and the preview then treat them as any other leaf that goes."""
        leaves = {
            addition.leaf: DeployedLeaf(
                id=addition.leaf,
                part=addition.part,
                body=marked.live,
                keep_when=marked.claim.keep_when,
                adopted=marked.claim.adopted,
                borrowed=False,
            )
            for each in self.found.values()
            for addition, marked in each.items()
        }
        return replace(deployed, leaves={**deployed.leaves, **leaves}) if leaves else deployed

    def to_remove(self, state: State, retired: Set[Owner]) -> list[Json]:
        """What could not be searched waits in its owner's next marker, unless there will be none."""
        notes = []
        for key in self.found.keys() | self.unsearched.keys():
            marker = state.nodes[key].node
            unsearched = self.unsearched.get(key, []) if marker.owner in retired else []
            notes.append(with_additions(revealed(marker.inputs), [*self.found.get(key, {}), *unsearched]))
        return notes


def find_leftovers(
    state: State, plan: Plan, frozen: Set[Owner], connections: Connections, fleet: str
) -> Leftovers:
    suspects = _suspects_by_cluster(state, plan, frozen) if state.unrecorded else {}
    for cluster in suspects:
        if cluster in state.sources:  # its document may be gone
            connections.sources.setdefault(cluster, state.sources[cluster])
    answers = connections.each(
        suspects, lambda name: find_claims(connections.connect(name), fleet, suspects[name])
    )
    leftovers = Leftovers()
    for cluster, answer in answers.items():
        for leaf, (key, addition) in suspects[cluster].items():
            if isinstance(answer, FleetError):
                leftovers.unsearched[key].append(addition)
            elif leaf in answer:
                leftovers.found[key][addition] = answer[leaf]
    return leftovers


def postpone_leftovers(state: State) -> Leftovers:
    """A run for some parts only passes the notes on."""
    return Leftovers(unsearched={key: list(additions) for key, additions in state.unrecorded.items()})


def _suspects_by_cluster(
    state: State, plan: Plan, frozen: Set[Owner]
) -> dict[str, dict[LeafId, tuple[Key, Addition]]]:
    wanted = {leaf.id for _, leaf in plan.leaves()}
    suspects: dict[str, dict[LeafId, tuple[Key, Addition]]] = {}
    for key, additions in state.unrecorded.items():
        for each in additions:
            if each.leaf not in wanted and each.leaf.owner not in frozen:
                suspects.setdefault(each.leaf.cluster, {})[each.leaf] = key, each
    return suspects


def note_additions(
    nodes: Sequence[Node], plan: Plan, state: State, leftovers: Leftovers, reached: Set[str]
) -> list[Node]:
    """`reached` are the clusters that are known to exist."""
    earlier = chain.from_iterable(state.unrecorded.values())
    known = {*reached, *(each.leaf.cluster for each in earlier if each.reached)}
    additions: defaultdict[Owner | None, list[Addition]] = defaultdict(list)
    for part, after in _with_prerequisites(plan):
        new = (leaf.id for leaf in part.leaves if leaf.id not in state.by_leaf)
        additions[part.owner] += [Addition(leaf, part.title, after, leaf.cluster in known) for leaf in new]
    today = ClusterNames.of(plan.environment).owner_today
    for each in chain.from_iterable(leftovers.unsearched.values()):
        additions[today(each.leaf.owner)].append(each)
    return [
        replace(node, inputs=with_additions(node.inputs, additions[node.owner]))
        if starts_owner(node.key)
        else node
        for node in nodes
    ]


def _with_prerequisites(plan: Plan) -> Iterator[tuple[Part, tuple[str, ...]]]:
    """Gives each part the titles of its owner's parts that it comes after, however indirectly."""
    for part in (*plan.families.values(), *plan.providers.values()):
        yield part, ()
    for cluster in plan.clusters.values():
        yield from _in_cluster(cluster.definition, {part.name: part for part in cluster.profiles})


def _in_cluster(
    definition: Part | None, profiles: Mapping[str, Part]
) -> Iterator[tuple[Part, tuple[str, ...]]]:
    if definition:
        yield definition, ()
    earlier: dict[str, set[str]] = {}
    for name, part in profiles.items():
        earlier[name] = {definition.title} if definition else set()
        for each in filter(profiles.__contains__, part.after):
            earlier[name] |= {profiles[each].title, *earlier[each]}
        yield part, tuple(sorted(earlier[name]))
