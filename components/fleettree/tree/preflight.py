"""Asks each cluster who it is, before anything is registered."""

from collections.abc import Iterable
from contextlib import suppress

from fleettree.changes.adoptions import possible_adoptions, with_adoptions
from fleettree.changes.change_set import ChangeSet
from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster
from fleettree.errors import FleetError, Problem, Problems, Refused
from fleettree.formats.json_text import Json
from fleettree.kube.connections import Connections
from fleettree.kube.errors import BadKubeconfig, NoKubeconfigYet, WrongCluster
from fleettree.live.adoption import foresee_losses
from fleettree.live.records import records_of
from fleettree.objects.kinds import CLUSTER_API_CLUSTER, Ref, labels_of, with_metadata
from fleettree.ownership.leaves import MANAGEMENT, LeafId
from fleettree.ownership.marks import FLEET_LABEL, claim_key
from fleettree.stack.state import State


def identify(
    environment: Environment, connections: Connections, names: Iterable[str], problems: Problems
) -> list[Problem]:
    """Pins the clusters that answer. One that does not is a warning: it must not hold up the others."""
    warnings = []
    for cluster_name, outcome in connections.each(
        (name for name in names if name in connections.sources), connections.connect
    ).items():
        cluster = environment.clusters.get(cluster_name)
        where = (
            cluster.where("spec", "connection") if cluster else environment.fleet.where("spec", "management")
        )
        if isinstance(outcome, BadKubeconfig | WrongCluster):
            problems.add(str(outcome), where, cluster_name if cluster else None)
        elif isinstance(outcome, FleetError) and not (
            isinstance(outcome, NoKubeconfigYet) and _defined(cluster)
        ):
            warnings.append(Problem(str(outcome), where))
    _refuse_twins(environment, connections, problems)
    return warnings


def _refuse_twins(environment: Environment, connections: Connections, problems: Problems) -> None:
    first: dict[str, str] = {}
    for name, cluster in environment.clusters.items():
        if (uid := connections.cluster_uids.get(name)) and first.setdefault(uid, name) != name:
            problems.add(
                f"Clusters {first[uid]} and {name} reach the same cluster (kube-system UID {uid}). "
                "Correct the connection of one",
                cluster.where("spec", "connection"),
            )


def add_adoptions(changes: ChangeSet, connections: Connections) -> ChangeSet:
    """Where a cluster cannot say what an adoption drops, the plugin refuses to drop anything."""
    leaves = {str(leaf.id): leaf for _, leaf in possible_adoptions(changes)}

    def ask(name: str) -> list[Json] | None:
        api = connections.connect(leaves[name].id.cluster)
        return foresee_losses(api, changes.plan.environment.root, leaves[name].body)

    answers = connections.each(leaves, ask).items()
    return with_adoptions(
        changes, {leaves[name].id: lost for name, lost in answers if isinstance(lost, list)}
    )


def _defined(cluster: Cluster | None) -> bool:
    return bool(cluster and (cluster.spec.manifests or cluster.spec.releases))


def live_cluster(connections: Connections, cluster: Cluster) -> Json | None:
    """Its Cluster API object; None while fleettree has yet to bring the cluster up."""
    if _defined(cluster) and cluster.name not in connections.cluster_uids:
        return None
    secret = cluster.spec.connection.secret_ref if cluster.spec.connection else None
    names = [
        cluster.name,
        *cluster.spec.previous_names,
        *([secret.name.removesuffix("-kubeconfig")] if secret else []),
    ]
    management = connections.connect(MANAGEMENT)
    for name in dict.fromkeys(names):
        if live := management.get(Ref(*CLUSTER_API_CLUSTER, cluster.metadata.namespace, name)):
            return with_metadata(live, managedFields=None)
    raise FleetError(
        f"cluster.live: the management cluster has no Cluster {cluster.metadata.namespace}/{cluster.name}"
    )


def refuse_renamed_stack(state: State, fleet: str, connections: Connections) -> None:
    """A stack's name is in its marks, so after `pulumi stack rename` they look like another fleet's."""
    claimed = [each for each in state.leaves if "claim" in each.outputs and not each.outputs.get("borrowed")]
    if any(each.outputs["claim"] == claim_key(fleet, each.leaf) for each in claimed):
        return
    # So do the claims of a cluster whose rename has failed. Only the marks can tell which it is.
    earlier = next(filter(None, (_fleet_on(each.leaf, connections) for each in claimed)), fleet)
    if earlier != fleet:
        raise Refused(
            f"this stack's objects are marked as the fleet {earlier}, but it is now called {fleet}. Give the "
            "stack its old name back with `pulumi stack rename`. Or, to keep the new one, run "
            "`fleettree destroy --detach`, and then `up` with `adopt: own`: that deletes nothing."
        )


def _fleet_on(leaf: LeafId, connections: Connections) -> str | None:
    with suppress(FleetError):
        api = connections.connect(leaf.cluster)
        found = (
            [each.secret for each in records_of(api, leaf.ref)] if leaf.is_release else [api.get(leaf.ref)]
        )
        return labels_of(found[-1]).get(FLEET_LABEL) if found and found[-1] else None
    return None
