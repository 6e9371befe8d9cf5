"""What a run says of itself before it writes: its intent to the plugin, and its additions to the state."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from fleettree.changes.change_set import ChangeSet
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.plan import Plan
from fleettree.stack import stored
from fleettree.stack.intent import Intent
from fleettree.stack.nodes import Node, fingerprints, starts_owner
from fleettree.stack.state import State


def intent_of(plan: Plan, changes: ChangeSet, moved: Sequence[LeafId], handed: Collection[str]) -> Intent:
    """`handed` are the clusters whose kubeconfig travels in their leaves' inputs."""
    documents, frozen = Intent.of(plan.environment), changes.scope.frozen
    parts = [part for part in plan.parts() if part.owner not in frozen]
    wanted = [leaf.id for part in parts for leaf in part.leaves]
    wanted += [leaf for leaf in changes.deployed.leaves if leaf.owner in frozen]
    # Some of these are in other shards, and may not have claimed their objects yet.
    heirs = [after.leaf.id for before, after in changes.pairs if before.id != after.leaf.id]
    return replace(
        documents,
        sources={name: each for name, each in documents.sources.items() if name not in handed},
        frozen=sorted(map(str, frozen)),
        wanted=list(map(str, dict.fromkeys([*wanted, *heirs]))),
        moved=list(map(str, moved)),
        arriving=list(map(str, heirs)),
        losses=list(map(str, changes.losses)),
        parts=[f"{part.owner} {part.title}" for part in parts],
        cluster_uids=dict(changes.scope.names.identities),
        secrets=sorted(plan.secret_values()),
    )


def note_additions(nodes: Sequence[Node], state: State, *, keep_earlier: bool) -> list[Node]:
    """If the run dies, the note tells recovery which claims are this state's own work."""
    new: defaultdict[Owner | None, list[LeafId]] = defaultdict(list)
    for node in nodes:
        if node.key.is_leaf and node.key not in state.nodes:
            new[node.owner].append(LeafId.parse(node.key.name))
    noted = []
    for node in nodes:
        adding = set()
        if starts_owner(node.key):
            adding = fingerprints(new[node.owner])
            if keep_earlier and node.key in state.nodes:
                adding.update(state.nodes[node.key].node.inputs.get(stored.ADDING, "").split())
        noted.append(
            replace(node, inputs=node.inputs | {stored.ADDING: " ".join(sorted(adding))}) if adding else node
        )
    return noted
