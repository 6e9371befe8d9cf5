"""The claims that a stack's clusters carry, whatever its state says."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace

from fleettree.kube.errors import NoKubeconfigYet
from fleettree.live.search import Marked, Search, search
from fleettree.ownership.leaves import MANAGEMENT, LeafId
from fleettree.stack.nodes import recordless_leaf
from fleettree.tree.preparing import RunInputs


@dataclass
class ClaimScan:
    found: dict[LeafId, Marked] = field(default_factory=dict)
    searched: set[str] = field(default_factory=set)  # clusters
    unreachable: dict[str, str] = field(default_factory=dict)  # by cluster, why
    unseen: list[str] = field(default_factory=list)  # why a part of a cluster could not be searched


def scan_claims(
    run_inputs: RunInputs, fleet: str, expected: Iterable[LeafId] = (), only: str | None = None
) -> ClaimScan:
    """`expected` leaves tell a user with rights in a few namespaces where to look."""
    connections, environment = run_inputs.connections, run_inputs.environment
    for cluster, source in run_inputs.state.sources.items():
        connections.sources.setdefault(cluster, source)
    own = {name for name in environment.clusters if environment.shard_of(name) == run_inputs.shard}
    namespaces = {leaf.ref.namespace or "default" for leaf in (*expected, *run_inputs.state.by_leaf)}
    answers = connections.each(
        _clusters_to_search(run_inputs, own, only),
        lambda cluster: search(connections.connect(cluster), fleet, namespaces),
    )
    scan = ClaimScan()
    for cluster, answer in answers.items():
        if isinstance(answer, Search):
            _take_claims(scan, run_inputs, own, cluster, answer)
        elif not isinstance(answer, NoKubeconfigYet):
            scan.unreachable[cluster] = str(answer)
            continue
        scan.searched.add(cluster)
    return scan


def _clusters_to_search(run_inputs: RunInputs, own: Set[str], only: str | None) -> list[str]:
    deployed = run_inputs.state.sources.keys() - run_inputs.names.renames.keys()
    names = {MANAGEMENT, only} if only else {MANAGEMENT, *own, *deployed}
    return sorted(names & run_inputs.connections.sources.keys() - run_inputs.options.gone)


def _take_claims(scan: ClaimScan, run_inputs: RunInputs, own: Set[str], cluster: str, answer: Search) -> None:
    """Takes those that can be this stack's. `own` are the clusters of its shard."""
    scan.unseen += answer.unseen
    for marked in answer.of_leaves:
        claim = marked.claim
        if claim.shard == run_inputs.shard or claim.leaf.owner.cluster in own:
            scan.found[claim.leaf] = marked
            _learn_former_name(run_inputs, cluster, claim.leaf)
    if cluster == MANAGEMENT and run_inputs.shard:
        return
    for release, marked in answer.of_recordless_releases.items():
        leaf = recordless_leaf(cluster, release)
        scan.found.setdefault(
            leaf, replace(marked, claim=replace(marked.claim, leaf=leaf, shard=run_inputs.shard))
        )


def _learn_former_name(run_inputs: RunInputs, cluster: str, leaf: LeafId) -> None:
    """A claim found under a name that no document has is reached the way that it was found."""
    run_inputs.connections.sources.setdefault(leaf.cluster, run_inputs.connections.sources[cluster])
