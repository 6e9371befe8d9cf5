"""A fingerprint of all that decides what `up` does, so that it can hold itself to a reviewed plan."""

import hashlib

from fleettree.documents.specs import Cluster, Fleet
from fleettree.formats.json_text import Json, to_json
from fleettree.planning.plan import Leaf, Part, Plan

_CLUSTER_SETTINGS = {"connection", "providers", "previous_names", "paused", "protect"}
_ONLY_FOR_PLANNING = {"include", "vars", "sources", "plugins"}


def fleet_settings(fleet: Fleet) -> Json:
    # Left out at its default, so that the digest of a fleet that does not set it stays what it was.
    unset = {"granularity"} if fleet.spec.granularity == "object" else set()
    return fleet.spec.model_dump(exclude=_ONLY_FOR_PLANNING | unset, exclude_none=True)


def cluster_settings(cluster: Cluster) -> Json:
    settings = cluster.spec.model_dump(include=_CLUSTER_SETTINGS, exclude_none=True)
    return settings | {"namespace": cluster.metadata.namespace}


def part_settings(part: Part) -> Json:
    return {
        "dependsOn": list(part.after),
        "adopt": part.adopt,
        "wait": part.wait,
        "timeout": part.timeout,
        "healthChecks": [check.condition | {"target": check.target} for check in part.checks],
    }


def plan_digest(plan: Plan) -> str:
    """Compare only digests of offline plans: a plan with credentials must leave more out, and knows more."""
    environment, bodies = plan.environment, dict[int, str]()

    def line(leaf: Leaf) -> str:
        body = (leaf.masked or leaf.body) if plan.revealed else leaf.body
        if id(body) not in bodies:
            bodies[id(body)] = hashlib.sha256(to_json(body).encode()).hexdigest()
        has_rules = leaf.implicit or leaf.needs or leaf.ignore or leaf.keep_when
        return f"{leaf.id} {int(leaf.stage)} {bodies[id(body)]} {_rules(leaf) if has_rules else ''}\n"

    clusters = {name: cluster_settings(each) for name, each in environment.clusters.items()}
    sparing = {
        name: [each.spec.stop_matching_behavior, each.spec.on_retirement]
        for name, each in environment.profiles.items()
    }
    settings = [fleet_settings(environment.fleet), clusters, sparing, dict(plan.waves)]
    digest = hashlib.sha256(to_json(settings).encode())
    for part in plan.parts():
        head = to_json([str(part.owner), part.role, part.name, part_settings(part)])
        digest.update(f"{head}\n{''.join(map(line, part.leaves))}".encode())
    return f"sha256:{digest.hexdigest()}"


def _rules(leaf: Leaf) -> str:
    return to_json([leaf.implicit, sorted(map(str, leaf.needs)), leaf.ignore, sorted(leaf.keep_when)])
