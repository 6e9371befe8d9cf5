"""Fills in ${VAR} as Flux does after a build: on each object's YAML text, which is then read again."""

import math
from collections.abc import Mapping
from typing import Any

import yaml

from fleettree.errors import BadInput, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse
from fleettree.formats.yaml_scalars import plain_value
from fleettree.objects.kinds import Ref, annotations_of, labels_of
from fleettree.objects.reading import object_faults
from fleettree.templating.clusterctl.substitution import substitute, variables_in

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"


class _Dumper(yaml.SafeDumper):
    """Quotes only where Kustomize does, since the quotes decide what a value is read as afterwards."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if not isinstance(data, str):
            return super().represent_data(data)
        style = "|" if "\n" in data else None if data and plain_value(data) == data else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


def is_affected(manifest: Json) -> bool:
    if "disabled" in (labels_of(manifest).get(_SWITCH), annotations_of(manifest).get(_SWITCH)):
        return False
    text = to_json(manifest)
    return "${" in text or "$$" in text


def variables_of(manifest: Json) -> dict[str, bool]:
    """Each variable that the object uses, and whether it must be set."""
    if not is_affected(manifest):
        return {}
    try:
        return variables_in(_as_text(manifest), "object")
    except BadInput:
        raise bad_input(
            f"{Ref.of(manifest)} has a ${{…}} that is not a variable. For a literal ${{, write $${{, "
            f"or annotate the object {_SWITCH}: disabled"
        ) from None


def substituted(manifest: Json, variables: Mapping[str, str]) -> Json:
    if not is_affected(manifest):
        return manifest
    used = variables_of(manifest)
    if unset := [name for name, needed in used.items() if needed and name not in variables]:
        raise bad_input(f"{Ref.of(manifest)} uses {', '.join(unset)}, which `substitute` does not set")
    values = {name: variables.get(name, "").replace("\n", "") for name in used}
    try:
        (document,) = parse(substitute(_as_text(manifest), values, "object"), "object")
    except (BadInput, ValueError):  # the parser's words could quote a secret
        raise bad_input(f"{Ref.of(manifest)} is no longer YAML once its variables are filled in") from None
    result: Json = _without_empty_marks(document.value)
    for path, _ in object_faults(result):
        raise bad_input(
            f"{Ref.of(manifest)}: {'.'.join(map(str, path))} is not a string once its variables are "
            "filled in. Put quotes in the variable's value"
        )
    return result


def _without_empty_marks(manifest: Any) -> Any:
    """An empty variable makes a label or annotation null, which the API server stores as empty text."""
    metadata = manifest.get("metadata") if isinstance(manifest, dict) else None
    for field in ("labels", "annotations"):
        if isinstance(metadata, dict) and isinstance(metadata.get(field), dict):
            metadata[field] = {key: "" if value is None else value for key, value in metadata[field].items()}
    return manifest


def _as_text(manifest: Json) -> str:
    return yaml.dump(manifest, Dumper=_Dumper, allow_unicode=True, width=math.inf)
