"""Runs the `pulumi` program for a short answer."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from fleettree import programs
from fleettree.errors import FleetError

T = TypeVar("T")

_ATTEMPTS = 4


class PulumiError(FleetError):
    pass


def pulumi(
    root: Path,
    stack: str | None,
    *arguments: str,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    environment = {**os.environ, "PWD": _as_the_shell_spells(root), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    environment |= variables or {}

    def run(*words: str) -> subprocess.CompletedProcess[str]:
        command = [str(programs.find("pulumi")), *words, "--non-interactive"]
        return subprocess.run(
            command, cwd=root, env=environment, input=stdin, capture_output=True, encoding="utf-8"
        )

    asked = (*arguments, f"--stack={stack}") if stack else arguments
    done = run(*asked)
    if done.stderr.strip().endswith("EOF") and (backend := run("whoami", "--json")).returncode == 0:
        _discard_torn_metadata(root, json.loads(backend.stdout)["url"])
        done = run(*asked)
    if done.returncode:
        raise PulumiError(explained(done.stderr.strip().removeprefix("error: "), stack))
    return done.stdout


def read_with_retries(read: Callable[[], T]) -> T:
    """The file backend cannot be read or listed for a moment each time that any run saves its state."""
    for _ in range(_ATTEMPTS - 1):
        with suppress(PulumiError):
            return read()
        time.sleep(0.2)
    return read()


def list_stacks(root: Path) -> list[str]:
    listed = read_with_retries(lambda: pulumi(root, None, "stack", "ls", "--json"))
    return [each["name"] for each in json.loads(listed)]


def _discard_torn_metadata(root: Path, backend: str) -> None:
    """The file backend replaces a state atomically, but not the `.attrs` file beside it.

    A kill can leave that empty. Pulumi then cannot load the state, though it does well without the file.
    """
    url = urlsplit(backend)
    if url.scheme != "file":
        return
    for each in (root / Path(url.netloc + unquote(url.path)).expanduser() / ".pulumi").rglob("*.attrs"):
        with suppress(FileNotFoundError):  # another run may be saving
            if not each.stat().st_size:
                each.unlink()


def _as_the_shell_spells(root: Path) -> str:
    """Pulumi remembers the selected stack by the folder's path, without following symbolic links."""
    here = Path(os.environ.get("PWD", root))
    return str(next((each for each in (here, *here.parents) if each.resolve() == root), root))


def explained(error: str, stack: str | None) -> str:
    if "stack is currently locked" in error:
        locks = [line.strip() for line in error.splitlines() if "created by" in line]
        return (
            f"the stack is locked: {'; '.join(locks)}\nIf that run is no longer alive, clear its lock with: "
            f"pulumi cancel --yes --stack {stack}"
        )
    return f"pulumi: {error}"
