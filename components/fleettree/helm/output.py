"""Reads the objects in what Helm has rendered, and patches them."""

import hashlib
import re
from collections.abc import Sequence
from functools import lru_cache

from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import parse
from fleettree.objects.hooks import Hook
from fleettree.objects.kinds import Ref, with_metadata
from fleettree.objects.patches import apply_patches
from fleettree.objects.reading import is_list, objects_in

_DOCUMENT_START = re.compile(r"^(?=---\n# Source: )", re.MULTILINE)
_SOURCE = re.compile(r"---\n# Source: (.*)\n")


def objects_in_chart_output(text: str, namespace: str) -> list[Json]:
    """Each object is in the namespace that Helm gives it. They are shared between callers: change none."""
    return [each for document in _DOCUMENT_START.split(text) for each in _objects(document, namespace)]


def hooks_in(entry: Json, namespace: str) -> list[Hook]:
    """Reads one entry of a release's `hooks`."""
    return [
        Hook(
            manifest=manifest,
            events=frozenset(entry.get("events") or ()),
            weight=entry.get("weight", 0),
            delete_policies=frozenset(entry.get("delete_policies") or ()),
        )
        for manifest in objects_in_chart_output(entry["manifest"], namespace)
    ]


def patched(text: str, namespace: str, patches: Sequence[Json]) -> str:
    """A document that no patch picks keeps the chart's own text."""
    if not patches:
        return text
    return "".join(_patched(each, namespace, patches) for each in _DOCUMENT_START.split(text))


def _patched(document: str, namespace: str, patches: Sequence[Json]) -> str:
    before = _objects(document, namespace)
    after = [apply_patches(each, patches) for each in before]
    if after == before:
        return document
    header = found[0] if (found := _SOURCE.match(document)) else "---\n"
    return "".join(header + to_yaml(each) for each in after if each)


@lru_cache(maxsize=4096)  # the revisions of a release, and its copies on other clusters, differ little
def _objects(document: str, namespace: str) -> list[Json]:
    source = found[1] if (found := _SOURCE.match(document)) else "the chart"
    objects: list[Json] = []
    for parsed in parse(document, f"{source}, as rendered"):
        if isinstance(parsed.value, dict) and _is_object(parsed.value):
            objects.append(_named(parsed.value, document))
        else:
            objects += [each for each, _ in objects_in([parsed])]
    return [_placed(each, namespace) for each in objects]


def _is_object(value: Json) -> bool:
    """The server judges the rest: charts write null labels and the like, which Helm lets pass."""
    metadata = value.get("metadata")
    named = isinstance(metadata, dict) and (metadata.get("name") or metadata.get("generateName"))
    return bool(named and value.get("apiVersion") and value.get("kind")) and not is_list(value)


def _named(manifest: Json, document: str) -> Json:
    """A name that the server picked could not be found again, so `generateName` gets a fixed ending."""
    metadata = manifest["metadata"]
    if metadata.get("name"):
        return manifest
    ending = hashlib.sha256(document.encode()).hexdigest()[:5]
    return with_metadata(manifest, name=metadata["generateName"][:58] + ending)


def _placed(manifest: Json, namespace: str) -> Json:
    ref = Ref.of(manifest)
    return with_metadata(manifest, namespace=None if ref.cluster_scoped else ref.namespace or namespace)
