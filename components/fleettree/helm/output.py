"""Reads the objects in what Helm has rendered, and patches them."""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import parse
from fleettree.objects.argo_hooks import HELM_POLICY, HELM_WEIGHT, as_helm_hook
from fleettree.objects.hooks import BEFORE_CREATION, HELM_HOOK, Hook
from fleettree.objects.kinds import Ref, annotations_of, with_metadata
from fleettree.objects.patches import apply_patches
from fleettree.objects.phases import ARGO_HOOK
from fleettree.objects.reading import is_list, objects_in
from fleettree.objects.reloading import configs_in, with_checksum

Change = Callable[[Json], Json | None]  # None leaves the object out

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
    return _changed(text, namespace, lambda each: apply_patches(each, patches)) if patches else text


def reloading(text: str, release: Json) -> str:
    """For `reload: true`. A hook's data is left out: it is not written at every upgrade."""
    if "reload" not in release:
        return text
    namespace = release["namespace"]
    own = (each for each in objects_in_chart_output(text, namespace) if HELM_HOOK not in annotations_of(each))
    configs = release["reload"] | configs_in(own)
    return _changed(text, namespace, lambda each: with_checksum(each, configs))


def with_helm_hooks(text: str, namespace: str) -> str:
    """Annotates Argo CD's hooks as Helm's, and leaves out those that it never runs."""
    return _changed(text, namespace, as_helm_hook)


def take_argo_hooks(text: str, namespace: str) -> tuple[str, list[Json]]:
    """Returns the text without Argo CD's hooks, and an entry of a release's `hooks` for each.

    What Argo CD never applies it does not prune either. So that is listed too, as a hook of no event.
    """
    rest, entries = "", []
    for document in _DOCUMENT_START.split(text):
        skipped = (each for each in _objects(document, namespace) if as_helm_hook(each) is None)
        entries += [_hook_entry(each, document, []) for each in skipped]
    for document in _DOCUMENT_START.split(with_helm_hooks(text, namespace)):
        objects = _objects(document, namespace)
        if objects and {ARGO_HOOK, HELM_HOOK} <= annotations_of(objects[0]).keys():
            entries.append(
                _hook_entry(objects[0], document, annotations_of(objects[0])[HELM_HOOK].split(","))
            )
        else:
            rest += document
    return rest, entries


def _hook_entry(manifest: Json, document: str, events: list[str]) -> Json:
    annotations, source = annotations_of(manifest) if events else {}, _SOURCE.match(document)
    return {
        "name": manifest["metadata"]["name"],
        "kind": manifest["kind"],
        "path": source[1] if source else "",
        "manifest": to_yaml(manifest),
        "events": events,
        "weight": int(annotations.get(HELM_WEIGHT, 0)),
        "delete_policies": annotations.get(HELM_POLICY, BEFORE_CREATION).split(","),
    }


def _changed(text: str, namespace: str, change: Change) -> str:
    return "".join(_changed_document(each, namespace, change) for each in _DOCUMENT_START.split(text))


def _changed_document(document: str, namespace: str, change: Change) -> str:
    before = _objects(document, namespace)
    after = list(map(change, before))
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
