"""Chooses which copy of a program to run."""

import os
import shutil
from functools import cache
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.programs.catalog import Program, dotted, program_named
from fleettree.programs.environment import bin_directory
from fleettree.programs.versions import version_of


class MissingProgram(FleetError):
    """No usable copy is on PATH or in the cache."""


def find(name: str) -> Path:
    """The first copy on PATH that is new enough. The cache comes last, wherever PATH has it."""
    cached = str(bin_directory())
    folders = [each for each in os.environ.get("PATH", os.defpath).split(os.pathsep) if each != cached]
    return _find(name, (*folders, cached))


@cache
def _find(name: str, search_paths: tuple[str, ...]) -> Path:
    program = program_named(name)
    copies = (shutil.which(name, path=search_path) for search_path in search_paths)
    faults = []
    for path in dict.fromkeys(Path(copy).absolute() for copy in copies if copy):
        fault = fault_of(program, path)
        if fault is None:
            return path
        faults.append(f"{path} {fault}")
    wanted = f"{name} {dotted(program.minimum)} or newer" if program.minimum else name
    reason = " and ".join(faults) or f"it is neither on PATH nor in {bin_directory()}"
    raise MissingProgram(f"{wanted} is needed, but {reason}. Run `fleettree tools install`.")


def fault_of(program: Program, path: Path) -> str | None:
    """Why this copy will not do."""
    if not program.minimum:
        return None
    version = version_of(program, path)
    if version is None:
        return "does not report a version"
    return f"is version {dotted(version)}" if version < program.minimum else None
