"""Changes to one object: Kustomize's two kinds of patch, and fields left to another controller."""

import copy
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from fleettree.errors import FleetError, Location, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.wording import dotted, expected
from fleettree.formats.yaml_reading import parse
from fleettree.objects.reading import object_faults
from fleettree.objects.selectors import ObjectSelector
from fleettree.objects.strategic_merge import strategic_merge

_POINTER = re.compile(r"(/([^/~]|~[01])*)+")


def parse_patch(text: str, file: str) -> Json | list[Json]:
    documents = parse(text, file, unique_keys=True)
    if len(documents) != 1:
        raise bad_input(f"a patch is one YAML document, but this has {len(documents)}", Location(file))
    patch = documents[0].value
    if isinstance(patch, dict) or (isinstance(patch, list) and all(isinstance(op, dict) for op in patch)):
        return patch
    wanted = "a strategic merge patch (a mapping) or a JSON Patch (a list of mappings)"
    raise bad_input(expected(wanted, patch), documents[0].location)


def apply_patches(manifest: Json, patches: Sequence[Json]) -> Json | None:
    """Applies each {"patch", "target"} that picks the object. None if one deletes it.

    The inputs are not changed, but the result may share parts with them.
    """
    for entry in patches:
        if _picks(entry, manifest):
            patched = _patched(manifest, entry["patch"], entry.get("lenient", False))
            if patched is None:
                return None
            manifest = patched
    return manifest


@lru_cache(maxsize=1024)
def _selector(target: str) -> ObjectSelector:
    return ObjectSelector.model_validate_json(target)


def _picks(entry: Json, manifest: Json) -> bool:
    if entry.get("target") is not None:
        return _selector(to_json(entry["target"])).matches(manifest)
    patch = entry["patch"]
    if isinstance(patch, list):
        raise FleetError("a JSON Patch names no object; give it a target")
    return _is_named_by(patch, manifest)


def _is_named_by(patch: Json, manifest: Json) -> bool:
    named, own = patch.get("metadata"), manifest["metadata"]
    if not (patch.get("kind") and isinstance(named, dict) and named.get("name")):
        raise FleetError("a patch with no target needs kind and metadata.name")
    if (patch["kind"], named["name"]) != (manifest["kind"], own["name"]):
        return False
    if named.get("namespace") and named["namespace"] != (own.get("namespace") or "default"):
        return False
    return not patch.get("apiVersion") or _group(patch) == _group(manifest)


def _group(manifest: Json) -> str:
    return str(manifest["apiVersion"]).rpartition("/")[0]


def _patched(manifest: Json, patch: Json | list[Json], lenient: bool) -> Json | None:
    try:
        if isinstance(patch, list):
            return _checked(_json_patched(manifest, patch, lenient))
        merged = strategic_merge(manifest, patch)
        return None if merged is None else _checked(_with_identity(merged, manifest))
    except FleetError as error:
        metadata = manifest["metadata"]
        name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        style = "JSON Patch" if isinstance(patch, list) else "strategic merge patch"
        raise FleetError(f"the {style} fails on {manifest['kind']} {name}: {error}") from None


def _with_identity(merged: Json, original: Json) -> Json:
    """The names in a merge patch pick an object, or mean nothing: they never rename one."""
    metadata = dict(merged.get("metadata") or {})
    metadata.pop("namespace", None)
    metadata |= {key: value for key, value in original["metadata"].items() if key in ("name", "namespace")}
    return merged | {"apiVersion": original["apiVersion"], "kind": original["kind"], "metadata": metadata}


def _checked(patched: Json) -> Json:
    faults = [f"{dotted(path) or 'the result'}: {fault}" for path, fault in object_faults(patched)]
    if faults:
        raise FleetError("; ".join(faults))
    return patched


def _json_patched(manifest: Json, operations: list[Json], lenient: bool) -> Any:
    from jsonpath import JSONPatch, JSONPatchError, JSONPointerError  # slow to import, and seldom needed

    patched: Any = copy.deepcopy(manifest)
    for number, operation in enumerate(copy.deepcopy(operations), 1):
        try:
            if lenient and _removes_nothing(operation, patched):
                continue
            _make_parents(operation, patched, lenient)
            step_patch = JSONPatch([_as_kustomize_reads(operation, patched)], unicode_escape=False)
            patched = step_patch.apply(patched)
        except (JSONPatchError, JSONPointerError, TypeError, ValueError) as error:
            step = f"operation {number} ({operation.get('op')} {operation.get('path')})"
            raise FleetError(f"{step}: {_reason(error)}") from None
    return patched


def _removes_nothing(operation: Json, manifest: Any) -> bool:
    from jsonpath import JSONPointer

    if operation.get("op") != "remove" or not isinstance(operation.get("path"), str):
        return False
    return not JSONPointer(operation["path"], unicode_escape=False).exists(manifest)


def _make_parents(operation: Json, manifest: Any, lenient: bool) -> None:
    """Under Kustomize every object has annotations, since it keeps notes of its own there."""
    path = operation.get("path")
    if operation.get("op") not in ("add", "replace") or not isinstance(path, str):
        return
    if not (path.startswith("/metadata/annotations/") or (lenient and operation["op"] == "add")):
        return
    inner = manifest
    for key, following in pairwise(_keys_of(path)):
        # A missing list is not made: it would become a map with the key 0 or -.
        if isinstance(inner, dict) and inner.get(key) is None and not re.fullmatch(r"\d+|-", following):
            inner[key] = {}
        inner = _child(inner, key)


def _child(value: Any, key: str) -> Any:
    if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
        return value[int(key)]
    return value.get(key) if isinstance(value, dict) else None


def _keys_of(pointer: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def _as_kustomize_reads(operation: Json, manifest: Any) -> Json:
    """Kustomize lets `replace` set a key that is not there yet, and published patches rely on that."""
    from jsonpath import JSONPointer

    if operation.get("op") == "replace" and isinstance(operation.get("path"), str):
        parent, _ = JSONPointer(operation["path"], unicode_escape=False).resolve_parent(manifest)
        if isinstance(parent, dict):
            return operation | {"op": "add"}
    return operation


def _reason(error: Exception) -> str:
    """The library ends its text with the operation's index, which is always 0 here."""
    return re.sub(r" \(\w+:0\)$", "", str(error))


def without_fields(manifest: Json, pointers: Sequence[str]) -> Json:
    """Drops what the JSON Pointers name, if it is there. `*` stands for every key or list item."""
    for pointer in pointers:
        if not _POINTER.fullmatch(pointer):
            raise FleetError(f"{pointer!r} is not a JSON Pointer to a field, such as /spec/replicas")
    paths = [_keys_of(each) for each in pointers]
    remaining: Json = _without(manifest, paths)
    return remaining


def _without(value: Any, paths: list[list[str]]) -> Any:
    """Follows all paths at once, so that dropping one list item does not shift another's index."""
    if not paths or not isinstance(value, dict | list):
        return value
    kept = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        below = [path[1:] for path in paths if path[0] in ("*", str(key))]
        if [] not in below:
            kept[key] = _without(item, below)
    return kept if isinstance(value, dict) else list(kept.values())
