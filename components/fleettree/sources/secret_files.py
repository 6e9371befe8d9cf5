"""Gives Helm a secret under a file's name, without writing it to a disk.

The name is a named pipe's, so nothing is left of the secret however the run ends. /dev/fd cannot do this:
Helm opens its files many times, and on macOS each opening goes on from where the last one stopped.
"""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Runs when its input closes, so also after `kill -9`. Opening the pipe wakes whoever waits at either end.
_CLEAN_UP = 'read -r _; mv "$1" "$1.done" && exec 3<>"$1.done/file" && rm -r "$1.done"'


@contextmanager
def secret_file(text: str) -> Iterator[str]:
    """Yields a path that reads as `text` each time it is opened, by one reader at a time."""
    folder = tempfile.mkdtemp(prefix="fleettree-")
    pipe = Path(folder, "file")
    os.mkfifo(pipe, 0o600)
    with subprocess.Popen(
        ["/bin/sh", "-c", _CLEAN_UP, "fleettree-clean-up", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
        start_new_session=True,
    ):
        threading.Thread(target=_serve, args=(pipe, text.encode()), daemon=True).start()
        yield str(pipe)


def _serve(pipe: Path, data: bytes) -> None:
    following = pipe.with_name("next")
    with suppress(FileNotFoundError):
        while True:
            with suppress(BrokenPipeError), os.fdopen(os.open(pipe, os.O_WRONLY), "wb") as writer:
                # The next reader gets a pipe of its own. Otherwise this one could be sent the text twice.
                os.mkfifo(following, 0o600)
                following.replace(pipe)
                writer.write(data)
