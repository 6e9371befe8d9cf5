"""The status for a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from fleettree.reports.status.addons import Addon, State, summary
from fleettree.reports.status.matrix import SIGNS, Cell, by_environment, reasons_of, table_of
from fleettree.reports.writing import Span, printable, styled

_STYLES = {State.UNHEALTHY: "red", State.UNKNOWN: "magenta", State.OUT_OF_SYNC: "yellow", State.FINE: "green"}
_GAP = 2
LEGEND = "  ".join(f"{sign} {state}" for state, sign in SIGNS.items())


def status_text(addons: Sequence[Addon], width: int) -> Text:
    return styled(_lines(addons, width))


def _lines(addons: Sequence[Addon], width: int) -> Iterator[list[Span]]:
    for environment, members in by_environment(addons).items():
        yield [(environment, "bold underline")]
        yield from _table(table_of(members), width)
        if reasons := [[_span(each, 0)] for each in reasons_of(members)]:
            yield from (*reasons, [])
    yield [(f"{summary(addons)}.", "bold"), (f"  ({LEGEND})", "dim")]


def _table(rows: list[list[Cell]], width: int) -> Iterator[list[Span]]:
    widths = [max(len(printable(cell.text)) for cell in column) + _GAP for column in zip(*rows, strict=True)]
    for block in _split_columns(widths, width):
        for row in rows:
            yield [_span(row[each], 0 if each == block[-1] else widths[each]) for each in block]
        yield []


def _split_columns(widths: list[int], width: int) -> list[list[int]]:
    """Columns that do not fit go on in another block below, which repeats the first column."""
    blocks = [[0]]
    for column in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[each] for each in (*blocks[-1], column)) > width:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _span(cell: Cell, width: int) -> Span:
    return printable(cell.text).ljust(width), _STYLES[cell.state] if cell.state else "bold"
