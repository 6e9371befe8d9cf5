"""The fleet's Clusters, as one Argo CD would know them from its cluster Secrets."""

from dataclasses import dataclass
from functools import cached_property

from fleettree.documents.specs import Cluster
from fleettree.formats.json_text import Json, to_json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.gitops.repositories import Repositories
from fleettree.importers.importing import Import

NAME = "fleettree.dev/argocd-name"
SERVER = "fleettree.dev/argocd-server"
PROJECT = "fleettree.dev/argocd-project"
SECRET_TYPE = "argocd.argoproj.io/secret-type"
SKIP = "argocd.argoproj.io/skip-reconcile"
OWN_NAME, OWN_SERVER = "in-cluster", "https://kubernetes.default.svc"

_UNKNOWN = ".address-unknown.invalid"


@dataclass(frozen=True)
class Known:
    cluster: Cluster
    name: str
    server: str
    labels: dict[str, str]  # empty for Argo CD's own cluster while that has no Secret


@dataclass(frozen=True)
class Hub:
    """The cluster whose Argo CD reads a document."""

    job: Import
    repositories: Repositories
    cluster: str | None  # None if no Cluster stands for it

    @cached_property
    def known(self) -> list[Known]:
        return [self._known(each) for each in self.job.clusters]

    def _known(self, cluster: Cluster) -> Known:
        labels, annotations = cluster.metadata.labels, cluster.metadata.annotations
        name, registered = annotations.get(NAME, cluster.name), {SECRET_TYPE: "cluster"} | labels
        if cluster.name != self.cluster:
            server = annotations.get(SERVER, OWN_SERVER)
            return Known(
                cluster,
                name,
                f"https://{cluster.name}{_UNKNOWN}" if server == OWN_SERVER else server,
                registered,
            )
        if annotations.keys() & {NAME, SERVER}:
            return Known(cluster, name, annotations.get(SERVER, OWN_SERVER), registered)
        # Selecting by the Secret's type is the usual way to leave Argo CD's own cluster out.
        return Known(cluster, name if labels else OWN_NAME, OWN_SERVER, labels)

    def destination(self, given: Field) -> str:
        name, server = given["name"].text(""), given["server"].text("").rstrip("/")
        if bool(name) == bool(server):
            raise given.error("give exactly one of name and server")
        annotation, wanted = (NAME, name) if name else (SERVER, server)
        found = [each.cluster.name for each in self.known if wanted in (each.name, each.server.rstrip("/"))]
        if not found and self.cluster and wanted in (OWN_NAME, OWN_SERVER):
            return self.cluster
        if len(found) != 1:
            raise given.error(
                f"exactly one Cluster must stand for {wanted}. Give it the annotation "
                f"{annotation}: {wanted}, or run `fleettree discover --from-argocd`"
            )
        return found[0]


def hub_of_documents(job: Import, with_roots: set[str]) -> str | None:
    """The Cluster that `in-cluster` means in the environment's own documents."""
    clusters, management = job.clusters, job.fleet.spec.management
    for fitting in (
        [each.name for each in clusters if each.metadata.annotations.get(SERVER) == OWN_SERVER],
        [each.name for each in clusters if each.metadata.annotations.get(NAME, each.name) == OWN_NAME],
        [each.name for each in clusters if management and each.spec.connection == management],
        list(with_roots),
    ):
        if len(fitting) == 1:
            return fitting[0]
    return None


def refuse_unknown_address(application: Foreign) -> None:
    """A generator's `server` can be made up only while it does no more than pick the cluster."""
    spec: Json = dict(application.value["spec"])
    spec["destination"] = spec["destination"] | {"server": None}
    if _UNKNOWN in to_json(spec) + application.name:
        raise application.error(f"this uses a cluster's address. Give each Cluster the annotation {SERVER}")
