"""Shows a run: progress while it lasts, and a summary for the fleet at its end."""

import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fleettree.errors import Refused, some

if TYPE_CHECKING:
    from rich.table import Table

    from fleettree.runner.events import Change, Outcome, Progress

_DONE = {"delete": "deleted", "create": "created", "update": "updated"}
_SIGNS = {"delete": "-", "create": "+", "update": "~"}
_ROWS = 20
_LISTED = 40


def printable(text: str) -> str:
    """Servers and files can hold terminal escapes."""
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in text)


@contextmanager
def showing_progress(*, previewing: bool = False) -> Iterator["Progress"]:
    """A live table on a terminal; a line for each step elsewhere."""
    if not sys.stdout.isatty():
        yield (lambda *_: None) if previewing else _print_step
        return
    from rich.live import Live

    board = _Board()
    live = Live(get_renderable=board.table, transient=True, refresh_per_second=4)

    def progress(owner: str, event: str, what: str) -> None:
        board.note(owner, event, what)
        live.start()  # not before, so that it cannot hide a question

    try:
        yield progress
    finally:
        live.stop()


def _print_step(owner: str, event: str, what: str) -> None:
    if event in _DONE:
        print(printable(f"{owner}: {_DONE[event]} {what}"), flush=True)
    elif event == "failed":
        print(f"{owner}: failed", flush=True)


class _Board:
    def __init__(self) -> None:
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._latest: dict[str, str] = {}
        self._changing = threading.Lock()

    def note(self, owner: str, event: str, what: str) -> None:
        with self._changing:
            self._counts[owner][event] += 1
            self._latest.pop(owner, None)
            self._latest[owner] = what.partition("\n")[0]

    def table(self) -> "Table":
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        with self._changing:
            for owner in sorted(list(self._latest)[-_ROWS:]):
                counts = self._counts[owner]
                tally = " ".join(
                    f"{sign}{counts[operation]}" for operation, sign in _SIGNS.items() if counts[operation]
                )
                latest = Text(printable(self._latest[owner]), "dim", no_wrap=True, overflow="ellipsis")
                table.add_row(Text(owner, "red" if counts["failed"] else "bold"), tally, latest)
            if len(self._latest) > _ROWS:
                table.add_row(f"and {len(self._latest) - _ROWS} more")
        return table


def change_lines(changes: Sequence["Change"]) -> Iterator[str]:
    """Deletions first, and all of them."""
    for operation, sign in _SIGNS.items():
        listed = sorted((each.owner, each.what) for each in changes if each.operation == operation)
        shown = listed if operation == "delete" else listed[:_LISTED]
        yield from (f"  {sign} {owner}: {what}" for owner, what in shown)
        if len(shown) < len(listed):
            yield f"  {sign} and {len(listed) - len(shown)} more"


def ask(changes: Sequence["Change"]) -> None:
    if not changes:
        return
    print(printable("\n".join(change_lines(changes))))
    if not sys.stdin.isatty():
        raise Refused("nothing was changed. Without a terminal to ask on, pass --yes.")
    if input(f"{_tally(changes, planned=True)}. Go on? [y/N] ").strip().lower() not in ("y", "yes"):
        raise Refused("nothing was changed.")


def _tally(changes: Sequence["Change"], *, planned: bool) -> str:
    counts = Counter(each.operation for each in changes)
    words = {operation: f"to {operation}" if planned else done for operation, done in _DONE.items()}
    return ", ".join(f"{counts[operation]} {word}" for operation, word in words.items() if counts[operation])


def summary_lines(outcome: "Outcome", *, planned: bool = False) -> Iterator[str]:
    if planned:
        yield from change_lines(outcome.changes)
    yield from (f"warning: {each}" for each in outcome.warnings)
    yield from (f"kept {what}: {why}" for what, why in outcome.kept.items())
    owners = sorted({each.owner for each in outcome.changes})
    unchanged = sum(outcome.unchanged.values())
    parts = [
        f"{_tally(outcome.changes, planned=planned)} for {some(owners)}" if owners else "No changes",
        *([f"{unchanged} unchanged"] if unchanged else []),
        *([f"{len(outcome.kept)} kept"] if outcome.kept else []),
        *([] if outcome.succeeded else [f"FAILED: {some(sorted(outcome.errors))}"]),
    ]
    yield "; ".join(parts) + "."


def error_lines(outcome: "Outcome") -> Iterator[str]:
    owners_of: dict[str, list[str]] = {}
    for owner, errors in sorted(outcome.errors.items()):
        for error in errors:
            owners_of.setdefault(error, []).append(owner)
    return (f"error: {some(owners)}: {error}" for error, owners in owners_of.items())
