"""What an environment has put on its clusters, according to a Git base or to the states of its stacks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from fleettree.documents.specs import Adopt
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.ownership.marks import Adopted, KeepWhen
from fleettree.planning.plan import Leaf, Part, Plan


@dataclass(frozen=True, kw_only=True, slots=True)
class DeployedLeaf:
    id: LeafId
    part: str  # the title of its document, such as "Profile core"
    body: Json | None  # the manifest or the release
    adopt: Adopt = "never"
    keep_when: frozenset[KeepWhen] = frozenset()
    implicit: bool = False
    # Only a state knows these.
    adopted: Adopted | None = None
    borrowed: bool | None = None
    settled: bool = True
    digest: str = ""  # of the manifest, where `body` has only what a verdict reads

    @classmethod
    def of(cls, part: Part, leaf: Leaf) -> Self:
        return cls(
            id=leaf.id,
            part=part.title,
            body=leaf.body,
            adopt=part.adopt,
            keep_when=leaf.keep_when,
            implicit=leaf.implicit,
        )

    @property
    def manifest(self) -> Json:
        return self.id.ref.bare_manifest() if self.id.is_release or not self.body else self.body


@dataclass(frozen=True, kw_only=True)
class DeployedOwner:
    protected: bool = False
    providers: frozenset[str] | None = frozenset()  # of a cluster; None if its state does not say


@dataclass(frozen=True, kw_only=True)
class Deployed:
    leaves: Mapping[LeafId, DeployedLeaf] = field(default_factory=dict)
    owners: Mapping[Owner, DeployedOwner] = field(default_factory=dict)
    deliveries: frozenset[str] = frozenset()

    @property
    def profiles(self) -> set[str]:
        titles = {each.part for each in self.leaves.values()}
        return {title.removeprefix("Profile ") for title in titles if title.startswith("Profile ")}

    @property
    def all_names(self) -> set[Owner]:
        """The owners, and the old names that a rename which failed has left on some leaves."""
        return {*self.owners, *(leaf.owner for leaf in self.leaves)}

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """What is deployed once the plan has been applied."""
        owners = {part.owner: DeployedOwner() for part in plan.parts()}
        for name, cluster in plan.environment.clusters.items():
            providers = frozenset(cluster.spec.providers)
            owners[Owner("cluster", name)] = DeployedOwner(
                protected=cluster.spec.protect, providers=providers
            )
        return cls(
            leaves={leaf.id: DeployedLeaf.of(part, leaf) for part, leaf in plan.leaves()},
            owners=owners,
            deliveries=frozenset([plan.environment.fleet.spec.delivery]),
        )

    @classmethod
    def together(cls, stacks: Iterable["Deployed"]) -> Self:
        """Two stacks have a cluster while it moves between them. It is protected if either says so."""
        leaves: dict[LeafId, DeployedLeaf] = {}
        owners: dict[Owner, DeployedOwner] = {}
        deliveries: frozenset[str] = frozenset()
        for stack in stacks:
            leaves.update(stack.leaves)
            deliveries |= stack.deliveries
            for owner, record in stack.owners.items():
                if owner not in owners or record.protected:
                    owners[owner] = record
        return cls(leaves=leaves, owners=owners, deliveries=deliveries)
