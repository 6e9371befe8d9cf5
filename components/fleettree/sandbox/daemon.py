"""A detached process that any later process can recognise and end.

The daemon inherits a lock on its pid file. The kernel drops the lock when the daemon ends, so a pid that
has passed to another process is never taken for ours.
"""

import fcntl
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fleettree.errors import FleetError

_EXIT_SECONDS = 30
_REAP_SECONDS = 2
_LOG_LINES_SHOWN = 5


@dataclass(frozen=True)
class Daemon:
    directory: Path
    name: str

    @property
    def log(self) -> Path:
        return self.directory / f"{self.name}.log"

    @property
    def pid_file(self) -> Path:
        return self.directory / f"{self.name}.pid"

    def start(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        """Does nothing if it runs already. It inherits no variables: a proxy or ETCD_* would misdirect."""
        if self.is_running():
            return
        with self.pid_file.open("w") as pid_file, self.log.open("ab") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = subprocess.Popen(
                command,
                cwd=self.directory,
                env=environment or {},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
            )
            pid_file.write(str(process.pid))
        threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie.

    def is_running(self) -> bool:
        try:
            with self.pid_file.open() as pid_file:
                fcntl.flock(pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def require_running(self) -> None:
        if not self.is_running():
            last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:])
            raise FleetError(f"The sandbox's {self.name} has exited. {self.log} ends:\n{last_lines}")


def kill(daemons: Iterable[Daemon]) -> None:
    """Ends them at once. A graceful API server would wait a minute for its watchers."""
    running = {daemon: int(daemon.pid_file.read_text()) for daemon in daemons if daemon.is_running()}
    for pid in running.values():
        _signal(pid, signal.SIGKILL)
    if not eventually(lambda: not any(daemon.is_running() for daemon in running), _EXIT_SECONDS):
        raise FleetError(f"The sandbox's processes {sorted(running.values())} did not all end. Try again.")
    # Only their parent can clear them from the process table, and it may never do so.
    eventually(lambda: not any(_signal(pid, 0) for pid in running.values()), _REAP_SECONDS)


def _signal(pid: int, number: int) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
        return True
    return False


def eventually(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
