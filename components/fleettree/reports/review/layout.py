"""The lines of a plan, which the terminal and Markdown both show."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from fleettree.errors import some
from fleettree.objects.differences import field_lines
from fleettree.reports.review.entries import Action, Review, Statement, fold
from fleettree.reports.writing import counted

_WORDS = {  # the section's title, the sign of its lines, and how the summary counts them
    Action.DELETE: ("Deleted", "-", "to delete"),
    Action.RECREATE: ("May be deleted and created again", "!", "may be recreated"),
    Action.KEEP: ("Kept", "=", "kept"),
    Action.MOVE: ("Moved or renamed, with nothing deleted", ">", "moved"),
    Action.CREATE: ("Created", "+", "to create"),
    Action.CHANGE: ("Changed", "~", "to change"),
}


class Line(NamedTuple):
    sign: str
    text: str
    detail: bool = False  # a field, rather than an object or a cause

    def __str__(self) -> str:
        return f"{self.sign} {self.text}"


class Section(NamedTuple):
    title: str
    lines: list[Line]


def summary(review: Review) -> str:
    if not review.entries:
        return "no changes"
    counts = Counter(entry.statement.action for entry in review.entries)
    told = [
        f"{counts[action]:,} {words}"
        for action, (_, _, words) in _WORDS.items()
        if counts[action] or action is Action.DELETE
    ]
    clusters = {entry.cluster for entry in review.entries} - {None}
    return ", ".join(told) + (f", on {counted(len(clusters), 'cluster')}" if clusters else "")


def compared_with(review: Review) -> str:
    base = f"against {review.base[:10]}" if review.base else "against an empty fleet"
    base = "against the live clusters" if review.live else base
    return f"{base}, for {counted(len(review.only), 'chosen cluster')} only" if review.only else base


def sections(review: Review) -> list[Section]:
    """The most important first."""
    grouped: dict[Action, dict[tuple[str, tuple[str, ...]], list[Statement]]] = {each: {} for each in Action}
    for statement, clusters in fold(review.entries):
        grouped[statement.action].setdefault((statement.cause, clusters), []).append(statement)
    deleted, *others = (
        Section(_WORDS[action][0], [line for key, each in groups.items() for line in _group(*key, each)])
        for action, groups in grouped.items()
    )
    refused = Section("up would be refused", [Line("!", each) for each in review.refusals])
    notes = Section("Notes", [Line("!", each) for each in review.notes])
    return [section for section in (refused, deleted, notes, *others) if section.lines]


def _group(cause: str, clusters: tuple[str, ...], statements: list[Statement]) -> Iterator[Line]:
    if len(clusters) > 1:
        named = 10 if statements[0].action is Action.DELETE else 3
        cause += f", on {counted(len(clusters), 'cluster')} ({some(clusters, named)})"
    elif clusters and clusters[0] not in cause.replace(",", " ").split():
        cause += f", on {clusters[0]}"
    yield Line("#", cause)
    for each in statements:
        yield Line(_WORDS[each.action][1], f"{each.subject} ({each.remark})" if each.remark else each.subject)
        for field in each.fields:
            yield from (Line(sign, f"    {text}", detail=True) for sign, text in field_lines(field))
