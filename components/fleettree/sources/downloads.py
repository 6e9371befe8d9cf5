"""Fetches a URL into the cache, which is keyed by digest."""

import hashlib
import shutil
import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from fleettree import programs
from fleettree.documents.lock import LOCK_FILE
from fleettree.documents.remotes import without_password
from fleettree.errors import FleetError, Refused
from fleettree.formats.limits import MIB
from fleettree.sources.archives import is_archive, new_folder, unpack
from fleettree.sources.running import refuse_if_offline

MAX_DOWNLOAD_BYTES = 512 * MIB
_SECONDS = 60


def file_name(url: str) -> str:
    name = PurePosixPath(urlsplit(url).path).name[-200:]
    return name if name.strip(".") else "download"


def file_of(digest: str) -> Path:
    return programs.cache_directory() / "downloads" / digest.removeprefix("sha256:")


def folder_of(url: str, digest: str) -> Path:
    """What an archive holds, or else the one file under its own name, which decides its format."""
    file = file_of(digest)
    if is_archive(file):
        folder = file.with_suffix(".unpacked")
        if not folder.is_dir():
            unpack(file, folder, without_password(url))
        return folder
    folder = file.with_suffix(".named") / file_name(url)
    if not folder.is_dir():
        with new_folder(folder) as new:
            shutil.copyfile(file, new / file_name(url))
    return folder


def fetch(url: str, pinned: str | None = None) -> str:
    """Returns the digest, whose file is then in the cache. The URL must have been checked."""
    if pinned and file_of(pinned).is_file():
        return pinned
    name, cache = without_password(url), file_of("-").parent
    refuse_if_offline(name)
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        file = Path(scratch, "download")
        try:
            digest = _save(name, file)
        except (OSError, HTTPException, ValueError) as error:
            raise FleetError(f"{name} cannot be fetched: {error}") from None
        if pinned and digest != pinned:
            raise Refused(
                f"{name} is no longer the file that {LOCK_FILE} pins ({digest}, not {pinned}). "
                "If it was changed on purpose, run: fleettree lock --update"
            )
        file.replace(file_of(digest))
    return digest


def _save(url: str, file: Path) -> str:
    digest = hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "fleettree"})
    with urllib.request.urlopen(request, timeout=_SECONDS) as response, file.open("wb") as output:
        while chunk := response.read(MIB):
            digest.update(chunk)
            output.write(chunk)
            if output.tell() > MAX_DOWNLOAD_BYTES:
                raise ValueError(f"it is larger than {MAX_DOWNLOAD_BYTES // MIB} MiB, which is the limit")
        # Half a manifest can be valid YAML, and the objects in the other half would be deleted.
        if getattr(response, "length", None):
            raise ValueError("the connection ended before the whole file had come")
    return f"sha256:{digest.hexdigest()}"
