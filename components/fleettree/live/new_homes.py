"""Which other environment has taken each cluster that some states have, and the documents have not."""

from collections.abc import Iterable, Sequence

from fleettree.changes.change_set import NewHome
from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster
from fleettree.errors import FleetError
from fleettree.kube.connections import Connections
from fleettree.kube.sources import kubeconfig_sources
from fleettree.ownership.leaves import MANAGEMENT, Owner
from fleettree.stack.neighbours import find_new_homes
from fleettree.stack.state import State


def new_homes_of_undeclared(environment: Environment, states: Sequence[State]) -> dict[str, NewHome]:
    """For callers that have no ChangeSet of an `up` to say which clusters it retires."""
    today = ClusterNames.of(environment).today
    owners = {owner for state in states for owner in state.owners}
    undeclared = [owner for owner in owners if today(owner.name) not in environment.clusters]
    return new_homes_of(undeclared, environment, states)


def new_homes_of(
    retired: Iterable[Owner], environment: Environment, states: Sequence[State]
) -> dict[str, NewHome]:
    """A namesake with another connection is asked who it is."""
    clusters = [owner.name for owner in retired if owner.cluster]
    if not clusters:
        return {}
    sources = {name: source for state in states for name, source in state.sources.items()}
    uids = {name: uid for state in states for name, uid in state.cluster_uids.items()}

    def recognise(other: Environment, cluster: Cluster, name: str) -> bool:
        connections = Connections(other.root, kubeconfig_sources(other))
        try:
            return name in uids and connections.connect(cluster.name).uid == uids[name]
        except FleetError:
            return False  # this run may have no credentials for another environment's clusters

    departed = {name: sources.get(name) for name in clusters}
    return find_new_homes(environment, departed, sources.get(MANAGEMENT), recognise)
