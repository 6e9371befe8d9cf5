"""What the API servers hold at one moment, and what was written to them on the way there."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fleettree.formats.json_text import Json
from fleettree.sandbox import Client, Sandbox
from fleettree.sandbox.control_plane import ADMIN

_KINDS = {
    "v1": ("Namespace", "ConfigMap", "Secret", "Service", "ServiceAccount"),
    "apps/v1": ("Deployment",),
    "rbac.authorization.k8s.io/v1": ("ClusterRole", "ClusterRoleBinding"),
    "apiextensions.k8s.io/v1": ("CustomResourceDefinition",),
    "helm.toolkit.fluxcd.io/v2": ("HelmRelease",),
    "cluster.x-k8s.io/v1beta2": ("Cluster",),
}
_READS = ("get", "list", "watch")


class Key(NamedTuple):
    cluster: str
    kind: str
    name: str  # with its namespace in front, if it has one

    def __str__(self) -> str:
        return f"{self.kind} {self.name} on {self.cluster}"


@dataclass(frozen=True)
class Moment:
    metadata: dict[Key, Json]
    writes: list[str]  # the names of the objects that the run before it wrote to
    output: str  # of that run, on one line

    def uid(self, key: Key) -> str | None:
        return self.metadata.get(key, {}).get("uid")

    def version(self, key: Key) -> str | None:
        return self.metadata.get(key, {}).get("resourceVersion")

    def keys_on(self, cluster: str) -> set[Key]:
        return {key for key in self.metadata if key.cluster == cluster}

    def still_has(self, earlier: "Moment", *keys: Key) -> bool:
        return all(
            earlier.uid(key) and self.uid(key) == earlier.uid(key) and not self.is_deleting(key)
            for key in keys
        )

    def has_lost(self, earlier: "Moment", *keys: Key) -> bool:
        return all(earlier.uid(key) and not self.uid(key) for key in keys)

    def is_deleting(self, key: Key) -> bool:
        return "deletionTimestamp" in self.metadata.get(key, {})

    def short(self, key: Key) -> str:
        return (self.uid(key) or "absent")[:8]


class Observer:
    def __init__(self, sandbox: Sandbox) -> None:
        self._clients = {name: Client(sandbox, name) for name in sandbox.names()}
        self._read_up_to = dict.fromkeys(map(sandbox.audit_log, sandbox.names()), 0)

    def look(self, output: str = "") -> Moment:
        return Moment(dict(self._objects()), list(self._new_writes()), " ".join(output.split()))

    def _objects(self) -> Iterator[tuple[Key, Json]]:
        kinds = [(version, kind) for version, names in _KINDS.items() for kind in names]
        for cluster, client in self._clients.items():
            for live in (each for kind in kinds for each in client.list(*kind)):
                if not _made_by_kubernetes(live):
                    metadata = live["metadata"]
                    name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
                    yield Key(cluster, live["kind"], name), metadata

    def _new_writes(self) -> Iterator[str]:
        for log, start in self._read_up_to.items():
            lines = log.read_bytes().split(b"\n")[:-1]  # the last may be half written
            self._read_up_to[log] = len(lines)
            for event in map(json.loads, lines[start:]):
                if event["user"]["username"] == ADMIN and event["verb"] not in _READS:
                    yield event.get("objectRef", {}).get("name", "")


def _made_by_kubernetes(live: Json) -> bool:
    """These appear in their own time, whatever the fleet does."""
    metadata = live["metadata"]
    return metadata.get("namespace") == "kube-system" or (live["kind"], metadata["name"]) in (
        ("ServiceAccount", "default"),
        ("ConfigMap", "kube-root-ca.crt"),
    )
