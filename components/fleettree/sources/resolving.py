"""Finds the folder for a repository or a download: by the Fleet's `sources`, the lock and the cache."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from fleettree.documents.lock import DownloadPin, GitPin, Lock, git_key, lock_key, read_lock
from fleettree.documents.remotes import (
    Remote,
    check_download_url,
    check_git_url,
    check_ref,
    without_password,
)
from fleettree.errors import FleetError, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.paths import shown
from fleettree.sources import downloads, git
from fleettree.sources.addresses import repository_key
from fleettree.sources.archives import is_archive
from fleettree.sources.sops import SopsFile
from fleettree.sources.trees import Tree, real

T = TypeVar("T")


@dataclass(frozen=True)
class Pins:
    locked: Lock
    used: Lock = field(default_factory=Lock)  # fills up as things are fetched


_being_locked: ContextVar[Pins | None] = ContextVar("pins", default=None)


@contextmanager
def recording_pins(kept: Lock) -> Iterator[Lock]:
    """In the block, `kept` stands in for the lock file, and the result collects what any Sources uses."""
    pins = Pins(kept)
    token = _being_locked.set(pins)
    try:
        yield pins.used
    finally:
        _being_locked.reset(token)


class Sources:
    def __init__(self, root: Path, folders: Mapping[str, str] | None = None) -> None:
        self.project = Tree(root, confined=False)
        self._folders = {_mapping_key(*key.split("#", 1)): each for key, each in (folders or {}).items()}
        self._recorded = _being_locked.get()
        self._results: dict[Hashable, Any] = {}
        self.empty_files: dict[str, None] = {}  # manifests that were read, and held not even a comment
        self.unpinned: dict[str, None] = {}  # what was used and can change unseen, as the lock would name it

    @cached_property
    def pins(self) -> Pins:
        return self._recorded or Pins(read_lock(self.project.folder))

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keeps the result, or the error, for every later cluster that asks."""
        if key not in self._results:
            try:
                self._results[key] = compute()
            except FleetError as error:
                self._results[key] = error
        if isinstance(self._results[key], FleetError):
            raise self._results[key].with_traceback(None)
        return cast(T, self._results[key])

    def tree_of(self, entry: Remote) -> Tree:
        if entry.git:
            return self.repository(entry.git.url, entry.git.ref)
        return self.download(entry.url) if entry.url else self.project

    def mapped(self, url: str, ref: str = "HEAD") -> Tree | None:
        """The folder that the Fleet's `sources` gives for this ref, or else for every ref."""
        folder = self._folders.get(_mapping_key(url, ref), self._folders.get(_mapping_key(url)))
        if folder is None:
            return None
        root = self.project.folder
        if not (root / folder).is_dir():
            raise bad_input(
                f"the Fleet's `sources` gives {folder} for {without_password(url)}: no such folder"
            )
        name = shown(root, root / folder)
        return Tree(root / folder, "" if name == "." else f"{name}/")

    def chart_repository(self, url: str) -> str:
        """The URL, or the other URL or folder of charts that the Fleet's `sources` puts in its place."""
        return self._folders.get(_mapping_key(url), url)

    def repository(self, url: str, ref: str = "HEAD") -> Tree:
        return self.once(("git", url, ref), lambda: self.mapped(url, ref) or self._check_out(url, ref))

    def download(self, url: str) -> Tree:
        """What an archive holds, or a folder with just the one file."""
        return self.once(("download", url), lambda: self.mapped(url) or self._download(url))

    def only_file(self, url: str) -> str | None:
        """The name of the download's file in its tree. None for an archive."""
        name, tree = downloads.file_name(url), self.download(url)
        if not tree.fetched:
            return name if tree.path(name).is_file() else None
        return None if is_archive(downloads.file_of(self.digest_of(url))) else name

    def with_pin(self, release: Json) -> Json:
        """Adds what the lock has for a remote chart."""
        pin = self.pins.locked.charts.get(lock_key(release))
        if pin is None:
            self.unpinned[lock_key(release)] = None
        return release | {"pin": pin.model_dump()} if pin else release

    def knows_repository(self, url: str, ref: str) -> bool:
        return bool(self.mapped(url, ref)) or git_key(url, ref) in self.pins.locked.git

    def forget_download(self, url: str) -> None:
        """Keeps an address out of the lock that turned out to be a repository's web page."""
        self.pins.used.downloads.pop(without_password(url), None)
        self.unpinned.pop(without_password(url), None)

    def note_if_empty(self, tree: Tree, shown: str, content: str | bytes) -> None:
        """What was fetched is as its pin says, so only files here can be the result of a failed export."""
        if not (content.strip() or tree.fetched):
            self.empty_files[shown] = None

    def sops_file(self, path: Path, shown: str) -> SopsFile:
        """There is one for each file, so that it is decrypted once."""
        return self.once(("sops", path), lambda: SopsFile(path, shown))

    def commit_of(self, url: str, ref: str) -> str:
        """For a repository that has been fetched."""
        return self.pins.used.git[git_key(url, ref)].commit

    def digest_of(self, url: str) -> str:
        """For a download that has been fetched."""
        return self.pins.used.downloads[without_password(url)].digest

    def _check_out(self, url: str, ref: str) -> Tree:
        key = git_key(_checked(check_git_url, url), _checked(check_ref, ref))
        pin = self.pins.used.git.get(key) or self.pins.locked.git.get(key)
        commit = git.fetch(url, ref, pin.commit if pin else None)
        self.pins.used.git[key] = GitPin(commit=commit)
        if pin is None and ref != commit:
            self.unpinned[key] = None
        return Tree(real(git.folder_of(commit)), f"{without_password(url)}#{ref}/", fetched=True)

    def _download(self, url: str) -> Tree:
        key = without_password(_checked(check_download_url, url))
        pin = self.pins.used.downloads.get(key) or self.pins.locked.downloads.get(key)
        digest = downloads.fetch(url, pin.digest if pin else None)
        self.pins.used.downloads[key] = DownloadPin(digest=digest)
        if pin is None:
            self.unpinned[key] = None
        name = key if is_archive(downloads.file_of(digest)) else key.partition("?")[0].rpartition("/")[0]
        return Tree(real(downloads.folder_of(url, digest)), f"{name}/", fetched=True)


def _mapping_key(url: str, ref: str = "") -> tuple[str, str]:
    return repository_key(url), ref.removeprefix("refs/heads/").removeprefix("refs/tags/")


def _checked(check: Callable[[str], str], text: str) -> str:
    try:
        return check(text)
    except ValueError as error:
        raise bad_input(str(error)) from None
