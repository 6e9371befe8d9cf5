"""Pulumi resources as plain data, and their names. The names are in URNs, so they are a stored format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner, OwnerKind
from fleettree.stack import stored

_COMPONENT_OF: dict[OwnerKind, str] = {
    "cluster": stored.CLUSTER,
    "provider": stored.PROVIDER,
    "family": stored.SHARED,
}
_CUSTOM = (stored.MANIFEST, stored.MANIFESTS, stored.RELEASE, stored.MARKER)
_GENERATION = "~"


class Key(NamedTuple):
    """A URN from the Fleet down. It holds the parents' types, but not their names."""

    types: str
    name: str

    @property
    def type(self) -> str:
        return self.types.rpartition("$")[2]

    @property
    def is_custom(self) -> bool:
        return self.type in _CUSTOM

    @property
    def is_leaf(self) -> bool:
        return self.type in (stored.MANIFEST, stored.RELEASE)

    @property
    def holds_leaves(self) -> bool:
        return self.is_leaf or self.type == stored.MANIFESTS

    @property
    def generation(self) -> int:
        """A resource is made anew under the next number when its old self has to be deleted."""
        return self._split()[1]

    @property
    def base(self) -> "Key":
        return Key(self.types, self._split()[0])

    def in_generation(self, generation: int) -> "Key":
        return Key(self.types, f"{self.name}{self._separator}{generation}") if generation else self

    @property
    def _separator(self) -> str:
        return f"/{_GENERATION}" if self.is_leaf else _GENERATION

    def _split(self) -> tuple[str, int]:
        name, found, number = self.name.rpartition(self._separator)
        # An object's own name can look like a generation.
        is_whole = name.count("/") == 5 if self.is_leaf else self.is_custom
        return (name, int(number)) if found and is_whole and number.isdecimal() else (self.name, 0)

    @property
    def leaf(self) -> LeafId:
        return LeafId.parse(self.base.name)

    def child(self, type_: str, name: str) -> "Key":
        return Key(f"{self.types}${type_}", name)

    def urn(self, project: str, stack: str, above: str = "") -> str:
        """`above` has the types of any components that the user put the Fleet under."""
        return f"urn:pulumi:{stack}::{project}::{above}{self.types}::{self.name}"


@dataclass(frozen=True, kw_only=True, slots=True)
class Node:
    key: Key
    parent: Key | None
    owner: Owner | None
    inputs: Json = field(default_factory=dict)
    after: tuple[Key, ...] = ()
    alias: str | None = None  # its name in state, before its cluster was renamed
    # Waited for by the program, since an edge would make retiring one cluster take the others with it.
    earlier_wave: tuple[Key, ...] = ()
    gated_profile: str = ""  # it passes only while this profile is healthy on the earlier waves
    awaits_cluster: bool = False
    members: tuple[LeafId, ...] = ()  # of a bundle

    @property
    def leaves(self) -> tuple[LeafId, ...]:
        return (self.key.leaf,) if self.key.is_leaf else self.members

    @property
    def stored_key(self) -> Key:
        """Under which the state has it, if it does."""
        return Key(self.key.types, self.alias) if self.alias else self.key


def fleet_key(name: str) -> Key:
    return Key(stored.FLEET, name)


def owner_key(owner: Owner) -> Key:
    return fleet_key("").child(_COMPONENT_OF[owner.kind], owner.name)


def owner_named_by(key: Key) -> Owner | None:
    return next((Owner(kind, key.name) for kind, type_ in _COMPONENT_OF.items() if key.type == type_), None)


def leaf_key(leaf: LeafId) -> Key:
    parent = owner_key(leaf.owner)
    if leaf.owner.cluster and leaf.target != "definition":
        parent = parent.child(stored.PROFILE, "")
    return parent.child(stored.RELEASE if leaf.is_release else stored.MANIFEST, str(leaf))


def marker_key(component: Key, name: str) -> Key:
    return component.child(stored.MARKER, f"{component.name}/{name}")


def starts_owner(key: Key) -> bool:
    """Whether it is the marker on which all of one owner's leaves depend."""
    parent_types = key.types.split("$")[1:-1]
    is_start = key.base.name.endswith("/start")
    return key.type == stored.MARKER and is_start and len(parent_types) == 1


def recordless_leaf(cluster: str, release: Ref) -> LeafId:
    """The leaf under which recovery files the CRDs of a release that has no record to say whose it is."""
    if cluster == MANAGEMENT:
        return LeafId(Owner("family", "recovered"), "management", release)
    return LeafId(Owner("cluster", cluster), "cluster", release)


def names_in_recovery(leaves: Iterable[LeafId]) -> set[LeafId]:
    """Lists each name under which recovery may find one of the leaves."""
    listed = list(leaves)
    return {*listed, *(recordless_leaf(leaf.cluster, leaf.ref) for leaf in listed if leaf.is_release)}
