"""Which names are one cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from fleettree.documents.environment import Environment
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.planning.inventory import way_to

ObjectKey = tuple[str, str]


@dataclass(frozen=True)
class ClusterNames:
    renames: Mapping[str, str] = field(default_factory=dict)  # each previous name, with today's
    identities: Mapping[str, str] = field(default_factory=dict)  # such as the kube-system UID, by name

    @classmethod
    def of(cls, environment: Environment, identities: Mapping[str, str] | None = None) -> Self:
        clusters = environment.clusters.values()
        renames = {old: each.name for each in clusters for old in each.spec.previous_names}
        return cls(renames, {} if identities is None else identities)

    @classmethod
    def offline(cls, before: Environment, after: Environment) -> Self:
        """Without credentials, two names are one cluster if they have one connection."""
        management, identities = after.fleet.spec.management, {}
        for name, cluster in {**before.clusters, **after.clusters}.items():
            is_management = management is not None and cluster.spec.connection == management
            identities[name] = MANAGEMENT if is_management else way_to(cluster) or name
        return cls.of(after, identities)

    def today(self, cluster: str) -> str:
        return self.renames.get(cluster, cluster)

    def owner_today(self, owner: Owner) -> Owner:
        return Owner("cluster", self.today(owner.name)) if owner.cluster in self.renames else owner

    def leaf_today(self, leaf: LeafId) -> LeafId:
        owner = self.owner_today(leaf.owner)
        return leaf if owner is leaf.owner else replace(leaf, owner=owner)

    def identity(self, cluster: str) -> str:
        today = self.today(cluster)
        return self.identities.get(today, today)

    def object_of(self, leaf: LeafId) -> ObjectKey:
        """Equal for leaves that stand for one object."""
        return self.identity(leaf.cluster), leaf.ref.key
