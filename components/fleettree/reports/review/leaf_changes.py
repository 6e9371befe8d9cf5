"""Puts the ChangeSet between two plans into words: each entry with its cause and its fields."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from fleettree.changes.change_set import Planned, Removal, RunScope, remark_on
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare
from fleettree.changes.deployed import Deployed
from fleettree.changes.narrowing import ALL_PARTS, Narrowing
from fleettree.changes.refusals import Allowances, refusals
from fleettree.errors import describe
from fleettree.formats.json_text import Json
from fleettree.kube.sources import kubeconfig_sources
from fleettree.objects.differences import Field, Side, differences, plain_differences, same
from fleettree.ownership.facts import Delete, Unclaim
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.planning.plan import Leaf, Part, Plan
from fleettree.reports.review.causes import Causes, PartKey
from fleettree.reports.review.entries import Action, Entry, Statement, about, updated
from fleettree.reports.review.irreversible import lost_by_deleting
from fleettree.stack.neighbours import find_new_homes


class ReleaseChange(NamedTuple):
    before: Planned | None
    after: Planned | None
    cause: str


class LeafChanges:
    def __init__(
        self, before: Plan, after: Plan, only: Collection[str] | None, narrowing: Narrowing = ALL_PARTS
    ) -> None:
        names = ClusterNames.offline(before.environment, after.environment)
        self.changes = compare(Deployed.of(before), after, RunScope(names=names, narrowing=narrowing))
        self.causes = Causes(before, after, names)
        self.entries: list[Entry] = []
        self.releases: list[ReleaseChange] = []
        self.predecessors: dict[PartKey, Part] = dict(self.causes.parts_before)
        self._before = {leaf.id: Planned(part, leaf) for part, leaf in before.leaves()}
        self._only, self._environment_before = only, before.environment
        self._fields: dict[tuple[int, ...], tuple[Field, ...]] = {}
        self._renames: set[tuple[PartKey, PartKey]] = set()
        for pair in self.changes.pairs:
            self._compare(self._before[pair.before.id], pair.after)
        for removal in self.changes.removals:
            self._remove(removal)
        for new in self.changes.creations:
            self._create(new)

    @property
    def refusals(self) -> list[str]:
        """What would stop `up`, if the base is what was last applied."""
        sources = kubeconfig_sources(self._environment_before)
        departed = {each.name: sources.get(each.name) for each in self.changes.retired if each.cluster}
        homes = find_new_homes(self.changes.plan.environment, departed, sources.get(MANAGEMENT))
        return describe(refusals(replace(self.changes, new_homes=homes), Allowances()))

    def _picked(self, *parts: Part) -> bool:
        owners = (owner for part in parts for owner in (part.owner, self.causes.owner_today(part.owner)))
        return self._only is None or any(owner.cluster in self._only for owner in owners)

    def _compare(self, old: Planned, new: Planned) -> None:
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

    def _move(self, old: Planned, new: Planned) -> None:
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
        old, verdict = self._before[removal.leaf.id], removal.verdict
        part, leaf = old
        if not self._picked(part):
            return
        cause = self.causes.of_removal(part)
        if isinstance(verdict, Delete):
            deleted = about(leaf.id, Action.DELETE, cause, remark_on(verdict))
            self.entries.append(deleted.losing(lost_by_deleting(removal.leaf.manifest)))
            if leaf.id.is_release:
                self.releases.append(ReleaseChange(old, None, cause))
        elif isinstance(verdict, Unclaim):
            heir = self.changes.wanted.get(self.changes.scope.names.object_of(leaf.id))
            remark = f"{_holder(heir.part, True) if heir else 'a paused cluster'} still wants it"
            self.entries.append(about(leaf.id, Action.KEEP, cause, remark))
        else:
            self.entries.append(
                about(leaf.id, Action.KEEP, cause + self._lost_prerequisites(part), remark_on(verdict))
            )

    @cached_property
    def _withdrawn(self) -> set[tuple[str | None, str]]:
        parts = (self._before[each.id].part for each in self.changes.deletions)
        return {(part.owner.cluster, part.name) for part in parts if not self.causes.stays(part)}

    def _lost_prerequisites(self, part: Part) -> str:
        lost = [name for name in part.after if (part.owner.cluster, name) in self._withdrawn]
        if not lost or part.role != "profile" or (part.owner.cluster, part.name) in self._withdrawn:
            return ""
        return f"; {part.name} stays, but its prerequisite {' and '.join(lost)} goes"

    def _create(self, new: Planned) -> None:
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


def _rules(leaf: Leaf) -> Json:
    return {"ignore": list(leaf.ignore), "needs": [each.ref.name for each in leaf.needs]}


def _holder(part: Part, with_owner: bool) -> str:
    return f"{part.title} of {part.owner}" if with_owner and part.role == "profile" else part.title
