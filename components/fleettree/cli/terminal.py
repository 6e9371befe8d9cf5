"""Shows a run: progress while it lasts, and a summary for the fleet at its end."""

import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from fleettree.changes.actions import Action
from fleettree.errors import Refused, some
from fleettree.stack.outcomes import Outcome

if TYPE_CHECKING:
    from rich.table import Table

    from fleettree.runner.events import Progress, Report

_SIGNS = {Action.DELETE: "-", Action.CREATE: "+", Action.UPDATE: "~", Action.MOVE: ">"}
_PLANNED = {
    Action.DELETE: "to delete",
    Action.DETACH: "to detach",
    Action.FORGET: "to forget",
    Action.KEEP: "to keep",
    Action.MOVE: "to move",
    Action.CREATE: "to create",
    Action.ADOPT: "to adopt",
    Action.UPDATE: "to update",
}
# These are said at the end, when they are final: a Namespace that was kept may be deleted after all.
_IN_SUMMARY = (Action.KEEP, Action.HOLD_BACK)
_ROWS = 20
_LISTED = 40


def printable(text: str) -> str:
    """Servers and files can hold terminal escapes."""
    spaced = text.replace("\r\n", "\n").expandtabs(4)
    return "".join(each if each.isprintable() or each == "\n" else repr(each)[1:-1] for each in spaced)


@contextmanager
def showing_progress(*, previewing: bool = False) -> Iterator["Progress"]:
    """A live table on a terminal; a line for each step elsewhere."""
    if sys.stdout.isatty():
        with closing(_Board()) as board:
            yield board
    else:
        yield _Log(quiet=previewing)


class _Failures:
    """Words each failure as it happens. An error that many clusters have is spelt out once."""

    def __init__(self) -> None:
        self.owners: set[str] = set()
        self._first_with: dict[str, str] = {}

    def add(self, owner: str, error: str) -> str:
        self.owners.add(owner)
        first = self._first_with.setdefault(error, owner)
        return printable(
            f"{owner}: failed: {error}" if first == owner else f"{owner}: failed, as {first} did"
        )


class _Log:
    def __init__(self, *, quiet: bool) -> None:
        self._quiet, self._failures = quiet, _Failures()

    def working(self, owner: str, what: str) -> None:
        pass

    def waiting(self, owner: str, why: str) -> None:
        print(printable(f"{owner}: {why}"), flush=True)

    def done(self, outcome: Outcome) -> None:
        if not self._quiet and outcome.action not in _IN_SUMMARY:
            print(printable(f"{outcome.owner}: {outcome}"), flush=True)

    def failed(self, owner: str, error: str) -> None:
        if not self._quiet:
            print(self._failures.add(owner, error), flush=True)


class _Board:
    def __init__(self) -> None:
        from rich.live import Live

        self._counts: defaultdict[str, Counter[Action]] = defaultdict(Counter)
        self._failures = _Failures()
        self._latest: dict[str, str] = {}
        self._changing = threading.Lock()
        self._live = Live(get_renderable=self._table, transient=True, refresh_per_second=4)

    def working(self, owner: str, what: str) -> None:
        with self._changing:
            self._latest.pop(owner, None)
            self._latest[owner] = what.partition("\n")[0]
        self._live.start()  # not before, so that it cannot hide a question

    def waiting(self, owner: str, why: str) -> None:
        self.working(owner, why)

    def done(self, outcome: Outcome) -> None:
        with self._changing:
            self._counts[outcome.owner][outcome.action] += 1
        self.working(outcome.owner, str(outcome))

    def failed(self, owner: str, error: str) -> None:
        self.working(owner, error)
        self._live.console.out(self._failures.add(owner, error), style="red", highlight=False)

    def close(self) -> None:
        self._live.stop()

    def _table(self) -> "Table":
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        with self._changing:
            for owner in sorted(list(self._latest)[-_ROWS:]):
                counts = self._counts[owner]
                tally = " ".join(
                    f"{sign}{counts[action]}" for action, sign in _SIGNS.items() if counts[action]
                )
                latest = Text(printable(self._latest[owner]), "dim", no_wrap=True, overflow="ellipsis")
                table.add_row(Text(owner, "red" if owner in self._failures.owners else "bold"), tally, latest)
            if len(self._latest) > _ROWS:
                table.add_row(f"and {len(self._latest) - _ROWS} more")
        return table


def planned_lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Deletions first, and all of them."""
    for action in Action:
        sign = _SIGNS.get(action, "=")
        listed = sorted((each.owner, each.what, each.reason) for each in outcomes if each.action is action)
        shown = listed if action is Action.DELETE else listed[:_LISTED]
        for owner, what, reason in shown:
            yield f"  {sign} {owner}: {what}" + (f" ({reason})" if reason else "")
        if len(shown) < len(listed):
            yield f"  {sign} and {len(listed) - len(shown)} more"


def ask(planned: Sequence[Outcome]) -> None:
    print(printable("\n".join(planned_lines(planned))))
    if not sys.stdin.isatty():
        raise Refused("nothing was changed. Without a terminal to ask on, pass --yes.")
    if input(f"{_tally(planned, planned=True)}. Go on? [y/N] ").strip().lower() not in ("y", "yes"):
        raise Refused("nothing was changed.")


def _tally(outcomes: Sequence[Outcome], *, planned: bool) -> str:
    counts = Counter(each.action for each in outcomes)
    words = _PLANNED if planned else {}
    return ", ".join(f"{counts[action]} {words.get(action, action)}" for action in Action if counts[action])


def summary_lines(report: "Report", *, planned: bool = False) -> Iterator[str]:
    outcomes = report.final_outcomes()
    held_back = [each for each in outcomes if each.action is Action.HOLD_BACK]
    if planned:
        yield from planned_lines(outcomes)
    yield from (f"warning: {each}" for each in report.warnings)
    if not planned:
        yield from (str(each) for each in outcomes if each.action is Action.KEEP)
    yield from (f"{each.owner}: {each.reason}" for each in held_back)
    yield _last_line(report, outcomes, planned)


def _last_line(report: "Report", outcomes: Sequence[Outcome], planned: bool) -> str:
    changes = [each for each in outcomes if each.action is not Action.HOLD_BACK]
    failed = sorted(owner for owner, errors in report.errors.items() if errors)
    waiting = sorted({each.owner for each in outcomes if each.action is Action.HOLD_BACK}.difference(failed))
    parts = ["No changes"]
    if changes:
        parts = [f"{_tally(changes, planned=planned)} for {some(sorted({each.owner for each in changes}))}"]
    if unchanged := sum(report.unchanged.values()):
        parts.append(f"{unchanged} unchanged")
    if waiting:
        parts.append(f"held back: {some(waiting)}")
    if failed:
        parts.append(f"FAILED: {some(failed)}")
    return "; ".join(parts) + "."


def error_lines(report: "Report") -> Iterator[str]:
    owners_of: dict[str, list[str]] = {}
    for owner, errors in sorted(report.errors.items()):
        for error in errors:
            owners_of.setdefault(error, []).append(owner)
    return (f"error: {some(owners)}: {error}" for error, owners in owners_of.items())
