"""Runs the `pulumi` program for a short answer."""

import subprocess
from pathlib import Path

from fleettree import programs
from fleettree.errors import FleetError


class PulumiError(FleetError):
    pass


def pulumi(root: Path, stack: str | None, *arguments: str, stdin: str = "") -> str:
    command = [
        str(programs.find("pulumi")),
        *arguments,
        "--non-interactive",
        *([f"--stack={stack}"] if stack else []),
    ]
    done = subprocess.run(command, cwd=root, input=stdin, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise PulumiError(explained(done.stderr.strip().removeprefix("error: "), stack))
    return done.stdout


def explained(error: str, stack: str | None) -> str:
    if "stack is currently locked" in error:
        locks = [line.strip() for line in error.splitlines() if "created by" in line]
        return (
            f"the stack is locked: {'; '.join(locks)}\nIf that run is no longer alive, clear its lock with: "
            f"pulumi cancel --yes --stack {stack}"
        )
    return f"pulumi: {error}"
