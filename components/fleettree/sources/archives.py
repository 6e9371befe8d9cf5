"""Unpacks tar and zip archives so that nothing in them reaches outside their folder."""

import lzma
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from fleettree.errors import FleetError
from fleettree.formats.limits import MIB
from fleettree.sources.trees import Tree, real

MAX_UNPACKED_BYTES = 2048 * MIB
MAX_ENTRIES = 500_000
_BROKEN = (OSError, EOFError, ValueError, RuntimeError, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class _Entry:
    """A file if it has content, a link if it has a target, and else a folder."""

    name: str
    size: int = 0
    content: IO[bytes] | None = None
    target: str | None = None


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    """Gives an empty folder that becomes `destination` in one step, so no reader sees half of it."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        folder = real(Path(scratch, "new"))
        folder.mkdir()
        yield folder
        try:
            folder.rename(destination)
        except OSError:
            if not destination.is_dir():  # else another process was faster
                raise


def is_archive(file: Path) -> bool:
    try:
        return _is_zip(file) or tarfile.is_tarfile(file)
    except EOFError:  # it is compressed and cut short, which unpacking reports
        return True


def unpack(archive: Path, destination: Path, shown: str) -> None:
    try:
        with new_folder(destination) as folder:
            entries = _zip_entries(archive) if _is_zip(archive) else _tar_entries(archive)
            _add_links(_write_files(entries, folder), folder)
    except (*_BROKEN, zlib.error, lzma.LZMAError) as error:
        raise FleetError(f"{shown} cannot be unpacked: {getattr(error, 'strerror', None) or error}") from None


def _is_zip(archive: Path) -> bool:
    """zipfile.is_zipfile looks at the end, and so also takes a tar whose last file is a zip."""
    with archive.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04"


def _tar_entries(archive: Path) -> Iterator[_Entry]:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile():
                yield _Entry(member.name, member.size, tar.extractfile(member))
            elif member.issym():
                yield _Entry(member.name, target=member.linkname)
            elif member.islnk():
                way = os.path.relpath(_inside(member.linkname), _inside(member.name).parent)
                yield _Entry(member.name, target=way)
            elif member.isdir():
                yield _Entry(member.name)


def _zip_entries(archive: Path) -> Iterator[_Entry]:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            with zipped.open(member) as content:
                if stat.S_ISLNK(member.external_attr >> 16):
                    yield _Entry(member.filename, target=os.fsdecode(content.read(4096)))
                else:
                    yield _Entry(member.filename, member.file_size, None if member.is_dir() else content)


def _inside(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"its entry {name!r} leads out of it")
    return path


def _write_files(entries: Iterator[_Entry], folder: Path) -> dict[Path, str]:
    """Returns the links, which are made last so that nothing is written through one."""
    links: dict[Path, str] = {}
    size = 0
    for count, entry in enumerate(entries):
        size += entry.size
        if size > MAX_UNPACKED_BYTES or count >= MAX_ENTRIES:
            raise ValueError(f"it holds more than {MAX_UNPACKED_BYTES // MIB} MiB or {MAX_ENTRIES} entries")
        path = folder / _inside(entry.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.content is not None:
            with path.open("wb") as file:
                shutil.copyfileobj(entry.content, file)
        elif entry.target is not None:
            links[path] = entry.target
        else:
            path.mkdir(exist_ok=True)
    return links


def _add_links(links: dict[Path, str], folder: Path) -> None:
    """A link that leads out is made to dangle: it is an error where it is used, and harmless elsewhere."""
    for path, target in links.items():
        path.symlink_to(target)
    tree = Tree(folder)
    for path in [each for each in links if not tree.holds(each)]:
        path.unlink()
        path.symlink_to(os.path.relpath(folder.parent / "outside", path.parent))
