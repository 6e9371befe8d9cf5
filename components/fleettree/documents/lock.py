"""The lock file, which pins each remote chart to a version and the digest of its archive."""

from pathlib import Path

from fleettree.documents.validation import validate
from fleettree.formats.fields import Model
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import parse, read_text

LOCK_FILE = "fleettree.lock"


class Pin(Model):
    version: str
    digest: str


class Lock(Model):
    charts: dict[str, Pin] = {}


def is_remote(release: Json) -> bool:
    return bool(release.get("repository")) or "://" in release["chart"]


def lock_key(release: Json) -> str:
    """The chart as the document asks for it, version range and all."""
    repository = release.get("repository")
    source = f"{repository.rstrip('/')}/{release['chart']}" if repository else release["chart"]
    return f"{source} {release.get('version') or '*'}"


def read_lock(root: Path) -> Lock:
    path = root / LOCK_FILE
    documents = parse(read_text(path, LOCK_FILE), LOCK_FILE, unique_keys=True) if path.exists() else []
    return validate(Lock, documents[0]) if documents else Lock()


def write_lock(root: Path, lock: Lock) -> None:
    charts = {key: pin.model_dump() for key, pin in sorted(lock.charts.items())}
    (root / LOCK_FILE).write_text("# Written by `fleettree lock`.\n" + to_yaml({"charts": charts}), "utf-8")
