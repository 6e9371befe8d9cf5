"""Finds the Kubernetes objects in parsed documents, and checks that fleettree can own each."""

from collections.abc import Iterator
from typing import Any

from fleettree.errors import Location, Problems
from fleettree.formats.json_text import FieldPath, Json
from fleettree.formats.wording import dotted, expected
from fleettree.formats.yaml_reading import Parsed
from fleettree.objects.phases import is_hook

Fault = tuple[FieldPath, str]


def object_faults(value: Any) -> Iterator[Fault]:
    if not isinstance(value, dict):
        yield (), expected("a Kubernetes object", value)
        return
    yield from _required_text(value.get("apiVersion"), ("apiVersion",))
    yield from _required_text(value.get("kind"), ("kind",))
    metadata = value.get("metadata")
    if isinstance(metadata, dict | None):
        yield from _metadata_faults(metadata or {})
    else:
        yield ("metadata",), expected("a mapping", metadata)


def _metadata_faults(metadata: Json) -> Iterator[Fault]:
    if metadata.get("generateName") and not metadata.get("name"):
        reason = "an object whose name the server picks cannot be found again to update or remove"
        yield ("metadata", "generateName"), f"{reason}; give metadata.name"
    else:
        yield from _required_text(metadata.get("name"), ("metadata", "name"))
    if not isinstance(metadata.get("namespace"), str | None):
        yield ("metadata", "namespace"), expected("a string", metadata["namespace"])
    for field in ("labels", "annotations"):
        yield from _text_mapping(metadata.get(field), ("metadata", field))


def _required_text(value: Any, path: FieldPath) -> Iterator[Fault]:
    if value is None or value == "":
        yield path, "every Kubernetes object needs this field"
    elif not isinstance(value, str):
        yield path, expected("a string", value)


def _text_mapping(mapping: Any, path: FieldPath) -> Iterator[Fault]:
    if isinstance(mapping, dict):
        for key, value in mapping.items():
            if not isinstance(value, str):
                yield (*path, key), expected("a string", value)
    elif mapping is not None:
        yield path, expected("a mapping", mapping)


def objects_in(documents: list[Parsed]) -> list[tuple[Json, Location]]:
    """The Kubernetes objects of the documents, with lists flattened."""
    problems, objects = Problems(), []
    for document in documents:
        for written, path in _flattened(document.value, ()):
            value = _with_hook_name(written)
            for inner, fault in object_faults(value):
                name = dotted(path + inner)
                problems.add(f"{name}: {fault}" if name else fault, document.where(path + inner))
            objects.append((value, document.where(path)))
    problems.raise_any()
    return objects


def _with_hook_name(value: Any) -> Any:
    """A hook is made anew for each run, so it can do with one name where it asks for generated ones."""
    metadata = value.get("metadata") if isinstance(value, dict) else None
    if not isinstance(metadata, dict) or metadata.get("name") or not metadata.get("generateName"):
        return value
    if not (isinstance(metadata.get("annotations"), dict) and is_hook(value)):
        return value
    return value | {"metadata": metadata | {"name": f"{str(metadata['generateName'])[:58]}hook"}}


def _flattened(value: Any, path: FieldPath) -> Iterator[tuple[Any, FieldPath]]:
    if not is_list(value):
        yield value, path
        return
    inherited = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
    for index, item in enumerate(value["items"] or []):
        untyped = isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion")
        yield from _flattened(item | inherited if untyped else item, (*path, "items", index))


def is_list(value: Any) -> bool:
    """A custom kind such as AllowList is an object like any other, unless it has items."""
    return (
        isinstance(value, dict)
        and isinstance(value.get("items", False), list | None)
        and str(value.get("kind")).endswith("List")
    )
