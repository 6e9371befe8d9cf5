"""Picks one context out of kubeconfig files. Nothing falls back to another context, or to no credentials."""

import os
import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from fleettree.errors import BadInput, some
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.kube import oidc
from fleettree.kube.errors import BadKubeconfig

_KINDS = ("context", "cluster", "user")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_reading = threading.Lock()


@dataclass
class _Merged:
    """Several files as kubectl merges them: the first to give a name wins."""

    current_context: str | None = None
    entries: dict[str, dict[str, Json]] = field(default_factory=lambda: {kind: {} for kind in _KINDS})

    def add(self, text: str, shown: str, folder: Path) -> None:
        # The errors' own messages can quote a line, which may be a key.
        try:
            documents = parse(text, shown)
            config = documents[0].value if documents else {}
            self.current_context = self.current_context or config.get("current-context")
            for kind in _KINDS:
                for entry in config.get(f"{kind}s") or ():
                    self.entries[kind].setdefault(entry["name"], _anchored(entry.get(kind) or {}, folder))
        except BadInput as error:
            raise BadKubeconfig(f"{error.problems[0].location} is not a readable kubeconfig") from None
        except (TypeError, KeyError, AttributeError):
            raise BadKubeconfig(f"{shown} is not a readable kubeconfig") from None


def kubeconfig_files(root: Path, given: str | None) -> list[Path]:
    names = [given] if given else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [root / Path(name).expanduser() for name in names if name]
    if not any(path.is_file() for path in paths):
        raise BadKubeconfig(f"there is no kubeconfig at {some(name for name in names if name)}")
    return [path for path in paths if path.is_file()]


def contexts_in(root: Path, given: str | None) -> list[str]:
    return list(_read(root, given).entries["context"])


def servers_in(root: Path, given: str | None) -> dict[str, str]:
    """Each context's address."""
    entries = _read(root, given).entries
    return {
        name: str(entries["cluster"].get(str(context.get("cluster")), {}).get("server", ""))
        for name, context in entries["context"].items()
    }


def from_file(root: Path, given: str | None, context: str | None) -> Json:
    shown = given or "the default kubeconfig"
    single = _single(_read(root, given), context, shown)
    if oidc.has_expired(user_of(single)):
        oidc.renew(kubeconfig_files(root, given), str(context))
        single = _single(_read(root, given), context, shown)
    return single


def from_text(text: str, context: str | None, shown: str, *, trusted: bool) -> Json:
    """Whoever can write Secrets can write this kubeconfig, so it may not run or read anything here."""
    merged = _Merged()
    merged.add(text, shown, Path.cwd())
    contexts = list(merged.entries["context"])
    chosen = context or (contexts[0] if len(contexts) == 1 else merged.current_context)
    single = _single(merged, chosen, shown)
    fields = {*user_of(single), *cluster_of(single)}
    if not trusted and (local := sorted(fields & {"exec", "auth-provider", *_PATH_FIELDS})):
        raise BadKubeconfig(f"{shown} uses {some(local)}: a kubeconfig in a Secret must be self-contained")
    return single


def cluster_of(single: Json) -> Json:
    cluster: Json = single["clusters"][0]["cluster"]
    return cluster


def user_of(single: Json) -> Json:
    user: Json = single["users"][0]["user"]
    return user


def with_user(single: Json, user: Json) -> Json:
    return single | {"users": [{"name": "fleet", "user": user}]}


def _read(root: Path, given: str | None) -> _Merged:
    stamped = tuple((path, path.stat().st_mtime_ns) for path in kubeconfig_files(root, given))
    with _reading:
        return _merge_files(stamped)


@lru_cache(maxsize=64)
def _merge_files(stamped: tuple[tuple[Path, int], ...]) -> _Merged:
    merged = _Merged()
    for path, _ in stamped:
        try:
            text = read_text(path, str(path))
        except BadInput as error:
            raise BadKubeconfig(str(error)) from None
        merged.add(text, str(path), path.parent)
    return merged


def _single(merged: _Merged, context: str | None, shown: str) -> Json:
    """Builds a kubeconfig of that one context, which works from any folder."""

    def entry(kind: str, name: str | None) -> Json:
        entries = merged.entries[kind]
        if name not in entries:
            raise BadKubeconfig(
                f"{shown} has no {kind} {name!r}. It has: {some(map(str, entries)) or 'none'}"
            )
        return entries[name]

    chosen = entry("context", context)
    cluster = entry("cluster", chosen.get("cluster"))
    if not cluster.get("server"):
        raise BadKubeconfig(f"{shown} gives no server for the context {context!r}")
    # A context may name no user, as one for `kubectl proxy` does.
    user = entry("user", chosen["user"]) if "user" in chosen else {}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "fleet",
        "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "fleet"}}],
        "clusters": [{"name": "fleet", "cluster": cluster}],
        "users": [{"name": "fleet", "user": user}],
    }


def _anchored(fields: Json, folder: Path) -> Json:
    anchored: Json = {
        key: str(folder / value) if key in _PATH_FIELDS else value for key, value in fields.items() if value
    }
    if "/" in anchored.get("exec", {}).get("command", ""):
        anchored["exec"] = anchored["exec"] | {"command": str(folder / anchored["exec"]["command"])}
    return anchored
