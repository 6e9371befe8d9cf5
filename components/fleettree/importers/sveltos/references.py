"""Follows a profile's references. A name, namespace or path may differ from one cluster to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fleettree.documents.specs import Cluster
from fleettree.errors import BadInput
from fleettree.formats.json_text import Json
from fleettree.formats.wording import dotted
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import
from fleettree.templating.go import templates as go_templates

FLUX_SOURCES = ("GitRepository", "OCIRepository", "Bucket")
_OTHER_LANGUAGES = ("projectsveltos.io/lua", "projectsveltos.io/cue")


@dataclass(frozen=True)
class Address:
    namespace: str
    name: str
    path: str


@dataclass(frozen=True)
class References:
    job: Import
    clusters: Sequence[Cluster]  # those that the profile is rendered for
    namespace: str | None  # a namespaced profile finds everything there

    def entries(self, reference: Field, make: Callable[[Address], list[Json]], path: str = "") -> list[Json]:
        """What `make` gives for each address that the reference has, marked with that address's clusters."""
        given = reference["namespace"].text("")
        parts = (self.namespace or given, reference["name"].text(), path)
        if parts[0] and "{{" not in "".join(parts):
            return [reference.placed(entry) for entry in make(Address(*parts))]
        served = self._clusters_by_address(parts, reference)
        self.job.caveats.append(
            f"{reference.location}: {dotted(reference.path)} depends on the cluster, and was followed for "
            f"the {len(self.clusters)} that match now. Check it when another cluster joins"
        )
        return [
            reference.placed(entry | ({"clusterNames": names} if len(served) > 1 else {}))
            for source, names in served.items()
            for entry in make(source)
        ]

    def _clusters_by_address(self, parts: Sequence[str], reference: Field) -> dict[Address, list[str]]:
        served: dict[Address, list[str]] = {}
        for cluster in self.clusters:
            namespace, name, path = (_rendered(part, cluster, reference) for part in parts)
            address = Address(namespace or cluster.metadata.namespace, name, path)
            served.setdefault(address, []).append(cluster.name)
        return served

    def document(
        self, kind: str, at: Address, reference: Field, optional: bool, group: str = ""
    ) -> Foreign | None:
        if optional:
            return self.job.find(kind, at.namespace, at.name, group)
        return self.job.need(kind, at.namespace, at.name, reference, group)

    def folder(self, kind: str, at: Address, reference: Field) -> str:
        """The local copy of a Flux source."""
        self.job.find(kind, at.namespace, at.name)
        source = self.job.source(at.namespace, at.name)
        if source is None or "://" in source:
            raise reference.error(
                f"{kind} {at.namespace}/{at.name} is not fetched. Check it out, and name the folder in the "
                f"Fleet: sources: {{{at.namespace}/{at.name}: <folder>}}"
            )
        return f"{source.rstrip('/')}/{at.path.removeprefix('./').strip('/')}".rstrip("/")


def _rendered(text: str, cluster: Cluster, reference: Field) -> str:
    names = {"ClusterName": cluster.name, "ClusterNamespace": cluster.metadata.namespace}
    try:
        return go_templates.render(text, go_templates.cluster_context(cluster) | names)
    except BadInput as error:
        raise reference.error(f"{error} (cluster {cluster.name})") from None


def format_of(holder: Foreign | None) -> Json:
    """How the content of a ConfigMap, Secret or Flux source is to be read."""
    if holder is None:
        return {}
    for annotation in _OTHER_LANGUAGES:
        if annotation in holder.annotations:
            raise holder["metadata"]["annotations"][annotation].error(
                "not supported. Write it as a Go template (projectsveltos.io/template), or in Jinja"
            )
    is_template = "projectsveltos.io/template" in holder.annotations
    return {"format": "go" if is_template else "literal", "secret": holder.kind == "Secret"}
