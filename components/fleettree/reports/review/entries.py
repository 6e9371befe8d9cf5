"""One thing that a change does, and the folding of those that are alike across clusters."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from fleettree.formats.json_text import Json
from fleettree.objects.differences import Field
from fleettree.objects.kinds import Ref, annotations_of
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import ON_IMMUTABLE
from fleettree.reports.review.irreversible import lost_by_deleting, lost_by_writing

ANY_CLUSTER = "<cluster>"
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')


class Action(StrEnum):
    """The most important first. The values are the keys of the JSON plan."""

    DELETE = "deletions"
    RECREATE = "recreations"
    KEEP = "kept"
    MOVE = "moves"
    CREATE = "creations"
    CHANGE = "changes"


class Statement(NamedTuple):
    action: Action
    cause: str
    subject: str
    remark: str = ""
    fields: tuple[Field, ...] = ()
    lost: str = ""  # what a `git revert` would not bring back


class Entry(NamedTuple):
    statement: Statement
    cluster: str | None = None
    leaf: LeafId | None = None
    inside: Ref | None = None  # the object, if the leaf is the release that holds it

    def losing(self, what: str) -> "Entry":
        return self._replace(statement=self.statement._replace(lost=what))


class Folded(NamedTuple):
    statement: Statement
    clusters: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Review:
    environment: str
    live: bool = False  # against the clusters, so with no base and no digest
    base: str | None = None
    digest: str = ""
    only: list[str] | None
    entries: list[Entry]
    refusals: list[str]
    notes: list[str]
    failures: Sequence[str] = ()  # those of the refusals that make the command fail
    blind_spots: Sequence[str] = ()  # those of the notes that say what could not be seen

    @property
    def command(self) -> str:
        return "diff" if self.live else "plan"


def about(
    leaf: LeafId,
    action: Action,
    cause: str,
    remark: str = "",
    fields: tuple[Field, ...] = (),
    inside: Ref | None = None,
) -> Entry:
    subject = f"{inside} in {leaf.ref}" if inside else str(leaf.ref)
    if leaf.owner.cluster and leaf.target != "cluster":
        subject += " on the management cluster"
    return Entry(Statement(action, cause, subject, remark, fields), leaf.owner.cluster, leaf, inside)


def updated(
    leaf: LeafId, cause: str, manifest: Json | None, fields: tuple[Field, ...], inside: Ref | None = None
) -> Entry:
    """Only a server knows which fields are immutable, but none of the metadata is."""
    if manifest is None:
        return about(leaf, Action.CHANGE, cause, "", fields, inside)
    opted_in = annotations_of(manifest).get(ON_IMMUTABLE) == "recreate"
    if opted_in and not all(field.path.startswith("metadata") for field in fields):
        remark = "deleted and created again, if one of these fields is immutable"
        return about(leaf, Action.RECREATE, cause, remark, fields, inside).losing(lost_by_deleting(manifest))
    return about(leaf, Action.CHANGE, cause, "", fields, inside).losing(lost_by_writing(manifest, fields))


def fold(entries: Iterable[Entry]) -> list[Folded]:
    """Equal statements become one; then those that differ only by their cluster's name."""
    equal: dict[tuple[Statement, bool], list[str]] = {}
    for entry in entries:
        equal.setdefault((entry.statement, entry.cluster is None), []).append(entry.cluster or "")
    alike: dict[tuple[Statement, bool], tuple[Statement, list[str]]] = {}
    for (statement, fleet_wide), clusters in equal.items():
        general = statement if fleet_wide or len(clusters) > 1 else _without_name(statement, clusters[0])
        alike.setdefault((general, fleet_wide), (statement, []))[1].extend(filter(None, clusters))
    return [
        Folded(general if len(clusters) > 1 else literal, tuple(sorted(set(clusters))))
        for (general, _), (literal, clusters) in alike.items()
    ]


@cache
def _as_a_word(cluster: str) -> re.Pattern[str]:
    # A value is JSON text, where a name can follow the letter of an escape.
    return re.compile(rf"(?:(?<![A-Za-z0-9\\])|(?<=\\[nt])){re.escape(cluster)}(?![A-Za-z0-9])")


def nameless(text: str, cluster: str) -> str:
    return _as_a_word(cluster).sub(ANY_CLUSTER, text) if cluster in text else text


def _without_name(statement: Statement, cluster: str) -> Statement:
    def general(text: str) -> str:
        return nameless(text, cluster)

    def value(text: str | None) -> str | None:
        return text and _STRING.sub(lambda found: general(found[0]), text)

    action, cause, subject, remark, fields, lost = statement
    fields = tuple(Field(general(path), value(before), value(after)) for path, before, after in fields)
    return Statement(action, general(cause), general(subject), general(remark), fields, lost)
