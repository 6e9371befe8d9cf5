"""The lock file, which pins charts and downloads to digests, and Git refs to commits."""

from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from fleettree.documents.remotes import without_password
from fleettree.documents.validation import validate
from fleettree.formats.fields import Model
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import parse, read_text

LOCK_FILE = "fleettree.lock"


class Pin(Model):
    version: str
    digest: str


class GitPin(Model):
    commit: str = Field(pattern=r"^[0-9a-f]{40}$")


class DownloadPin(Model):
    digest: str = Field(pattern=r"^sha256:[0-9a-f]{64}$")


class Lock(Model):
    charts: dict[str, Pin] = {}
    git: dict[str, GitPin] = {}
    downloads: dict[str, DownloadPin] = {}

    @property
    def names(self) -> list[str]:
        return [*self.charts, *self.git, *self.downloads]

    def without(self, drops: Callable[[str], bool]) -> "Lock":
        sections = {
            name: {key: pin for key, pin in pins.items() if not drops(key)}
            for name, pins in dict(self).items()
        }
        return Lock(**sections)


def is_remote(release: Json) -> bool:
    return bool(release.get("repository")) or "://" in release["chart"]


def lock_key(release: Json) -> str:
    """The chart as the document asks for it, version range and all."""
    repository = release.get("repository")
    source = f"{repository.rstrip('/')}/{release['chart']}" if repository else release["chart"]
    return f"{source} {release.get('version') or '*'}"


def git_key(url: str, ref: str) -> str:
    return f"{without_password(url)} {ref}"


def read_lock(root: Path) -> Lock:
    path = root / LOCK_FILE
    documents = parse(read_text(path, LOCK_FILE), LOCK_FILE, unique_keys=True) if path.exists() else []
    return validate(Lock, documents[0]) if documents else Lock()


def write_lock(root: Path, lock: Lock) -> None:
    used: Json = {"charts": {}} | lock.model_dump(exclude_defaults=True)
    sections = {name: dict(sorted(pins.items())) for name, pins in used.items()}
    (root / LOCK_FILE).write_text("# Written by `fleettree lock`.\n" + to_yaml(sections), "utf-8")
