"""Strategic merge as Kustomize does it: the lists of built-in kinds merge by key, all others are replaced."""

from typing import Any

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.formats.wording import dotted

Path = tuple[str, ...]
# The fields that identify a list's item. With none, the items are scalars that identify themselves.
MergeKeys = dict[Path, tuple[str, ...]]

_DIRECTIVE = "$patch"
_KEY_DEFAULTS = {"protocol": "TCP"}
_UNSUPPORTED = ("$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/")
_BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "extensions", "policy"} | {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination"),
        *("discovery", "events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization"),
        *("scheduling", "storage"),
    )
}


def _under(prefix: str, keys: MergeKeys) -> MergeKeys:
    return {(*prefix.split("."), *path): fields for path, fields in keys.items()}


_METADATA: MergeKeys = {("metadata", "finalizers"): (), ("metadata", "ownerReferences"): ("uid",)}
_CONTAINER: MergeKeys = {
    (): ("name",),
    ("env",): ("name",),
    ("ports",): ("containerPort", "protocol"),
    ("volumeDevices",): ("devicePath",),
    ("volumeMounts",): ("mountPath",),
}
_POD: MergeKeys = {
    **_METADATA,
    **_under("spec.containers", _CONTAINER),
    **_under("spec.initContainers", _CONTAINER),
    **_under("spec.ephemeralContainers", _CONTAINER),
    ("spec", "hostAliases"): ("ip",),
    ("spec", "imagePullSecrets"): ("name",),
    ("spec", "topologySpreadConstraints"): ("topologyKey", "whenUnsatisfiable"),
    ("spec", "volumes"): ("name",),
}
_KEYS_OF_KIND: dict[str, MergeKeys] = {
    **dict.fromkeys(
        ("DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"),
        _under("spec.template", _POD),
    ),
    "CronJob": _under("spec.jobTemplate.spec.template", _POD),
    "CSINode": {("spec", "drivers"): ("name",)},
    "MutatingWebhookConfiguration": {("webhooks",): ("name",)},
    "Node": {("spec", "podCIDRs"): ()},
    "Pod": _POD,
    "PodTemplate": _under("template", _POD),
    "Service": {("spec", "ports"): ("port", "protocol")},
    "ServiceAccount": {("secrets",): ("name",)},
    "ValidatingWebhookConfiguration": {("webhooks",): ("name",)},
}


def strategic_merge(manifest: Json, patch: Json) -> Json | None:
    """None if the patch deletes the object. The result shares what is unchanged with `manifest`."""
    built_in = manifest["apiVersion"].rpartition("/")[0] in _BUILT_IN_GROUPS
    keys = _METADATA | _KEYS_OF_KIND.get(manifest["kind"], {}) if built_in else {}
    return _merged_mapping(manifest, patch, (), keys)


def _merged(current: Any, patch: Any, path: Path, keys: MergeKeys) -> Any:
    if current is not None and patch is not None and _shape(current) != _shape(patch):
        raise FleetError(f"{dotted(path)} is {_shape(current)}, but the patch has {_shape(patch)} there")
    if isinstance(patch, dict):
        return _merged_mapping(current or {}, patch, path, keys)
    if isinstance(patch, list):
        return _merged_list(current or [], patch, path, keys)
    return patch


def _shape(value: Any) -> str:
    return "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else "a scalar"


def _directive(patch: Json) -> str:
    directive = patch.get(_DIRECTIVE, "merge")
    if directive not in ("merge", "replace", "delete"):
        raise FleetError(f"{_DIRECTIVE} must be merge, replace or delete")
    return str(directive)


def _merged_mapping(current: Json, patch: Json, path: Path, keys: MergeKeys) -> Json | None:
    directive = _directive(patch)
    if directive == "delete":
        return None
    merged = {} if directive == "replace" else dict(current)
    for key, value in patch.items():
        if key.startswith(_UNSUPPORTED):
            raise FleetError(f"Kustomize patches have no {key}; use {_DIRECTIVE} or a JSON Patch")
        if key == _DIRECTIVE:
            continue
        merged[key] = _merged(merged.get(key), value, (*path, key), keys)
        if merged[key] is None:
            del merged[key]
    return merged


def _merged_list(current: list[Any], patch: list[Any], path: Path, keys: MergeKeys) -> list[Any] | None:
    directive, items = _split_off_directive(patch)
    if directive == "delete":
        return None
    if path not in keys:
        if any(isinstance(item, dict) and _DIRECTIVE in item for item in items):
            raise FleetError(f"{dotted(path)} has no merge key, so {_DIRECTIVE} cannot pick an item of it")
        return items
    rest = [] if directive == "replace" else list(current)
    if not keys[path]:
        return items + [item for item in rest if item not in items]
    return _merged_by_key(rest, items, path, keys)


def _split_off_directive(patch: list[Any]) -> tuple[str, list[Any]]:
    """An item that holds nothing but a directive speaks for the whole list."""
    markers = [item for item in patch if isinstance(item, dict) and list(item) == [_DIRECTIVE]]
    items = [item for item in patch if item not in markers]
    directive = _directive(markers[0]) if markers else "merge"
    return directive, items


def _merged_by_key(rest: list[Any], items: list[Any], path: Path, keys: MergeKeys) -> list[Any]:
    """Kustomize's order: the patch's items first, except that where a second key is in use, old ones stay."""
    in_place = any(key in item for key in keys[path][1:] for item in rest + items if isinstance(item, dict))
    front = []
    for item in items:
        index = _index_of(item, rest, path, keys[path])
        merged = _merged_mapping({} if index is None else rest.pop(index), item, path, keys)
        if merged is None:
            continue
        if in_place and index is not None:
            rest.insert(index, merged)
        else:
            front.append(merged)
    return front + rest


def _index_of(item: Any, candidates: list[Any], path: Path, fields: tuple[str, ...]) -> int | None:
    """Where the item that `item` patches is. A patch may leave the second key out."""
    if not isinstance(item, dict) or item.get(fields[0]) is None:
        raise FleetError(f"each item of {dotted(path)} needs its merge key, {fields[0]}")
    wanted = {key: item[key] for key in fields if key in item}
    for index, candidate in enumerate(candidates):
        if isinstance(candidate, dict) and wanted.items() <= (_KEY_DEFAULTS | candidate).items():
            return index
    return None
