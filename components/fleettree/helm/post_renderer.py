"""Helm pipes a chart's output through this program when a release has patches or ignored fields."""

import json
import os
import sys
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import parse
from fleettree.objects.held_fields import with_held_fields
from fleettree.objects.kinds import Ref, annotations_of, with_metadata
from fleettree.objects.patches import apply_patches
from fleettree.sources.helm_program import EDITS_VARIABLE

# Helm adds this to learn which template an object came from. A patch may replace all the annotations.
_TEMPLATE = "postrenderer.helm.sh/postrender-filename"


def edited(manifest: Json, edits: Json) -> Json | None:
    if not (manifest.get("metadata") or {}).get("name"):
        return manifest
    # Patches pick objects by the namespace that they will be in.
    ref = Ref.of(manifest)
    placed = (
        manifest
        if ref.cluster_scoped
        else with_metadata(manifest, namespace=ref.namespace or edits["namespace"])
    )
    patched = apply_patches(placed, edits["patches"])
    if patched and (template := annotations_of(manifest).get(_TEMPLATE)):
        patched = with_metadata(patched, annotations=annotations_of(patched) | {_TEMPLATE: template})
    held = edits["held"].get(Ref.of(placed).key)
    return with_held_fields(patched, held["live"], held["paths"]) if patched and held else patched


def main() -> None:
    edits = json.loads(Path(os.environ[EDITS_VARIABLE]).read_bytes())
    try:
        results = [edited(each.value, edits) for each in parse(sys.stdin.buffer.read().decode(), "the chart")]
    except FleetError as error:
        sys.exit(str(error))
    # Helm takes no output at all for a failure.
    text = "".join(f"---\n{to_yaml(each)}" for each in results if each) or "---\n"
    sys.stdout.buffer.write(text.encode())


if __name__ == "__main__":
    main()
