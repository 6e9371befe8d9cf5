"""The fields of a live object that one field manager has set, with their values."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fleettree.formats.json_text import Json
from fleettree.objects.held_fields import steps_of


class WrittenField(NamedTuple):
    path: tuple[str, ...]  # as in a JSON pointer
    name: str  # as in managedFields, so that it is the same when a list's items shift
    value: Any


def written_fields(live: Json, fields: Json, ignore: Sequence[str] = ()) -> list[WrittenField]:
    """`fields` is a manager's `fieldsV1`. Those at or below the pointers in `ignore` are left out."""
    ignored = [steps_of(pointer, live) for pointer in ignore]
    found = _walk(fields, WrittenField((), "", live), split=bool(ignore)) if fields else ()
    return [each for each in found if not any(_is_below(each.path, steps) for steps in ignored)]


def _is_below(path: Sequence[str], steps: Sequence[str]) -> bool:
    return len(path) >= len(steps) and all(step in ("*", own) for step, own in zip(steps, path, strict=False))


def _walk(fields: Json, here: WrittenField, split: bool) -> Iterator[WrittenField]:
    if not fields:
        # What is owned with nothing below it is owned whole, such as all of a CRD's schemas.
        yield from _flatten(here) if split else [here]
    for field, below in fields.items():
        for step, value in _named_by(field, here.value):
            yield from _walk(below, WrittenField((*here.path, step), f"{here.name}/{field}", value), split)


def _named_by(field: str, value: Any) -> list[tuple[str, Any]]:
    how, _, name = field.partition(":")
    if how == "f" and isinstance(value, dict):
        return [(name, value[name])] if name in value else []
    if how not in ("k", "v") or not isinstance(value, list):
        return []
    wanted = json.loads(name)
    return [
        (str(index), item) for index, item in enumerate(value) if _is_item(item, wanted, by_keys=how == "k")
    ]


def _is_item(item: Any, wanted: Any, *, by_keys: bool) -> bool:
    return isinstance(item, dict) and wanted.items() <= item.items() if by_keys else bool(item == wanted)


def _flatten(here: WrittenField) -> Iterator[WrittenField]:
    if not isinstance(here.value, dict | list):
        yield here
        return
    for key, value in here.value.items() if isinstance(here.value, dict) else enumerate(here.value):
        yield from _flatten(WrittenField((*here.path, str(key)), f"{here.name}/{key}", value))
