"""Bounded waits."""

import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from fleettree.errors import FleetError
from fleettree.formats.fields import seconds
from fleettree.kube.errors import ApiError, NotServed, TimedOut

T = TypeVar("T")

_LONGEST_PAUSE = 1.0
_CONFLICTS = 20
# In seconds: when a wait is first told of, then a new reason, and then the same one again.
_TELL_AFTER, _TELL_NEWS_AFTER, _TELL_AGAIN_AFTER = 2, 10, 60

# Set when the user interrupts the run: every wait then ends.
cancelled = threading.Event()
# Hears what is being awaited, of each Deadline that is made in this context.
listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


class Deadline:
    def __init__(self, duration: str) -> None:
        self.duration = duration
        self._end = time.monotonic() + seconds(duration)
        self._listener, self._told, self._told_at = listener.get(), "", time.monotonic()

    def tell(self, reason: str) -> None:
        """Says why the wait goes on, but not at every look."""
        interval = _TELL_AGAIN_AFTER if reason == self._told else _TELL_NEWS_AFTER
        if self._listener and time.monotonic() - self._told_at >= (interval if self._told else _TELL_AFTER):
            self._told, self._told_at = reason, time.monotonic()
            self._listener(f"waiting up to {self.duration}: {reason}")

    @property
    def remaining(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def ticks(self) -> Iterator[None]:
        """Yields at once, then ever more slowly, and one last time at the deadline."""
        pause = 0.02
        yield
        while self.remaining:
            if cancelled.wait(min(pause, self.remaining)):
                raise FleetError("the run was interrupted")
            pause = min(pause * 1.5, _LONGEST_PAUSE)
            yield


def wait_for(deadline: Deadline, why_not_ready: Callable[[], str | None]) -> None:
    """Until `why_not_ready` has nothing more to say."""
    reason = None
    for _ in deadline.ticks():
        if (reason := why_not_ready()) is None:
            return
        deadline.tell(reason)
    raise TimedOut(f"after {deadline.duration}, {reason}")


def retry(deadline: Deadline, attempt: Callable[[], T]) -> T:
    """Repeats a read-decide-write when the object changed under it, or its prerequisite is still coming."""
    conflicts, last = 0, None
    for _ in deadline.ticks():
        while True:
            try:
                return attempt()
            except NotServed as error:
                last = str(error)
            except ApiError as error:
                last = str(error)
                if error.code == 409 and (conflicts := conflicts + 1) < _CONFLICTS:
                    continue
                if error.code != 409 and not error.retryable:
                    raise
            break
        deadline.tell(last)
    raise TimedOut(f"after {deadline.duration}, still: {last}")
