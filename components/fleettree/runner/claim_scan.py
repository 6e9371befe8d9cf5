"""The claims that a stack's clusters carry, whatever its state says."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from fleettree.errors import FleetError
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.live.search import Marked, Search, search
from fleettree.ownership.leaves import MANAGEMENT, LeafId
from fleettree.stack.nodes import recordless_leaf
from fleettree.tree.preparing import RunInputs


@dataclass(frozen=True)
class ClaimScan:
    found: dict[LeafId, Marked]
    searched: set[str]  # clusters
    unreachable: dict[str, str]  # by cluster, why
    unseen: list[str]  # why a part of a cluster could not be searched


def scan_claims(
    run_inputs: RunInputs, fleet: str, expected: Iterable[LeafId] = (), only: str | None = None
) -> ClaimScan:
    """`expected` leaves tell a user with rights in a few namespaces where to look."""
    connections, environment = run_inputs.connections, run_inputs.environment
    for cluster, source in run_inputs.state.sources.items():
        connections.sources.setdefault(cluster, source)
    own = {name for name in environment.clusters if environment.shard_of(name) == run_inputs.shard}
    previous = {old for each in environment.clusters.values() for old in each.spec.previous_names}
    names = {MANAGEMENT, *([only] if only else own | (run_inputs.state.sources.keys() - previous))}
    namespaces = {
        leaf.ref.namespace or "default"
        for leaf in (*expected, *(each.leaf for each in run_inputs.state.leaves))
    }
    outcomes = connections.each(
        sorted(names & connections.sources.keys() - run_inputs.options.gone),
        lambda cluster: search(connections.connect(cluster), fleet, namespaces),
    )
    searches = {cluster: outcome for cluster, outcome in outcomes.items() if isinstance(outcome, Search)}
    found: dict[LeafId, Marked] = {}
    for cluster, each in searches.items():
        releases = {
            marked.claim.leaf.ref for marked in each.found if marked.claim.leaf.owner.kind != "release"
        }
        for marked in each.found:
            claim = marked.claim
            if claim.leaf.owner.kind != "release":
                if claim.shard == run_inputs.shard or claim.leaf.owner.cluster in own:
                    found[claim.leaf] = marked
                    _learn_former_name(run_inputs, cluster, claim.leaf)
            elif claim.leaf.ref not in releases and (cluster != MANAGEMENT or not run_inputs.shard):
                # A chart's CRDs were applied, and the run ended before Helm wrote a record.
                leaf = recordless_leaf(cluster, claim.leaf.ref)
                found.setdefault(
                    leaf, replace(marked, claim=replace(claim, leaf=leaf, shard=run_inputs.shard))
                )
    return ClaimScan(
        found=found,
        searched={
            cluster for cluster, outcome in outcomes.items() if isinstance(outcome, Search | NoKubeconfigYet)
        },
        unreachable={
            cluster: str(outcome)
            for cluster, outcome in outcomes.items()
            if isinstance(outcome, FleetError) and not isinstance(outcome, NoKubeconfigYet)
        },
        unseen=[reason for each in searches.values() for reason in each.unseen],
    )


def _learn_former_name(run_inputs: RunInputs, cluster: str, leaf: LeafId) -> None:
    """A claim found under a name that no document has is reached the way that it was found."""
    run_inputs.connections.sources.setdefault(leaf.cluster, run_inputs.connections.sources[cluster])
