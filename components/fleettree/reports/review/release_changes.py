"""What becomes of the objects inside the releases that come, go or change."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleettree.changes.change_set import Planned, remark_on
from fleettree.changes.comparing import decide_inside
from fleettree.documents.environment import Environment
from fleettree.errors import FleetError, Problem
from fleettree.objects.differences import Field, Side, differences
from fleettree.objects.kinds import SECRET, Ref
from fleettree.ownership.facts import Condition, Delete
from fleettree.ownership.leaves import LeafId
from fleettree.planning.plan import Leaf
from fleettree.reports.release_contents import Content, Contents, Rejected, ReleaseContents
from fleettree.reports.review.entries import Action, Entry, about, updated
from fleettree.reports.review.irreversible import lost_by_deleting, lost_by_writing
from fleettree.reports.review.leaf_changes import LeafChanges, ReleaseChange


class _Rendered(NamedTuple):
    change: ReleaseChange
    old: Contents
    new: Contents


class ReleaseChanges:
    def __init__(self, leaves: LeafChanges, before: Environment, after: Environment) -> None:
        self._leaves, changes = leaves, leaves.releases
        self._before, self._after = ReleaseContents(before), ReleaseContents(after)
        self._before.prepare(each.before.leaf for each in changes if each.before)
        self._after.prepare(each.after.leaf for each in changes if each.after)
        self.problems: list[Problem] = []  # what could not be seen
        self.failures: list[Problem] = []
        rendered = self._render(changes)
        self._arriving = self._find_arriving(rendered)
        self._varying = self._find_varying(rendered)
        self._before_again = self._before.again(old for old, _ in self._varying.values())
        self._after_again = self._after.again(new for _, new in self._varying.values())
        self.entries = [entry for each in rendered for entry in self._entries(*each)]

    def _render(self, changes: Iterable[ReleaseChange]) -> list[_Rendered]:
        """Leaves out a change of which either side cannot be rendered."""
        rendered = []
        for change in changes:
            new = self._contents(self._after, change.after, "now")
            if new is None:
                continue
            old = self._contents(self._before, change.before, "at the base")
            if old is not None:
                rendered.append(_Rendered(change, old, new))
        return rendered

    def _find_arriving(self, rendered: list[_Rendered]) -> dict[tuple[str, str], Planned]:
        """For each object, the release that holds it afterwards."""
        arriving = {}
        for change, _, new in rendered:
            if change.after:
                for ref in new:
                    arriving[self._object(change.after, ref)] = change.after
        return arriving

    def _find_varying(self, rendered: list[_Rendered]) -> dict[int, tuple[Leaf, Leaf]]:
        """The upgrades whose chart may render differently each time, both before and after."""
        varying = {}
        for each in rendered:
            before, after = each.change.before, each.change.after
            if before and after and self._before.may_vary(before.leaf) and self._after.may_vary(after.leaf):
                varying[id(each.change)] = before.leaf, after.leaf
        return varying

    def _contents(self, revision: ReleaseContents, release: Planned | None, when: str) -> Contents | None:
        if release is None:
            return {}
        contents, leaf = revision.of(release.leaf), release.leaf
        if isinstance(contents, Rejected) and revision is self._after:
            message = f"{leaf.id.ref} cannot be installed: {' '.join(str(contents).split())}"
            self.failures.append(Problem(message, leaf.origin, release.part.owner.cluster))
            return None
        if isinstance(contents, FleetError):
            message = (
                f"The objects of {release.leaf.id.ref} are NOT shown, nor any that it deletes: "
                f"its chart cannot be rendered {when}: {' '.join(str(contents).split())}"
            )
            self.problems.append(Problem(message, cluster=release.part.owner.cluster))
            return None
        return contents

    def _object(self, release: Planned, ref: Ref) -> tuple[str, str]:
        return self._leaves.changes.scope.names.identity(release.leaf.id.cluster), ref.key

    def _entries(self, change: ReleaseChange, old: Contents, new: Contents) -> Iterator[Entry]:
        if change.before:
            cause = f"the upgrade in {change.cause} drops these" if change.after else change.cause
            yield from (self._dropped(change.before, ref, old[ref], cause) for ref in old if ref not in new)
        if change.after:
            yield from self._written(change, change.after.leaf.id, old, new)

    def _written(self, change: ReleaseChange, leaf: LeafId, old: Contents, new: Contents) -> Iterator[Entry]:
        for ref, each in new.items():
            if ref not in old:
                created = about(leaf, Action.CREATE, change.cause, "a hook" if each.hook else "", inside=ref)
                yield created.losing(lost_by_writing(each.body) if change.before else "")
            elif fields := self._without_noise(change, ref, old[ref], each):
                yield updated(leaf, change.cause, each.body, fields, ref)

    def _dropped(self, release: Planned, ref: Ref, content: Content, cause: str) -> Entry:
        leaf, key = release.leaf, self._object(release, ref)
        if heir := self._arriving.get(key) or self._leaves.changes.wanted.get(key):
            holder = heir.leaf.id.ref if heir.leaf.id.is_release else heir.part.title
            return about(leaf.id, Action.KEEP, cause, f"{holder} wants it", inside=ref)
        changes = self._leaves.changes
        deployed = changes.deployed.leaves[leaf.id]
        verdict = decide_inside(changes, deployed, content.body, from_crds_folder=content.from_crds_folder)
        if not isinstance(verdict, Delete):
            return about(leaf.id, Action.KEEP, cause, remark_on(verdict), inside=ref)
        if content.hook:
            verdict = Delete((Condition.LEFT_BY_HOOK, *verdict.conditions))
        generated = ref.group_kind == SECRET and self._before.may_vary(leaf)
        deleted = about(leaf.id, Action.DELETE, cause, remark_on(verdict), inside=ref)
        return deleted.losing(lost_by_deleting(content.body, generated=generated))

    def _without_noise(
        self, change: ReleaseChange, ref: Ref, old: Content, new: Content
    ) -> tuple[Field, ...]:
        """A field that is new at each rendering, before the change and after it, tells nothing."""
        fields = _between(old, new)
        if not fields or id(change) not in self._varying:
            return fields
        before, after = self._varying[id(change)]
        noise = _paths(old, self._before_again.of(before), ref) & _paths(
            new, self._after_again.of(after), ref
        )
        return tuple(field for field in fields if field.path not in noise)


def _between(old: Content, new: Content) -> tuple[Field, ...]:
    return differences(Side(old.body, old.shown), Side(new.body, new.shown))


def _paths(first: Content, second: Contents | FleetError, ref: Ref) -> set[str]:
    if isinstance(second, FleetError) or ref not in second:
        return set()
    return {field.path for field in _between(first, second[ref])}
