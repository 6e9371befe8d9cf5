"""Stops a template that takes too much time or memory.

A thread looks at the running templates every few milliseconds, so a quick one pays next to nothing. A process
for each would cost more than the rendering, and macOS does not enforce a limit on a process's memory.
The thread cannot stop a single operation of Python's: those that make much from little are checked first.
"""

import ctypes
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from fleettree.errors import FleetError
from fleettree.formats import limits

T = TypeVar("T")

_TICK_SECONDS = 0.02
_PEAK_UNIT = 1 if sys.platform == "darwin" else 1024


class OverLimit(FleetError):
    pass


class _Stop(BaseException):
    """No `except Exception` in a library can swallow this."""


@dataclass(slots=True)
class _Rendering:
    seen: bool = False  # at the last tick, so that what has been used since is its doing
    seconds: float = 0
    memory: int = 0
    excess: str = ""
    ended: bool = False


class _Watchdog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[int, _Rendering] = {}  # by thread
        self._awake = False
        self._memory_limit = limits.MAX_TEMPLATE_MEMORY

    def watch(self, rendering: _Rendering) -> None:
        with self._lock:
            self._running[threading.get_ident()] = rendering
            if not self._awake:
                self._awake = True
                threading.Thread(target=self._patrol, daemon=True).start()

    def release(self) -> _Rendering | None:
        """Once this has returned, no _Stop reaches the calling thread."""
        with self._lock:
            return self._running.pop(threading.get_ident(), None)

    def _patrol(self) -> None:
        before = _usage()
        while self._awake_after_a_tick():
            with self._lock:
                now = _usage()
                for thread, rendering in self._running.items():
                    if not rendering.excess:
                        self._charge(rendering, now[0] - before[0], now[1] - before[1])
                    # Again at each tick: Python drops an exception that lands in a finalizer.
                    if rendering.excess and not rendering.ended:
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(
                            ctypes.c_ulong(thread), ctypes.py_object(_Stop)
                        )
                before = now

    def _awake_after_a_tick(self) -> bool:
        time.sleep(_TICK_SECONDS)
        with self._lock:
            self._awake = bool(self._running)
            return self._awake

    def _charge(self, rendering: _Rendering, seconds: float, memory: int) -> None:
        if rendering.seen:
            rendering.seconds += seconds / len(self._running)
            rendering.memory += memory
        rendering.seen = True
        if rendering.seconds > limits.MAX_TEMPLATE_SECONDS:
            rendering.excess = f"{limits.MAX_TEMPLATE_SECONDS} s of processor time"
        elif rendering.memory > self._memory_limit:
            rendering.excess = f"{limits.MAX_TEMPLATE_MEMORY // limits.MIB} MiB of memory"
            # Only the process's peak is known, and the next template could climb on from this one's.
            self._memory_limit = 0


def _usage() -> tuple[float, int]:
    """Returns the process's processor time, which a busy machine does not stretch, and its peak memory."""
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _PEAK_UNIT


_watchdog = _Watchdog()
# By template. Without this, each of a thousand clusters would use up the limit again.
_stopped: dict[str, str] = {}


def within_limits(template: str, render: Callable[[], T]) -> T:
    """Calls `render`, which renders the text `template`, and raises OverLimit if it has to be stopped."""
    if template in _stopped:
        raise OverLimit(_stopped[template])
    rendering = _Rendering()
    try:
        try:
            _watchdog.watch(rendering)
            result = render()
        finally:
            rendering.ended = True  # First, as a stop can land in any call. At most one comes after this.
            _watchdog.release()
        if rendering.excess:
            raise _Stop
        return result
    except _Stop as stop:
        _watchdog.release()  # The stop may have cut the first one short.
        _stopped[template] = f"takes more than {rendering.excess}, which is the limit"
        raise OverLimit(_stopped[template]).with_traceback(stop.__traceback__) from None


@contextmanager
def unwatched() -> Iterator[None]:
    """Surrounds what a template asks of the outside, which may wait, and must not be stopped halfway."""
    rendering = _watchdog.release()
    try:
        yield
    finally:
        if rendering:
            rendering.seen = False
            _watchdog.watch(rendering)
