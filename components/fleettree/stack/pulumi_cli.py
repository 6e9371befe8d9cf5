"""Runs the `pulumi` program for a short answer."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from fleettree import programs
from fleettree.errors import FleetError


class PulumiError(FleetError):
    pass


def pulumi(
    root: Path,
    stack: str | None,
    *arguments: str,
    stdin: str = "",
    variables: Mapping[str, str] | None = None,
) -> str:
    command = [
        str(programs.find("pulumi")),
        *arguments,
        "--non-interactive",
        *([f"--stack={stack}"] if stack else []),
    ]
    environment = {**os.environ, "PWD": _as_the_shell_spells(root), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    environment |= variables or {}
    done = subprocess.run(
        command, cwd=root, env=environment, input=stdin, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise PulumiError(explained(done.stderr.strip().removeprefix("error: "), stack))
    return done.stdout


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
