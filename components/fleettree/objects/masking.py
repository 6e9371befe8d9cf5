"""Takes secret values out of objects, so that they can be shown."""

from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import annotations_of, with_metadata

MASK = "(secret)"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # in an export, it repeats the data


def mask_secret(manifest: Json) -> Json:
    if (manifest["apiVersion"], manifest["kind"]) != ("v1", "Secret"):
        return manifest
    if LAST_APPLIED in (annotations := annotations_of(manifest)):
        manifest = with_metadata(manifest, annotations=annotations | {LAST_APPLIED: MASK})
    return manifest | {
        field: dict.fromkeys(values, MASK) if isinstance(values, dict) else MASK
        for field in ("data", "stringData")
        if (values := manifest.get(field))
    }


def blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: blanked(each) for key, each in value.items()}
    return MASK


def only_names(manifest: Json) -> Json:
    metadata = manifest["metadata"]
    names = {key: metadata[key] for key in ("name", "namespace") if key in metadata}
    identity = {"apiVersion": manifest["apiVersion"], "kind": manifest["kind"]}
    return dict(blanked(manifest)) | identity | {"metadata": blanked(metadata) | names}
