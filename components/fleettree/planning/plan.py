"""What an environment wants, and where: the planner's immutable result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Adopt, Cluster
from fleettree.errors import Location, Problem
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import SECRET
from fleettree.objects.masking import MASK, mask_secret
from fleettree.objects.redaction import scalars
from fleettree.objects.stages import Stage
from fleettree.ownership.leaves import LeafId, LeafTarget, Owner
from fleettree.ownership.marks import KeepWhen
from fleettree.planning.texts import Texts

_DOCUMENT_OF_ROLE = {
    "profile": "Profile",
    "definition": "Cluster",
    "provider": "Provider",
    "shared": "family",
}

Role = Literal["profile", "definition", "provider", "shared"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Leaf:
    id: LeafId
    body: Json  # the manifest, or the release; shared between leaves, so never changed
    stage: Stage
    origin: Location | None = None
    masked: Json | None = None  # the body with placeholders, where secrets went into it
    implicit: bool = False  # a namespace that nobody declares, created if it is missing
    needs: tuple[LeafId, ...] = ()
    ignore: tuple[str, ...] = ()
    keep_when: frozenset[KeepWhen] = frozenset()

    @property
    def secret(self) -> bool:
        return self.masked is not None or self.id.ref.group_kind == SECRET

    @property
    def shown(self) -> Json:
        """The body as it may be printed."""
        body = self.masked or self.body
        if "credentials" in body and self.id.is_release:
            return body | {"credentials": MASK}
        return body if self.id.is_release else mask_secret(body)


@dataclass(frozen=True, kw_only=True)
class Check:
    """A health check, rendered for one owner."""

    target: LeafTarget
    condition: Json


@dataclass(frozen=True, kw_only=True)
class Part:
    """One component's leaves: a profile on a cluster, a cluster's definition, a provider or a family."""

    owner: Owner
    role: Role
    name: str
    leaves: tuple[Leaf, ...]
    after: tuple[str, ...] = ()  # the profiles of this cluster, or the providers, that must be ready first
    adopt: Adopt = "never"
    wait: bool = True
    timeout: str = "5m"
    checks: tuple[Check, ...] = ()
    awaits_cluster: bool = False  # rendered with placeholders for a Cluster object that does not exist yet

    @property
    def title(self) -> str:
        return f"{_DOCUMENT_OF_ROLE[self.role]} {self.name}"


@dataclass(frozen=True, kw_only=True)
class Overridden:
    """An object that a profile wants but another supplies, by a lower tier or by wanting the same."""

    leaf: LeafId
    loser: str
    winner: str


@dataclass(frozen=True, kw_only=True)
class ClusterPlan:
    document: Cluster
    definition: Part | None = None
    profiles: tuple[Part, ...] = ()  # each after those that it depends on
    overridden: tuple[Overridden, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.definition, *self.profiles) if self.definition else self.profiles


@dataclass(frozen=True, kw_only=True)
class Plan:
    environment: Environment
    clusters: Mapping[str, ClusterPlan]  # a paused cluster has no parts
    providers: Mapping[str, Part]  # each after those that it depends on
    families: Mapping[str, Part]  # only those that share something
    waves: Mapping[str, tuple[tuple[str, ...], ...]]  # for each profile with a rollout, its clusters
    warnings: tuple[Problem, ...] = ()
    unpinned: tuple[str, ...] = ()  # the Git refs, downloads and inner charts that the lock does not hold
    revealed: bool = False  # bodies hold the values of secret() and SOPS files, not placeholders
    texts: Texts = field(default_factory=Texts, compare=False, repr=False)

    def parts(self) -> Iterator[Part]:
        yield from self.families.values()
        yield from self.providers.values()
        for cluster in self.clusters.values():
            yield from cluster.parts

    def secret_values(self) -> set[str]:
        """The values that are in a body, and not in the body as it is shown."""
        found: set[str] = set()
        for _, leaf in self.leaves():
            if leaf.secret or "credentials" in leaf.body:
                found |= set(scalars(leaf.body)).difference(scalars(leaf.shown))
        return found

    def leaves(self) -> Iterator[tuple[Part, Leaf]]:
        return ((part, leaf) for part in self.parts() for leaf in part.leaves)
