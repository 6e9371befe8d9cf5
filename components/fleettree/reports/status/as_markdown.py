"""The status for a job summary or a wiki. Whatever users or clusters wrote is inside a code block or span."""

from collections.abc import Iterator, Sequence

from fleettree.reports.status.addons import Addon, summary
from fleettree.reports.status.as_text import LEGEND
from fleettree.reports.status.matrix import Cell, by_environment, reasons_of, table_of
from fleettree.reports.writing import code, fenced


def status_markdown(addons: Sequence[Addon]) -> str:
    return "\n".join(_blocks(addons))


def _blocks(addons: Sequence[Addon]) -> Iterator[str]:
    yield f"**{summary(addons)}.** {code(LEGEND)}\n"
    for environment, members in by_environment(addons).items():
        head, *rows = table_of(members)
        yield f"### Status of {code(environment)}\n"
        yield "".join([_row(head), "|---" * len(head) + "|\n", *map(_row, rows)])
        if reasons := [each.text for each in reasons_of(members)]:
            yield fenced(reasons, "text")


def _row(cells: Sequence[Cell]) -> str:
    # A bar ends a cell even inside a code span, and parsers disagree on how to escape it.
    texts = (code(each.text.replace("|", "\\x7c")) if each.text else "" for each in cells)
    return f"| {' | '.join(texts)} |\n"
