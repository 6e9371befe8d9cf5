"""Passes SIGINT and SIGTERM on to the running engines, which then stop and save their state.

A terminal signals the whole process group, and a supervisor only this process. An engine must hear each
signal once, because a second makes it quit without saving.
"""

import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from fleettree.errors import FleetError

_engines: set[subprocess.Popen[bytes]] = set()
_interrupted = threading.Event()


class _Witness:
    """An idle process in our group, which dies of any signal that is sent to all of us."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def survived(self) -> bool:
        """Ends it. One that has a signal coming dies before it can answer."""
        return bool(self._process.communicate(b"alive")[0])


@contextmanager
def forwarding_interrupts() -> Iterator[None]:
    """For the main thread. While no engine runs, a signal raises KeyboardInterrupt."""
    witness: _Witness

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal witness
        _interrupted.set()
        if not (engines := list(_engines)):
            raise KeyboardInterrupt
        asked, witness = witness, _Witness()
        if asked.survived():
            for engine in engines:
                engine.send_signal(signal.SIGINT)

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    witness = _Witness()  # Only now: a child inherits an ignored signal, but not a handled one.
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        witness.survived()
        _interrupted.clear()


def refuse_if_interrupted() -> None:
    if _interrupted.is_set():
        raise FleetError("the run was interrupted")


@contextmanager
def interruptible(engine: subprocess.Popen[bytes]) -> Iterator[None]:
    _engines.add(engine)
    try:
        if _interrupted.is_set():  # since it was started
            engine.send_signal(signal.SIGINT)
        yield
    finally:
        _engines.discard(engine)
