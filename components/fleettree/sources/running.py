"""Runs the programs that fetch, build and decrypt, and says whether fetching is allowed."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from fleettree import programs
from fleettree.errors import FleetError

OFFLINE_VARIABLE = "FLEETTREE_OFFLINE"


class ProgramFailed(FleetError):
    """Its text is what the program said, on one line."""


def output_of(
    program: Path | str,
    arguments: Sequence[str],
    *,
    environment: Mapping[str, str] | None = None,
    seconds: float = 120,
) -> bytes:
    try:
        done = subprocess.run(
            [program, *arguments],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            env=environment or programs.child_environment(),
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise FleetError(f"{Path(program).name} gave no answer in {seconds:.0f} s") from None
    if done.returncode:
        raise ProgramFailed(" ".join(done.stderr.decode(errors="replace").split()))
    return done.stdout


def refuse_if_offline(what: str) -> None:
    if os.environ.get(OFFLINE_VARIABLE):
        raise FleetError(
            f"{what} is not both pinned and cached, and {OFFLINE_VARIABLE} forbids fetching it. "
            "Run `fleettree lock` without that variable"
        )
