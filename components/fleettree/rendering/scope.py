"""What one owner's templates can see, and a record of the hidden things that they used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fleettree.documents.contents import ForClusters
from fleettree.documents.specs import Cluster, Document, Fleet
from fleettree.errors import FleetError, Location, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import merge_values
from fleettree.templating.jinja import templates as jinja
from fleettree.templating.jinja.values import Identity
from fleettree.templating.unknown import Unknown
from fleettree.templating.watchdog import unwatched


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What only a run with credentials knows. Offline there are none, and placeholders stand in."""

    secret: Callable[[str], str | None] | None = None
    live_cluster: Callable[[Cluster], Json | None] | None = None
    changed_secrets: frozenset[str] = frozenset()  # offline, these keys get another placeholder


@dataclass(kw_only=True)
class Scope:
    fleet: Fleet
    document: Document  # the Profile, Provider or Cluster being rendered
    cluster: Cluster | None
    facts: Facts
    declared_cluster: Json | None = None  # the Cluster API object as the cluster's own manifests have it
    reveal: bool = False
    used_secrets: bool = False
    used_unknown: bool = False
    clear_secrets_read: int = 0  # counts reads of secrets that the documents themselves hold

    @cached_property
    def vars(self) -> Json:
        merged: Json = {}
        for document in (self.fleet, self.document, self.cluster):
            merged = merge_values(merged, document.spec.vars if document else {})  # type: ignore[attr-defined]
        return merged

    @cached_property
    def context(self) -> dict[str, Any]:
        context = {
            "fleet": _identity(self.fleet),
            type(self.document).__name__.lower(): _identity(self.document),
            "vars": self.vars,
            "secret": self.secret,
        }
        if self.cluster:
            context["cluster"] = _WithLive(_identity(self.cluster), self.live_cluster)
        return context

    def render(self, value: Any, origin: Location | None) -> Any:
        return jinja.render_value(value, self.context, origin or Location(self.document.name))

    def render_public(self, value: Any, origin: Location | None, what: str) -> Any:
        """For what goes into command lines, messages or the unencrypted state."""
        earlier, self.used_secrets = self.used_secrets, False
        rendered = self.render(value, origin)
        if self.used_secrets:
            raise bad_input(f"{what} cannot use secret(): it is public", origin)
        self.used_secrets = earlier
        return rendered

    def wants(self, entry: ForClusters) -> bool:
        cluster = self.cluster
        return entry.for_all or (cluster is not None and entry.picks(cluster.name, cluster.metadata.labels))

    def secret(self, key: str) -> str:
        self.used_secrets = True
        if not self.facts.secret:
            return f"(secret:{key}:new)" if key in self.facts.changed_secrets else f"(secret:{key})"
        with unwatched():
            value = self.facts.secret(key)
        if value is None:
            raise FleetError(
                f"the stack has no secret {key!r}. Set it with: pulumi config set --secret {key}"
            )
        return value if self.reveal else f"(secret:{key})"

    def live_cluster(self) -> Json | Unknown:
        if self.cluster is None or self.document is self.cluster:
            raise FleetError("cluster.live is for add-ons: what defines a cluster comes before it exists")
        with unwatched():
            if self.facts.live_cluster and (live := self.facts.live_cluster(self.cluster)):
                return live
        self.used_unknown = True
        return Unknown("cluster.live", self.declared_cluster)


def _identity(document: Document) -> Identity:
    metadata = document.metadata
    return Identity(
        name=metadata.name,
        namespace=metadata.namespace,
        labels=metadata.labels,
        annotations=metadata.annotations,
    )


class _WithLive(Identity):
    """Reads the live object only if a template asks for it."""

    def __init__(self, identity: Json, live: Callable[[], Json | Unknown]) -> None:
        super().__init__(identity)
        self._live = live

    def __missing__(self, key: str) -> Json | Unknown:
        if key != "live":
            raise KeyError(key)
        return self._live()
