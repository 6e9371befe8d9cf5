"""Pairs the leaves of two plans, and says what becomes of each."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from fleettree.changes.removals import Fate, Held, Removal, removals
from fleettree.documents.specs import Cluster
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import MANAGEMENT, LeafId
from fleettree.planning.inventory import way_to
from fleettree.planning.plan import Leaf, Part, Plan
from fleettree.reports.review.causes import Causes, PartKey
from fleettree.reports.review.entries import Action, Entry, Statement, about, conditions, updated
from fleettree.reports.review.fields import Field, Side, differences, plain_differences, same


class Placed(NamedTuple):
    part: Part
    leaf: Leaf


class ReleaseChange(NamedTuple):
    before: Placed | None
    after: Placed | None
    cause: str


class LeafChanges:
    def __init__(self, before: Plan, after: Plan, only: Collection[str] | None) -> None:
        self.causes, self.place_of = Causes(before, after), _places(before, after)
        self.entries: list[Entry] = []
        self.releases: list[ReleaseChange] = []
        self.predecessors: dict[PartKey, Part] = dict(self.causes.parts_before)
        self._after, self._only = after, only
        self._fields: dict[tuple[int, ...], tuple[Field, ...]] = {}
        self._renames: set[tuple[PartKey, PartKey]] = set()
        gone = {self._today(leaf.id): Placed(part, leaf) for part, leaf in before.leaves()}
        self._new: dict[LeafId, Placed] = {}
        for part, leaf in after.leaves():
            if old := gone.pop(leaf.id, None):
                self._compare(old, Placed(part, leaf))
            else:
                self._new[leaf.id] = Placed(part, leaf)
        self._gone = {each.leaf.id: each for each in gone.values()}
        self.removals = removals(map(_held, self._gone.values()), after, self.place_of)
        for removal in self.removals:
            self._remove(removal)
        for new in self._new.values():
            self._create(new)

    @cached_property
    def wanted(self) -> dict[tuple[str, str], Placed]:
        """Today's leaves by the object that they claim; of several, one that is new."""
        leaves = [*(Placed(*each) for each in self._after.leaves()), *self._new.values()]
        return {(self.place_of(each.leaf.id.cluster), each.leaf.id.ref.key): each for each in leaves}

    def _today(self, leaf: LeafId) -> LeafId:
        owner = self.causes.owner_today(leaf.owner)
        return leaf if owner is leaf.owner else replace(leaf, owner=owner)

    def _picked(self, *parts: Part) -> bool:
        owners = (owner for part in parts for owner in (part.owner, self.causes.owner_today(part.owner)))
        return self._only is None or any(owner.cluster in self._only for owner in owners)

    def _compare(self, old: Placed, new: Placed) -> None:
        if not self._picked(old.part, new.part):
            return
        if old.part.name != new.part.name or old.leaf.id != new.leaf.id:
            self._move(old, new)
        leaf, fields = new.leaf, self._differences(old.leaf, new.leaf)
        if fields and leaf.id.is_release:
            self.releases.append(ReleaseChange(old, new, new.part.title))
        if old.leaf.ignore != leaf.ignore or old.leaf.needs != leaf.needs:
            fields += plain_differences(_rules(old.leaf), _rules(leaf))
        if fields:
            self.entries.append(updated(leaf.id, new.part.title, _manifest(leaf), fields))

    def _differences(self, old: Leaf, new: Leaf) -> tuple[Field, ...]:
        """Clusters share bodies, so each pair is compared once."""
        key = id(old.body), id(new.body), id(old.masked), id(new.masked)
        if key not in self._fields:
            unchanged = same(old.body, new.body)
            self._fields[key] = (
                () if unchanged else differences(Side(old.body, old.shown), Side(new.body, new.shown))
            )
        return self._fields[key]

    def _move(self, old: Placed, new: Placed) -> None:
        keys = self.causes.key(old.part), self.causes.key(new.part)
        if keys[0] == keys[1] and old.leaf.id.target == new.leaf.id.target:
            return  # its cluster is renamed, which is said once
        if not self.causes.is_rename(old.part, new.part):
            with_owner = keys[0][0] != keys[1][0]
            cause = f"from {_holder(old.part, with_owner)} to {_holder(new.part, with_owner)}"
            self.entries.append(about(new.leaf.id, Action.MOVE, cause))
        elif keys not in self._renames:
            self._renames.add(keys)
            self.predecessors[keys[1]] = old.part
            statement = Statement(Action.MOVE, "renamed", f"{old.part.title} is now {new.part.name}")
            self.entries.append(Entry(statement, new.part.owner.cluster))

    def _remove(self, removal: Removal) -> None:
        old = self._gone[removal.held.id]
        part, leaf = old
        if removal.fate is Fate.HANDED_OVER:
            self._hand_over(old)
        elif not self._picked(part):
            return
        elif removal.fate is Fate.KEPT:
            cause = self.causes.of_removal(part) + self._lost_prerequisites(part)
            self.entries.append(about(leaf.id, Action.KEEP, cause, removal.reason))
        else:
            cause = self.causes.of_removal(part)
            remark = conditions(_manifest(leaf), part.adopt, if_ours=leaf.implicit)
            self.entries.append(about(leaf.id, Action.DELETE, cause, remark))
            if leaf.id.is_release:
                self.releases.append(ReleaseChange(old, None, cause))

    def _hand_over(self, old: Placed) -> None:
        today = self._today(old.leaf.id)
        heir = self.wanted.get((self.place_of(today.cluster), today.ref.key))
        if heir and self._new.pop(heir.leaf.id, None):
            self._compare(old, heir)
        elif self._picked(old.part):
            remark = f"{_holder(heir.part, True) if heir else 'a paused cluster'} still wants it"
            self.entries.append(about(old.leaf.id, Action.KEEP, self.causes.of_removal(old.part), remark))

    @cached_property
    def _withdrawn(self) -> set[tuple[str | None, str]]:
        parts = (self._gone[each.held.id].part for each in self.removals if each.fate is Fate.DELETED)
        return {(part.owner.cluster, part.name) for part in parts if not self.causes.stays(part)}

    def _lost_prerequisites(self, part: Part) -> str:
        lost = [name for name in part.after if (part.owner.cluster, name) in self._withdrawn]
        if not lost or part.role != "profile" or (part.owner.cluster, part.name) in self._withdrawn:
            return ""
        return f"; {part.name} stays, but its prerequisite {' and '.join(lost)} goes"

    def _create(self, new: Placed) -> None:
        if not self._picked(new.part):
            return
        cause = self.causes.of_creation(new.part)
        self.entries.append(
            about(new.leaf.id, Action.CREATE, cause, "if missing" if new.leaf.implicit else "")
        )
        if new.leaf.id.is_release:
            self.releases.append(ReleaseChange(None, new, cause))


def _manifest(leaf: Leaf) -> Json | None:
    return None if leaf.id.is_release else leaf.body


def _held(old: Placed) -> Held:
    return Held(
        id=old.leaf.id, part=old.part.name, keep_when=old.leaf.keep_when, manifest=_manifest(old.leaf)
    )


def _rules(leaf: Leaf) -> Json:
    return {"ignore": list(leaf.ignore), "needs": [each.ref.name for each in leaf.needs]}


def _holder(part: Part, with_owner: bool) -> str:
    return f"{part.title} of {part.owner}" if with_owner and part.role == "profile" else part.title


def _places(before: Plan, after: Plan) -> Callable[[str], str]:
    """Offline, two names are one cluster if they have one connection."""
    management = after.environment.fleet.spec.management

    def place(cluster: Cluster) -> str:
        is_hub = management is not None and cluster.spec.connection == management
        return MANAGEMENT if is_hub else way_to(cluster) or cluster.name

    clusters = {**before.environment.clusters, **after.environment.clusters}
    places = {name: place(each) for name, each in clusters.items()}
    for name, each in after.environment.clusters.items():
        places |= dict.fromkeys(each.spec.previous_names, places[name])
    return lambda cluster_name: places.get(cluster_name, cluster_name)
