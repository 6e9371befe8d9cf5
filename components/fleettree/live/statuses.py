"""What was seen of a leaf on its cluster. `status`, `diff` and `drift` each put this into their own words."""

from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from fleettree.changes.change_set import ChangeSet, Removal
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.live.drift import HandEdit
from fleettree.objects.differences import Field
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.ownership.marks import Adopted
from fleettree.planning.plan import Leaf, Part


class Sync(StrEnum):
    SAME = "in sync"
    DIFFERS = "differs"
    MISSING = "missing"
    UNWANTED = "no longer wanted"
    NOT_COMPARED = "not compared"  # its release is out of date, and was not rendered


@dataclass(kw_only=True, slots=True)
class ObjectStatus:
    ref: Ref
    sync: Sync
    fields: tuple[Field, ...] = ()
    hand_edits: tuple[HandEdit, ...] = ()
    trouble: str = ""  # why it is not healthy
    note: str = ""
    refusal: str = ""  # why `up` would not write it
    adoption: Adopted = ""  # the terms on which `up` would take it from a stranger
    recreated: bool = False
    unwanted: Json | None = field(default=None, repr=False)  # the live object, for the removal verdict

    @property
    def difference(self) -> str:
        if self.sync is Sync.DIFFERS:
            return f"differs in {', '.join(each.path for each in self.fields)}"
        return {Sync.MISSING: "is missing", Sync.UNWANTED: "is no longer in the chart"}.get(self.sync, "")

    @property
    def additions(self) -> str:
        by_manager: dict[str, list[str]] = {}
        for path, manager in sorted(self.hand_edits):
            by_manager.setdefault(manager, []).append(path)
        listed = "; ".join(f"{', '.join(paths)} ({manager})" for manager, paths in by_manager.items())
        return listed and f"has fields that were added by hand: {listed}"


@dataclass(kw_only=True, slots=True)
class LeafStatus:
    part: Part
    leaf: Leaf
    objects: list[ObjectStatus] = field(default_factory=list)  # of a manifest, only its own
    unknown: str = ""  # why it could not be looked at
    cluster_to_come: bool = False  # that reason is only that its cluster has no kubeconfig yet
    exists: bool = False
    claimed: bool = True  # or has no need to be

    under_flux: list[str] = field(default_factory=list)  # how the release of a HelmRelease has drifted

    # Of a release.
    wanted_version: str | None = None
    live_version: str | None = None
    state: str = ""  # of its newest revision, in Helm's words
    current: bool = True  # that revision has the wanted chart, values and patches
    values: tuple[Field, ...] = ()
    incomparable: str = ""  # why its chart cannot be fetched or rendered
    refusal: str = ""
    adoption: Adopted = ""

    def refusals(self) -> Iterator[str]:
        return filter(None, (self.refusal, *(each.refusal for each in self.objects)))

    def hide(self, in_text: Callable[[str], str], in_field: Callable[[Field], Field]) -> None:
        """Takes known secrets out of all that a cluster or Helm has said."""
        self.unknown, self.incomparable, self.refusal = map(
            in_text, (self.unknown, self.incomparable, self.refusal)
        )
        self.under_flux = list(map(in_text, self.under_flux))
        self.values = tuple(map(in_field, self.values))
        self.objects = [
            replace(
                each,
                fields=tuple(map(in_field, each.fields)),
                trouble=in_text(each.trouble),
                refusal=in_text(each.refusal),
            )
            for each in self.objects
        ]


@dataclass(frozen=True, kw_only=True)
class FleetStatus:
    environment: str
    leaves: list[LeafStatus]
    # By owner and part's title: why a health check fails, if one does, or why that is not known.
    checks: Mapping[tuple[Owner, str], str | FleetError]
    changes: ChangeSet  # against the states
    removals: list[Removal]  # those of the changes that were asked about
    paused: Set[str]
    narrowed_to: list[str] | None  # clusters

    @cached_property
    def new_leaves(self) -> set[LeafId]:
        """Those that no state has yet."""
        return {each.leaf.id for each in self.changes.creations}

    @cached_property
    def release_wanting(self) -> dict[tuple[str, Ref], Ref]:
        """By cluster and object."""
        return {
            (each.leaf.id.cluster, found.ref): each.leaf.id.ref
            for each in self.leaves
            if each.leaf.id.is_release
            for found in each.objects
            if found.sync is not Sync.UNWANTED
        }
