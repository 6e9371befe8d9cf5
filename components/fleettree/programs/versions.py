"""Asks a program for its version once, and remembers the answer until the file changes."""

import hashlib
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from fleettree.programs.catalog import Program, Version, dotted
from fleettree.programs.environment import cache_directory, child_environment

_PROBE_SECONDS = 30


def version_of(program: Program, path: Path) -> Version | None:
    """None when the file does not run or prints no version."""
    record = _record_for(path)
    with suppress(OSError):
        if remembered := _parse(record.read_text()):
            return remembered
    version = _probe(program, path)
    if version:
        with suppress(OSError):  # A read-only cache only costs another probe.
            _remember(record, version)
    return version


def _record_for(path: Path) -> Path:
    status = path.stat()
    identity = repr((str(path.resolve()), status.st_size, status.st_mtime_ns))
    return cache_directory() / "versions" / hashlib.sha256(identity.encode()).hexdigest()


def _probe(program: Program, path: Path) -> Version | None:
    try:
        printed = subprocess.run(
            [path, *program.version_arguments],
            env=child_environment() | {"PULUMI_SKIP_UPDATE_CHECK": "true"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return _parse(printed.stdout)


def _parse(text: str) -> Version | None:
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else None


def _remember(record: Path, version: Version) -> None:
    record.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=record.parent, delete=False) as draft:
        draft.write(dotted(version))
    Path(draft.name).replace(record)
