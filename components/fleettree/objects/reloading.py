"""Stamps a workload's Pods with a checksum of the ConfigMaps and Secrets that they use."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import merge_values
from fleettree.objects.kinds import Ref

CHECKSUM = "fleettree.dev/config-checksum"

_RESTARTABLE = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_KIND_AT = dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap") | dict.fromkeys(
    ("secret", "secretRef", "secretKeyRef"), "Secret"
)


def configs_in(manifests: Iterable[Json]) -> Json:
    """The data of each ConfigMap and Secret, by its kind, namespace and name."""
    return {
        _name(Ref.of(each), each["kind"], Ref.of(each).name): [
            each.get(field) for field in ("data", "stringData", "binaryData")
        ]
        for each in manifests
        if each["apiVersion"] == "v1" and each["kind"] in _KIND_AT.values()
    }


def checksum(data: object) -> str:
    return hashlib.sha256(to_json(data).encode()).hexdigest()[:16]


def with_checksum(manifest: Json, configs: Json) -> Json:
    """Returns the very same manifest unless it is a workload that uses one of the configs."""
    ref = Ref.of(manifest)
    if ref.group_kind not in _RESTARTABLE:
        return manifest
    names = [_name(ref, kind, name) for kind, name in sorted(set(_references(manifest.get("spec"))))]
    used = [configs[name] for name in names if name in configs]
    if not used:
        return manifest
    stamp = {"spec": {"template": {"metadata": {"annotations": {CHECKSUM: checksum(used)}}}}}
    return merge_values(manifest, stamp)


def _name(neighbour: Ref, kind: str, name: str) -> str:
    return f"{kind} {neighbour.namespace or 'default'}/{name}"


def _references(value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _KIND_AT and isinstance(item, dict):
                yield _KIND_AT[key], str(item.get("name") or item.get("secretName"))
            else:
                yield from _references(item)
