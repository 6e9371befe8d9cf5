"""Reads the objects in what Helm has rendered."""

from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse
from fleettree.objects.kinds import Ref, with_metadata
from fleettree.objects.reading import objects_in


def objects_in_chart_output(text: str, namespace: str) -> list[Json]:
    """Each in the namespace that Helm will give it. Hooks with generated names are left out."""
    found: list[Json] = []
    for document in parse(text, "the rendered chart"):
        if isinstance(document.value, dict) and (_named(document.value) or "items" in document.value):
            found += (
                [document.value] if _named(document.value) else [each for each, _ in objects_in([document])]
            )
    return [
        with_metadata(
            each, namespace=None if (ref := Ref.of(each)).cluster_scoped else ref.namespace or namespace
        )
        for each in found
    ]


def _named(manifest: Json) -> bool:
    return (
        "apiVersion" in manifest and "kind" in manifest and bool((manifest.get("metadata") or {}).get("name"))
    )
