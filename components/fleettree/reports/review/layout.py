"""The lines of a plan, which the terminal and Markdown both show."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from fleettree.errors import some
from fleettree.objects.differences import Field, field_lines
from fleettree.reports.review.emphasis import changes_only_labels, split_key_fields, without_schemas
from fleettree.reports.review.entries import Action, Review, Statement, fold
from fleettree.reports.writing import counted

_REFUSED = "up would be refused"
_KEY_TITLE = "Images, versions and replicas"
_LABELS_SHOWN = 6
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
    told += [f"on {counted(len(clusters), 'cluster')}"] if clusters else []
    lost = sum(bool(entry.statement.lost) for entry in review.entries)
    return ", ".join(told) + (f"; a revert cannot fully undo {lost:,}" if lost else "")


def compared_with(review: Review) -> str:
    base = f"against {review.base[:10]}" if review.base else "against an empty fleet"
    base = "against the live clusters" if review.live else base
    return f"{base}, for {counted(len(review.only), 'chosen cluster')} only" if review.only else base


def sections(review: Review, *, brief: bool = False) -> list[Section]:
    """The most important first. `brief` sums up CRD schemas, and objects whose labels alone change."""
    lines: dict[str, list[Line]] = {}
    for title, groups in _sort_statements(review).items():
        for (cause, clusters), statements in groups.items():
            lines.setdefault(title, []).extend(_group(cause, clusters, statements, brief))
    # These are not details, so a comment has room for them before it lists the other objects.
    lines[_KEY_TITLE] = [line._replace(detail=False) for line in lines.get(_KEY_TITLE, ())]
    lines[_REFUSED] = [Line("!", each) for each in review.refusals]
    lines["Notes"] = [Line("!", each) for each in review.notes]
    deleted, *others = (title for title, _, _ in _WORDS.values())
    titles = (_REFUSED, deleted, "Notes", _KEY_TITLE, *others)
    return [Section(title, lines[title]) for title in titles if lines.get(title)]


def _sort_statements(review: Review) -> dict[str, dict[tuple[str, tuple[str, ...]], list[Statement]]]:
    """By the title of their section, and then by their cause and clusters."""
    grouped: dict[str, dict[tuple[str, tuple[str, ...]], list[Statement]]] = {}
    for statement, clusters in fold(review.entries):
        key, rest = split_key_fields(statement) if statement.action is Action.CHANGE else (None, statement)
        for title, part in ((_KEY_TITLE, key), (_WORDS[statement.action][0], rest)):
            if part:
                grouped.setdefault(title, {}).setdefault((part.cause, clusters), []).append(part)
    return grouped


def _group(cause: str, clusters: tuple[str, ...], statements: list[Statement], brief: bool) -> Iterator[Line]:
    yield Line("#", _placed(cause, clusters, 10 if statements[0].action is Action.DELETE else 3))
    relabelled = [each for each in statements if brief and changes_only_labels(each)]
    if len(relabelled) < 2:
        relabelled = []
    for each in statements:
        if not (relabelled and changes_only_labels(each)):
            yield from _statement(each, brief)
    if relabelled:
        yield from _sum_up_labels(relabelled)


def _sum_up_labels(relabelled: list[Statement]) -> Iterator[Line]:
    subjects = some((each.subject for each in relabelled), 3)
    yield Line("~", f"only labels change on {counted(len(relabelled), 'object')}: {subjects}")
    distinct = dict.fromkeys(field for each in relabelled for field in each.fields)
    yield from _fields(list(distinct)[:_LABELS_SHOWN])


def _placed(cause: str, clusters: tuple[str, ...], named: int) -> str:
    if len(clusters) > 1:
        return f"{cause}, on {counted(len(clusters), 'cluster')} ({some(clusters, named)})"
    if clusters and clusters[0] not in cause.replace(",", " ").split():
        return f"{cause}, on {clusters[0]}"
    return cause


def _statement(statement: Statement, brief: bool) -> Iterator[Line]:
    action, _, subject, remark, _, lost = statement
    yield Line(_WORDS[action][1], f"{subject} ({remark})" if remark else subject)
    if lost:
        yield Line("!", f"    a revert does not bring back {lost}")
    fields, summed_up = without_schemas(statement) if brief else (list(statement.fields), [])
    yield from (Line("~", f"    {each}") for each in summed_up)
    yield from _fields(fields)


def _fields(fields: list[Field]) -> Iterator[Line]:
    return (Line(sign, f"    {text}", detail=True) for each in fields for sign, text in field_lines(each))
