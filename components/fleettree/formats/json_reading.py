"""Reads JSON values, one after another, as kubectl does."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fleettree.errors import Location, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.limits import MAX_NESTING, TOO_DEEP
from fleettree.formats.yaml_scalars import json_number

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def json_documents(text: str, file: str, unique_keys: bool) -> Iterator[tuple[Any, Location, str]]:
    """Each value with its place and its text."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats if unique_keys else None)
    start, end, line = 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start, location = found.start(), Location(file, line)
        try:
            value, end = decoder.raw_decode(text, start)
            value = _as_go_reads(value, 1)
        except json.JSONDecodeError as error:
            message = f"broken JSON at column {error.colno}: {error.msg}"
            raise bad_input(message, Location(file, error.lineno)) from None
        except RecursionError:
            raise bad_input(TOO_DEEP, location) from None
        except (ValueError, OverflowError) as error:
            raise bad_input(str(error), location) from None
        yield value, location, text[start:end]


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    mapping: Json = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice; remove one")
        mapping[key] = value
    return mapping


def _as_go_reads(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return json_number(value)
    if depth > MAX_NESTING:
        raise ValueError(TOO_DEEP)
    if isinstance(value, list):
        return [_as_go_reads(item, depth + 1) for item in value]
    return {_as_go_reads(key, depth): _as_go_reads(item, depth + 1) for key, item in value.items()}
