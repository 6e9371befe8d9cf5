"""Checks that the clusters are distinct, and that there is a way to reach each place that is used."""

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster
from fleettree.errors import Problems
from fleettree.planning.plan import Plan


def check_inventory(environment: Environment, problems: Problems) -> None:
    names = {name: name for name in environment.clusters}
    reached: dict[str, str] = {}
    for name, cluster in environment.clusters.items():
        for index, old in enumerate(cluster.spec.previous_names):
            if (holder := names.setdefault(old, name)) != name or old == name:
                message = f"{old} cannot be a previous name of {name}: {holder} has it"
                problems.add(message, cluster.where("spec", "previousNames", index))
        if (way := way_to(cluster)) and (first := reached.setdefault(way, name)) != name:
            message = f"Clusters {first} and {name} have the same connection, so they are one cluster"
            problems.add(message, cluster.where("spec", "connection"))
        for index, provider in enumerate(cluster.spec.providers):
            if provider not in environment.providers:
                problems.add(
                    f"there is no Provider {provider}. A provider cannot be removed while a cluster names it",
                    cluster.where("spec", "providers", index),
                    name,
                )


def way_to(cluster: Cluster) -> str | None:
    connection = cluster.spec.connection
    if connection is None:
        return None
    secret = connection.secret_ref
    return connection.model_dump_json() + ((secret.namespace or cluster.metadata.namespace) if secret else "")


def check_reachable(plan: Plan, problems: Problems) -> None:
    fleet = plan.environment.fleet
    for part in plan.parts():
        targets = {leaf.id.target for leaf in part.leaves} | {check.target for check in part.checks}
        if "cluster" in targets:
            cluster = plan.environment.clusters[part.owner.name]
            if cluster.spec.connection is None:
                problems.add(
                    f"{part.title} targets a Cluster that has no connection", cluster.where(), cluster.name
                )
            elif cluster.spec.connection.secret_ref:
                targets.add("management")
        if targets - {"cluster"} and fleet.spec.management is None:
            problems.add(
                f"{part.title} needs the management cluster, but the Fleet has no `management`", fleet.where()
            )
