"""Cluster documents for the clusters that Argo CD on the management cluster knows."""

import base64
from collections import Counter
from pathlib import Path

from fleettree.documents.environment import Environment
from fleettree.errors import FleetError, Problem, some
from fleettree.formats.json_text import Json
from fleettree.importers.argo.clusters import NAME, OWN_SERVER, PROJECT, SECRET_TYPE, SERVER, SKIP
from fleettree.kube.api import terminating
from fleettree.kube.connections import Connections
from fleettree.kube.kubeconfig import servers_in
from fleettree.kube.sources import kubeconfig_sources
from fleettree.objects.kinds import SECRET, Ref, annotations_of, labels_of
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.ownership.marks import is_mark
from fleettree.runner.inventory import cluster_document

# The first repeats the Secret's credentials. The others would tie a Cluster to the tool that wrote it.
_NOT_COPIED = ("kubectl.kubernetes.io/", "argocd.argoproj.io/tracking-id", "meta.helm.sh/", SECRET_TYPE, SKIP)


def from_argocd(environment: Environment, selector: str, kubeconfig: str | None) -> list[Json]:
    """Credentials are never copied: each cluster gets the kubeconfig context that has its address."""
    management = environment.fleet.spec.management
    if management is None:
        raise FleetError("the Fleet has no `management`. Name the cluster that Argo CD runs in there")
    api = Connections(environment.root, kubeconfig_sources(environment)).connect(MANAGEMENT)
    labels = ",".join(filter(None, (f"{SECRET_TYPE}=cluster", selector)))
    secrets = [each for each in api.list_kind(SECRET, selector=labels, whole=True) if not terminating(each)]
    connections = _connections(environment.root, kubeconfig or management.kubeconfig)
    connections[OWN_SERVER] = management.model_dump(exclude_none=True)
    documents = [_document(each, connections) for each in secrets]
    names = Counter(each["metadata"]["name"] for each in documents)
    if twice := [name for name, count in names.items() if count > 1]:
        raise FleetError(f"{some(twice)} names several of Argo CD's clusters. Narrow it with -l")
    return documents


def unreachable(documents: list[Json]) -> list[Problem]:
    return [
        Problem(
            f"{each['metadata']['name']} has no connection, since not exactly one context has its address. "
            "Name a file that has one with --from-kubeconfig"
        )
        for each in documents
        if "connection" not in each["spec"]
    ]


def _connections(root: Path, file: str | None) -> dict[str, Json]:
    """By address. Of two contexts with one address, neither is known to be the right one."""
    addresses = {context: server.rstrip("/") for context, server in servers_in(root, file).items()}
    counts, own = Counter(addresses.values()), {"kubeconfig": file} if file else {}
    return {server: own | {"context": name} for name, server in addresses.items() if counts[server] == 1}


def _document(secret: Json, connections: dict[str, Json]) -> Json:
    if _field(secret, "namespaces"):
        raise FleetError(
            f"{Ref.of(secret)} limits Argo CD to some namespaces, and a Cluster has no such limit. "
            "Leave it out with -l, or write its Cluster yourself"
        )
    server = _field(secret, "server").rstrip("/")
    connection = connections.get(server)
    name = _field(secret, "name") or Ref.of(secret).name
    own = {NAME: name, SERVER: server, PROJECT: _field(secret, "project")}
    annotations = _copied(annotations_of(secret)) | {key: value for key, value in own.items() if value}
    document = cluster_document(
        name, connection or {}, labels=_copied(labels_of(secret)), annotations=annotations
    )
    paused = annotations_of(secret).get(SKIP, "").lower() == "true"
    spec = {"connection": connection, "paused": paused}
    return document | {"spec": {field: value for field, value in spec.items() if value}}


def _field(secret: Json, key: str) -> str:
    return base64.b64decode((secret.get("data") or {}).get(key, "")).decode(errors="replace").strip()


def _copied(marks: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in marks.items() if not (key.startswith(_NOT_COPIED) or is_mark(key))}
