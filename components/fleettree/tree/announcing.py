"""What a run tells the plugin of itself before it writes."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fleettree.changes.change_set import ChangeSet
from fleettree.ownership.leaves import LeafId
from fleettree.planning.plan import Leaf, Plan
from fleettree.stack.intent import Intent


def intent_of(plan: Plan, changes: ChangeSet, moved: Sequence[LeafId], handed: Collection[str]) -> Intent:
    """`handed` are the clusters whose kubeconfig travels in their leaves' inputs."""
    documents, leaves_alone = Intent.of(plan.environment), changes.scope.leaves_alone
    parts = [part for part in plan.parts() if not leaves_alone(part.owner, part.title)]
    leaves = [leaf for part in parts for leaf in part.leaves]
    heirs = _find_heirs(changes)
    return replace(
        documents,
        sources={name: each for name, each in documents.sources.items() if name not in handed},
        frozen=sorted(map(str, changes.scope.frozen)),
        wanted=list(map(str, _list_wanted(leaves, changes))),
        moved=list(map(str, moved)),
        arriving=list(map(str, heirs.values())),
        creating=[str(each.leaf.id) for each in changes.creations],
        departing=list(map(str, heirs)),
        losses=list(map(str, changes.losses)),
        parts=[f"{part.owner} {part.title}" for part in parts],
        cluster_uids=dict(changes.scope.names.identities),
        shown={str(leaf.id): leaf.shown for leaf in leaves if leaf.masked},
        secrets=sorted(plan.secret_values()),
    )


def _find_heirs(changes: ChangeSet) -> dict[LeafId, LeafId]:
    """Some of these are in other shards, and may not have claimed their objects yet."""
    return {before.id: after.leaf.id for before, after in changes.pairs if before.id != after.leaf.id}


def _list_wanted(planned: Sequence[Leaf], changes: ChangeSet) -> list[LeafId]:
    deployed, leaves_alone = changes.deployed.leaves.values(), changes.scope.leaves_alone
    left = [each.id for each in deployed if leaves_alone(each.id.owner, each.part)]
    return list(dict.fromkeys([*(leaf.id for leaf in planned), *left, *_find_heirs(changes).values()]))
