"""An environment's stacks: for people, for a CI matrix, and for the Pulumi Kubernetes Operator."""

import hashlib
import re

from fleettree.documents.environment import Environment, shard_stack
from fleettree.formats.json_text import Json
from fleettree.reports.outline import Node
from fleettree.reports.writing import counted
from fleettree.stack.options import SKIP_UNREACHABLE

_SETTINGS_FROM_SECRET = ("PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE")
# With these the operator repairs drift, and one cluster's failure holds up no other.
_UNATTENDED: Json = {
    "refresh": True,
    "continueResyncOnCommitMatch": True,
    "resyncFrequencySeconds": 300,
    "retryMaxBackoffDurationSeconds": 900,  # else a day
    "updateTemplate": {"spec": {"continueOnError": True}},
}


def stacks_of(environment: Environment, name: str) -> list[Json]:
    """The environment's own stack first: its providers must be there before any shard's clusters."""
    count = environment.fleet.spec.shards
    clusters: dict[str, list[str]] = {"": []} | {str(shard): [] for shard in range(count) if count > 1}
    for cluster in environment.clusters:
        clusters[environment.shard_of(cluster)].append(cluster)
    return [
        {"stack": shard_stack(name, shard), "shard": int(shard) if shard else None, "clusters": members}
        for shard, members in clusters.items()
    ]


def stacks_outline(stacks: list[Json]) -> Node:
    def node(stack: Json) -> Node:
        holds = counted(len(stack["clusters"]), "cluster")
        note = f"providers, and {holds}" if stack["shard"] is None else holds
        return Node("Stack", stack["stack"], note, [Node("Cluster", name) for name in stack["clusters"]])

    return Node("Fleet", stacks[0]["stack"], "", [node(each) for each in stacks])


def operator_stacks(stacks: list[Json], project: str, source: Json) -> list[Json]:
    """`source` has the fields that say where the program is. A deleted Stack destroys nothing."""
    base = _resource_name(project, stacks[0]["stack"])
    settings = {
        key: {"type": "Secret", "secret": {"name": base, "key": key}} for key in _SETTINGS_FROM_SECRET
    }
    # continueOnError does not cover the refresh, which a cluster that is down would end.
    settings[SKIP_UNREACHABLE] = {"type": "Literal", "literal": {"value": "1"}}
    own = {"serviceAccountName": base, "envRefs": settings, "destroyOnFinalize": False}
    common = source | own | _UNATTENDED
    return [
        {
            "apiVersion": "pulumi.com/v1",
            "kind": "Stack",
            "metadata": {"name": _resource_name(project, each["stack"])},
            "spec": {"stack": each["stack"]}
            | common
            | ({} if each["shard"] is None else {"prerequisites": [{"name": base}]}),
        }
        for each in stacks
    ]


def _resource_name(project: str, stack: str) -> str:
    """Short, since the operator derives the names of Pods and labels from it."""
    readable = re.sub(r"[^a-z0-9]+", "-", f"{project}-{stack}".lower())[-33:].strip("-")
    return f"{readable}-{hashlib.sha256(f'{project}/{stack}'.encode()).hexdigest()[:6]}"
