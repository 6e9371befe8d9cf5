"""`ignore`: a field is set when its object is created, and from then on keeps its live value."""

import json
from collections.abc import Sequence
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import SECRET, Ref


def with_held_fields(manifest: Json, live: Json, pointers: Sequence[str], owned: Json | None = None) -> Json:
    """Leaving such a field out would make server-side apply reset it, also when it leaves the files.

    `owned` has the fields of our last apply, as managedFields lists them.
    """
    for pointer in pointers:
        manifest = _held(manifest, live, steps_of(pointer, live), owned)
    return manifest


def steps_of(pointer: str, live: Json) -> list[str]:
    """What a Secret's manifest has in stringData is live in data."""
    steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
    return (
        ["data", *steps[1:]] if steps[:1] == ["stringData"] and Ref.of(live).group_kind == SECRET else steps
    )


def _held(wanted: Any, live: Any, steps: list[str], owned: Json | None) -> Any:
    if not steps:
        return live
    if isinstance(wanted, dict) and isinstance(live, dict):
        return _held_in_map(wanted, live, steps, owned)
    if isinstance(wanted, list) and isinstance(live, list):
        items = list(wanted)
        for index, item in enumerate(wanted):
            if steps[0] in ("*", str(index)):
                other = counterpart(item, index, live)
                items[index] = _held(item, other, steps[1:], _owned_in_item(owned, other))
        return items
    return wanted


def _held_in_map(wanted: Json, live: Json, steps: list[str], owned: Json | None) -> Json:
    held, rest = dict(wanted), steps[1:]
    for key in wanted | live if steps[0] == "*" else [steps[0]]:
        below = owned and owned.get(f"f:{key}")  # what is owned with nothing below it is owned whole
        if key not in live:
            if not rest:
                held.pop(key, None)
        elif wanted.get(key) is not None:
            held[key] = _held(wanted[key], live[key], rest, below)
        elif below is not None and (value := _held({}, live[key], rest, below)) != {}:
            held[key] = value
    return held


def _owned_in_item(owned: Json | None, item: Any) -> Json | None:
    if not owned or not isinstance(item, dict):
        return owned
    for field, below in owned.items():
        if field.startswith("k:") and json.loads(field[2:]).items() <= item.items():
            return dict(below)
    return None


def counterpart(item: Any, index: int, live: list[Any]) -> Any:
    """By name where items have one, since an injected sidecar shifts the indexes."""
    if isinstance(item, dict) and "name" in item:
        return next(
            (each for each in live if isinstance(each, dict) and each.get("name") == item["name"]), item
        )
    return live[index] if index < len(live) else item
