"""Cluster documents for the clusters that a management cluster or a kubeconfig knows."""

import hashlib
import re
from collections import Counter
from pathlib import Path

from fleettree.documents.environment import Environment
from fleettree.documents.specs import API_VERSION, Connection
from fleettree.errors import FleetError, Refused, some
from fleettree.formats.fields import LABEL_VALUE
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.paths import shown
from fleettree.kube.api import terminating
from fleettree.kube.connections import Connections
from fleettree.kube.kubeconfig import contexts_in
from fleettree.kube.sources import kubeconfig_sources
from fleettree.objects.kinds import CLUSTER_API_CLUSTER, Ref, labels_of
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.ownership.marks import is_mark
from fleettree.runner.project import Project

_HEADER = (
    "# Written by `fleettree discover`, which replaces this file. Clusters to edit by hand go in another.\n"
)


def from_management(project: Project, selector: str) -> list[Json]:
    api = Connections(project.root, kubeconfig_sources(project.load())).connect(MANAGEMENT)
    listed = [each for each in api.list_kind(CLUSTER_API_CLUSTER, selector=selector) if not terminating(each)]
    if twice := [name for name, count in Counter(Ref.of(each).name for each in listed).items() if count > 1]:
        raise FleetError(
            f"{some(twice)} names a Cluster in several namespaces, and a fleet's names are unique. "
            "Narrow it with -l"
        )
    return [
        cluster_document(
            Ref.of(each).name,
            {"secretRef": {"name": f"{Ref.of(each).name}-kubeconfig"}},
            namespace=Ref.of(each).namespace,
            labels={key: value for key, value in labels_of(each).items() if not is_mark(key)},
        )
        for each in listed
    ]


def as_in_documents(project: Project, file: str) -> str:
    """Documents' paths are relative to the project, and a flag's to where the user stands."""
    return file if file.startswith(("/", "~")) else shown(project.root, Path(file).absolute())


def from_kubeconfig(project: Project, file: str) -> list[Json]:
    path = as_in_documents(project, file)
    management = project.load().fleet.spec.management
    return [
        cluster_document(context, {"kubeconfig": path, "context": context})
        for context in contexts_in(project.root, path)
        if Connection(kubeconfig=path, context=context) != management
    ]


def cluster_document(name: str, connection: Json, **metadata: object) -> Json:
    if not LABEL_VALUE.fullmatch(name):
        readable = re.sub(r"[^A-Za-z0-9]+", "-", name.rpartition("/")[2])[:54].strip("-") or "cluster"
        name = f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    given = {field: value for field, value in metadata.items() if value}
    return {
        "apiVersion": API_VERSION,
        "kind": "Cluster",
        "metadata": {"name": name} | given,
        "spec": {"connection": connection},
    }


def inventory_text(environment: Environment, found: list[Json], output: Path | None) -> str:
    """Leaves out the clusters that other files declare."""
    if not found:
        raise FleetError(
            "no cluster was found, so nothing was written: an empty inventory would retire them all"
        )
    if output and output.exists() and not output.read_text("utf-8-sig").startswith(_HEADER):
        raise Refused(f"{output} was not written by `fleettree discover`, so it is not replaced")
    own = shown(environment.root, output.absolute()) if output else None
    declared = {
        name
        for cluster in environment.clusters.values()
        if (where := cluster.where()) and where.file != own
        for name in (cluster.name, *cluster.spec.previous_names)
    }
    new = sorted(
        (each for each in found if each["metadata"]["name"] not in declared),
        key=lambda each: each["metadata"]["name"],
    )
    return _HEADER + "---\n".join(map(to_yaml, new))
