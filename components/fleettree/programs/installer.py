"""Installs programs from conda-forge.

They are self-contained Go programs, so their packages are unpacked without dependencies in a staging folder,
and only the programs move to the bin directory.
"""

import fcntl
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.programs.catalog import Program, dotted, program_named
from fleettree.programs.environment import bin_directory, cache_directory
from fleettree.programs.lookup import MissingProgram, fault_of, find

Progress = Callable[[str], None]


def install(names: Iterable[str], progress: Progress) -> None:
    """Installs those that `find` does not find."""
    missing = _missing(map(program_named, dict.fromkeys(names)))
    if not missing:
        return
    try:
        with _staging(progress) as staging:
            # Another run may have installed some while this one waited for the lock.
            if missing := _missing(missing):
                _install(missing, staging, progress)
    except OSError as error:
        raise FleetError(
            f"Cannot install programs into {cache_directory()}: {error}. "
            "Set FLEETTREE_CACHE to a folder that you can write to."
        ) from error


def _missing(programs: Iterable[Program]) -> list[Program]:
    missing = []
    for program in programs:
        try:
            find(program.name)
        except MissingProgram:
            missing.append(program)
    return missing


@contextmanager
def _staging(progress: Progress) -> Iterator[Path]:
    """An empty folder that one run holds at a time."""
    bin_directory().mkdir(parents=True, exist_ok=True)
    staging = cache_directory() / "staging"
    with (cache_directory() / "install.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another installation to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(staging, ignore_errors=True)  # What a killed run left.
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _install(programs: list[Program], staging: Path, progress: Progress) -> None:
    import asyncio  # Slow to import, and every process that runs a program imports this module.

    names = ", ".join(program.name for program in programs)
    progress(f"Looking up {names} on conda-forge")
    try:
        unpacked = asyncio.run(_unpack(programs, staging, progress))
    except Exception as error:  # rattler's errors have no common base class.
        raise FleetError(
            f"Could not download {names} from conda-forge: {str(error).strip()}\n"
            "Check the network and run `fleettree tools install` again, or put the programs on PATH."
        ) from error
    for program in programs:
        _publish(program, unpacked)
        progress(f"Installed {bin_directory() / program.name}")


async def _unpack(programs: list[Program], staging: Path, progress: Progress) -> Path:
    import rattler

    specs = {
        package: f"{package} >={dotted(program.minimum or (0,))}"
        for program in programs
        for package in program.packages
    }
    solution = await rattler.solve(
        ["conda-forge"],
        list(specs.values()),
        gateway=rattler.Gateway(cache_dir=staging / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    records = [record for record in solution if record.name.normalized in specs]
    for record in records:
        progress(f"Downloading {record.name.normalized} {record.version} ({(record.size or 0) / 1e6:.0f} MB)")
    await rattler.install(records, staging / "prefix", cache_dir=staging / "packages", show_progress=False)
    return staging / "prefix" / "bin"


def _publish(program: Program, unpacked: Path) -> None:
    if fault := fault_of(program, unpacked / program.name):
        raise FleetError(f"The {program.name} from conda-forge {fault}. Put one that runs here on PATH.")
    # The program comes last: once it is there, so is all that it needs.
    for name in (*program.companions, program.name):
        (unpacked / name).replace(bin_directory() / name)
