"""Reads an object through a set of fields, in the form that `metadata.managedFields` has them."""

import json
from functools import lru_cache
from typing import Any

from fleettree.formats.json_text import Json

ITSELF = "."  # the set has the map or the item itself, apart from what is in it


def picked(value: Any, fields: Json) -> Any:
    """Keeps only these fields. A field with nothing listed below it is kept whole."""
    if fields and isinstance(value, dict):
        return {key: picked(each, fields[f"f:{key}"]) for key, each in value.items() if f"f:{key}" in fields}
    if fields and isinstance(value, list):
        return [picked(item, fields[entry]) for item in value if (entry := _entry_for(item, fields))]
    return value


def without_unwanted(value: Any, fields: Json, wanted: Any) -> Any:
    """Takes out those of these fields that `wanted` lacks."""
    if fields and isinstance(value, dict):
        return _map_without(value, fields, wanted if isinstance(wanted, dict) else {})
    if fields and isinstance(value, list):
        return _list_without(value, fields, wanted if isinstance(wanted, list) else [])
    return value


def _map_without(value: Json, fields: Json, wanted: Json) -> Json:
    kept = {}
    for key, each in value.items():
        below = fields.get(f"f:{key}")
        rest = without_unwanted(each, below or {}, wanted.get(key))
        if below is None or key in wanted or (below and rest):
            kept[key] = rest
    return kept


def _list_without(items: list[Any], fields: Json, wanted: list[Any]) -> list[Any]:
    kept = []
    for item in items:
        entry = _entry_for(item, fields)
        if entry is None:
            kept.append(item)
        elif twins := [each for each in wanted if _names(entry, each)]:
            kept.append(without_unwanted(item, fields[entry], twins[-1]))
        elif fields[entry] and ITSELF not in fields[entry]:
            kept.append(item)  # the item is someone else's
    return kept


def _entry_for(item: Any, fields: Json) -> str | None:
    return next((entry for entry in fields if _names(entry, item)), None)


def _names(entry: str, item: Any) -> bool:
    """A manifest may leave out a part of an item's key that has a default, such as a port's protocol."""
    if entry.startswith("v:"):
        return bool(_decoded(entry) == item)
    if not entry.startswith("k:") or not isinstance(item, dict):
        return False
    key = _decoded(entry)
    given = key.keys() & item.keys()
    return bool(given) and all(item[name] == key[name] for name in given)


@lru_cache(maxsize=4096)
def _decoded(entry: str) -> Any:
    return json.loads(entry[2:])
