"""Where a cluster's credentials are."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Self

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Connection
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import MANAGEMENT


@dataclass(frozen=True, kw_only=True)
class KubeconfigSource:
    context: str | None = None
    kubeconfig: str | None = None  # a file, as the document spells it
    secret: str | None = None  # namespace/name/key on the management cluster
    text: str | None = field(default=None, repr=False)  # a kubeconfig that a program hands over

    @classmethod
    def of(cls, connection: Connection, default_namespace: str = "default") -> Self:
        ref = connection.secret_ref
        secret = f"{ref.namespace or default_namespace}/{ref.name}/{ref.key}" if ref else None
        return cls(context=connection.context, kubeconfig=connection.kubeconfig, secret=secret)

    def stored(self) -> Json:
        """What state may hold: never the credentials themselves."""
        return {name: value for name, value in asdict(self).items() if value and name != "text"}


def kubeconfig_sources(environment: Environment) -> Mapping[str, KubeconfigSource]:
    """By cluster. A renamed cluster answers to its previous names too."""
    sources = {
        name: KubeconfigSource.of(cluster.spec.connection, cluster.metadata.namespace)
        for cluster in environment.clusters.values()
        if cluster.spec.connection
        for name in (*cluster.spec.previous_names, cluster.name)
    }
    management = environment.fleet.spec.management
    return sources | ({MANAGEMENT: KubeconfigSource.of(management)} if management else {})
