"""Picks one context out of kubeconfig files. Nothing falls back to another context, or to no credentials."""

import io
import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from kubernetes.config.config_exception import ConfigException
from kubernetes.config.kube_config import KubeConfigMerger

from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.kube.errors import BadKubeconfig

_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_reading = threading.Lock()


def kubeconfig_files(root: Path, given: str | None) -> list[Path]:
    names = [given] if given else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [root / Path(name).expanduser() for name in names if name]
    if not any(path.is_file() for path in paths):
        raise BadKubeconfig(f"there is no kubeconfig at {some(name for name in names if name)}")
    return [path for path in paths if path.is_file()]


def contexts_in(root: Path, given: str | None) -> list[str]:
    return list(_entries(_read(root, given), "contexts"))


def from_file(root: Path, given: str | None, context: str | None) -> Json:
    return _single(_read(root, given), context, given or "the default kubeconfig")


def from_text(text: str, context: str | None, shown: str, *, trusted: bool) -> Json:
    """Whoever can write Secrets can write this kubeconfig, so it may not run or read anything here."""
    merged = _merge(io.StringIO(text), shown)
    contexts = list(_entries(merged, "contexts"))
    chosen = context or (contexts[0] if len(contexts) == 1 else merged.get("current-context"))
    single = _single(merged, chosen, shown)
    fields = {*single["users"][0]["user"], *single["clusters"][0]["cluster"]}
    if not trusted and (local := sorted(fields & {"exec", "auth-provider", *_PATH_FIELDS})):
        raise BadKubeconfig(f"{shown} uses {some(local)}: a kubeconfig in a Secret must be self-contained")
    return single


def _read(root: Path, given: str | None) -> Json:
    stamped = tuple((str(path), path.stat().st_mtime_ns) for path in kubeconfig_files(root, given))
    with _reading:
        return _merged_files(stamped)


@lru_cache(maxsize=64)
def _merged_files(stamped: tuple[tuple[str, int], ...]) -> Json:
    paths = os.pathsep.join(path for path, _ in stamped)
    return _merge(paths, paths)


def _merge(source: str | io.StringIO, shown: str) -> Json:
    try:
        config = KubeConfigMerger(source).config
        return dict(getattr(config, "value", config))
    except (
        yaml.YAMLError,
        ConfigException,
        OSError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
    ) as error:
        # The parser's own message quotes the line, which may be a key.
        mark = getattr(error, "problem_mark", None)
        raise BadKubeconfig(
            f"{shown}{f':{mark.line + 1}' if mark else ''} is not a readable kubeconfig"
        ) from None


def _entries(config: Json, section: str) -> dict[str, Any]:
    return {entry["name"]: entry for entry in config.get(section) or ()}


def _single(config: Json, context: str | None, shown: str) -> Json:
    """A kubeconfig of that one context, which works from any folder."""

    def entry(kind: str, name: str | None) -> Json:
        entries = _entries(config, f"{kind}s")
        if name not in entries:
            raise BadKubeconfig(f"{shown} has no {kind} {name!r}. It has: {some(entries) or 'none'}")
        node = entries[name]
        folder = Path(node.path).parent if hasattr(node, "path") else Path.cwd()
        return _anchored(getattr(node, "value", node).get(kind) or {}, folder)

    chosen = entry("context", context)
    cluster = entry("cluster", chosen.get("cluster"))
    if not cluster.get("server"):
        raise BadKubeconfig(f"{shown} gives no server for the context {context!r}")
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "fleet",
        "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "fleet"}}],
        "clusters": [{"name": "fleet", "cluster": cluster}],
        "users": [{"name": "fleet", "user": entry("user", chosen.get("user"))}],
    }


def _anchored(fields: Json, folder: Path) -> Json:
    anchored: Json = {
        key: str(folder / value) if key in _PATH_FIELDS else value for key, value in fields.items() if value
    }
    if "/" in anchored.get("exec", {}).get("command", ""):
        anchored["exec"] = anchored["exec"] | {"command": str(folder / anchored["exec"]["command"])}
    return anchored
