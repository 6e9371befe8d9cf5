"""`ignore`: a field is set when its object is created, and from then on keeps its live value."""

from collections.abc import Sequence
from typing import Any

from fleettree.formats.json_text import Json


def with_held_fields(manifest: Json, live: Json, pointers: Sequence[str]) -> Json:
    """Leaving such a field out instead would make server-side apply reset it."""
    for pointer in pointers:
        steps = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
        manifest = _held(manifest, live, steps)
    return manifest


def _held(wanted: Any, live: Any, steps: list[str]) -> Any:
    if not steps:
        return live
    step, rest = steps[0], steps[1:]
    if isinstance(wanted, dict) and isinstance(live, dict):
        return {
            key: _held(value, live[key], rest) if step in ("*", key) and key in live else value
            for key, value in wanted.items()
            if key in live or rest or step not in ("*", key)
        }
    if isinstance(wanted, list) and isinstance(live, list):
        return [
            _held(item, _counterpart(item, index, live), rest) if step in ("*", str(index)) else item
            for index, item in enumerate(wanted)
        ]
    return wanted


def _counterpart(item: Any, index: int, live: list[Any]) -> Any:
    """By name where items have one, since an injected sidecar shifts the indexes."""
    if isinstance(item, dict) and "name" in item:
        return next(
            (each for each in live if isinstance(each, dict) and each.get("name") == item["name"]), item
        )
    return live[index] if index < len(live) else item
