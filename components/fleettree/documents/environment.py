"""All the documents of one environment."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fleettree.documents.specs import Cluster, Fleet, Profile, Provider
from fleettree.errors import Location, Problem

_SHARD_SEPARATOR = ".shard-"


@dataclass(frozen=True, kw_only=True)
class Environment:
    root: Path  # the folder of Pulumi.yaml
    fleet: Fleet
    clusters: Mapping[str, Cluster] = field(default_factory=dict)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    providers: Mapping[str, Provider] = field(default_factory=dict)
    warnings: tuple[Problem, ...] = ()
    empty_files: tuple[Location, ...] = ()  # as a failed export leaves them
    unread: tuple[Problem, ...] = ()  # why documents are missing here, if it was loaded in spite of errors

    def with_paused(self, names: Iterable[str], paused: bool) -> "Environment":
        clusters = dict(self.clusters)
        for name in names:
            spec = clusters[name].spec.model_copy(update={"paused": paused})
            clusters[name] = clusters[name].model_copy(update={"spec": spec})
        return replace(self, clusters=clusters)

    def shard_of(self, cluster: str) -> str:
        """Rendezvous hashing: one more shard moves only the clusters that it takes."""
        count = self.fleet.spec.shards
        if count == 1:
            return ""
        first_name = self.clusters[cluster].first_name
        return str(
            max(range(count), key=lambda shard: hashlib.sha256(f"{shard} {first_name}".encode()).digest())
        )


def split_stack(stack: str) -> tuple[str, str]:
    """A stack's environment, and its shard: empty for the environment's own stack."""
    environment, _, shard = stack.rpartition(_SHARD_SEPARATOR)
    return (environment, shard) if environment and shard.isdecimal() else (stack, "")


def shard_stack(environment: str, shard: str) -> str:
    return f"{environment}{_SHARD_SEPARATOR}{shard}" if shard else environment
