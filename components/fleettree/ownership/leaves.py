"""The name of a leaf: one owner's claim on one object. It is part of URNs and marks, so it is stored."""

from dataclasses import dataclass
from typing import Literal, Self, cast
from urllib.parse import quote, unquote

from fleettree.objects.kinds import RELEASE, Ref

# A release is the owner of its chart's CRDs and Namespaces, whoever claims the release.
OwnerKind = Literal["cluster", "provider", "family", "release"]
# What defines a cluster has a target of its own, so that no two URNs ever stand for one claim.
LeafTarget = Literal["cluster", "management", "definition"]

MANAGEMENT = "(management)"  # as a cluster; no cluster can have this name


@dataclass(frozen=True, slots=True, order=True)
class Owner:
    kind: OwnerKind
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, name = text.rpartition(":")
        return cls(cast(OwnerKind, kind or "cluster"), name)

    @property
    def cluster(self) -> str | None:
        return self.name if self.kind == "cluster" else None

    def __str__(self) -> str:
        return self.cluster or f"{self.kind}:{self.name}"


@dataclass(frozen=True, slots=True, order=True)
class LeafId:
    owner: Owner
    target: LeafTarget
    ref: Ref

    @classmethod
    def parse(cls, text: str) -> Self:
        owner, target, group, kind, namespace, name = map(unquote, text.split("/"))
        return cls(Owner.parse(owner), cast(LeafTarget, target), Ref(group, kind, namespace, name))

    @property
    def cluster(self) -> str:
        """The cluster on which the object lives."""
        return self.owner.name if self.target == "cluster" else MANAGEMENT

    @property
    def is_release(self) -> bool:
        return self.ref.group_kind == RELEASE

    def __str__(self) -> str:
        ref = self.ref
        return "/".join(
            (str(self.owner), self.target, *map(escape, (ref.group, ref.kind, ref.namespace, ref.name)))
        )


def escape(text: str) -> str:
    """Makes text safe in a URN, where `::` separates fields, without making two names one."""
    return quote(text, safe="")


def describe_cluster(cluster: str) -> str:
    return "the management cluster" if cluster == MANAGEMENT else cluster
