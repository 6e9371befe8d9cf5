"""Where server-side apply does other than `kubectl apply` and Helm 3, and what closes each gap."""

import base64
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CRD, REGISTRATIONS, SECRET, Ref

_CLUSTER_ROLE = ("rbac.authorization.k8s.io", "ClusterRole")
_STRATEGY_FIELDS = {"Deployment": "strategy", "StatefulSet": "updateStrategy", "DaemonSet": "updateStrategy"}
# The lists that Kubernetes lets repeat a key, with the fields of that key and their defaults.
_LIST_KEYS: dict[str, Json] = {
    "env": {"name": None},
    "imagePullSecrets": {"name": None},
    "secrets": {"name": None},
    "hostAliases": {"ip": None},
    "ports": {"containerPort": None, "protocol": "TCP"},
}


def as_applied(manifest: Json) -> Json:
    """Rewrites a manifest so that applying it settles."""
    kind = Ref.of(manifest).group_kind
    if kind == SECRET:
        return _with_encoded_texts(manifest)
    if kind == _CLUSTER_ROLE and manifest.get("aggregationRule"):
        return {key: value for key, value in manifest.items() if key != "rules"}  # a controller writes them
    if kind in REGISTRATIONS:
        return dict(_without_empty_bundles(manifest))
    if kind == CRD and (conversion := (manifest.get("spec") or {}).get("conversion")):
        return manifest | {"spec": manifest["spec"] | {"conversion": _without_empty_bundles(conversion)}}
    return manifest


def _with_encoded_texts(secret: Json) -> Json:
    """Apply does not track stringData, so a key taken out of it would stay for ever."""
    texts = secret.get("stringData")
    if not isinstance(texts, dict) or not all(isinstance(each, str | None) for each in texts.values()):
        return secret
    encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in texts.items()}
    rest = {key: value for key, value in secret.items() if key != "stringData"}
    return rest | {"data": (secret.get("data") or {}) | encoded}


def _without_empty_bundles(value: Any) -> Any:
    """An empty caBundle is a place for an injector to fill, which an apply would empty again."""
    if isinstance(value, list):
        return [_without_empty_bundles(each) for each in value]
    if isinstance(value, dict):
        return {key: _without_empty_bundles(each) for key, each in value.items() if each or key != "caBundle"}
    return value


def strategy_switch(manifest: Json, live: Json) -> Json | None:
    """Builds the merge patch that must come first if a workload leaves RollingUpdate.

    The server filled in `rollingUpdate`, so no apply removes it, and the other strategies forbid it.
    """
    ref = Ref.of(manifest)
    if ref.group != "apps" or (field := _STRATEGY_FIELDS.get(ref.kind)) is None:
        return None
    wanted = (manifest.get("spec") or {}).get(field)
    if not isinstance(wanted, dict) or wanted.get("rollingUpdate"):
        return None
    if wanted.get("type") in (None, "RollingUpdate") or live["spec"][field]["type"] != "RollingUpdate":
        return None
    return {"spec": {field: {"type": wanted["type"], "rollingUpdate": None}}}


def without_repeats(manifest: Json) -> Json:
    """Apply refuses a list that has a key twice, such as two env entries of one name. The last one stays."""
    ref = Ref.of(manifest)
    if not ref.built_in or ref.group_kind == CRD:
        return manifest
    return dict(_without_repeats(manifest, ""))


def _without_repeats(value: Any, field: str) -> Any:
    if isinstance(value, dict):
        return {key: _without_repeats(each, key) for key, each in value.items()}
    if not isinstance(value, list):
        return value
    if _is_keyed(value, field):
        return list({_key(each, field): each for each in value}.values())
    return [_without_repeats(each, "") for each in value]


def with_repeats(applied: Any, manifest: Any, field: str = "") -> Any:
    """Puts the manifest's lists back, into the result of applying it without its repeats."""
    if isinstance(applied, dict) and isinstance(manifest, dict):
        return {key: with_repeats(each, manifest.get(key), key) for key, each in applied.items()}
    if not (isinstance(applied, list) and isinstance(manifest, list)):
        return applied
    if _is_keyed(manifest, field):
        return _restore_keyed_list(applied, manifest, field)
    return _restore_inside_items(applied, manifest)


def _restore_keyed_list(applied: list[Any], manifest: list[Any], field: str) -> list[Any]:
    keys = {_key(each, field) for each in manifest}
    others = [each for each in applied if _key(each, field) not in keys]
    has_repeats = len(keys) < len(manifest)
    return manifest + others if has_repeats else applied


def _restore_inside_items(applied: list[Any], manifest: list[Any]) -> list[Any]:
    """Items are paired by name, as containers are."""
    named = {each.get("name"): each for each in manifest if isinstance(each, dict)}
    return [
        with_repeats(each, named.get(each.get("name"))) if isinstance(each, dict) else each
        for each in applied
    ]


def _is_keyed(items: list[Any], field: str) -> bool:
    if field not in _LIST_KEYS:
        return False
    first = next(iter(_LIST_KEYS[field]))
    return all(isinstance(each, dict) and first in each for each in items)


def _key(item: Json, field: str) -> tuple[str, ...]:
    return tuple(str(item.get(name, default)) for name, default in _LIST_KEYS[field].items())
