"""What a value needs before it can be a Kubernetes object that fleettree owns."""

from collections.abc import Iterator
from typing import Any

from fleettree.model.base import Json
from fleettree.model.wording import expected

FieldPath = tuple[str | int, ...]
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
