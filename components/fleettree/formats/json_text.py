"""Writes data so that kubectl and helm read back exactly that data."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fleettree.formats.yaml_scalars import plain_value

Json = dict[str, Any]
FieldPath = tuple[str | int, ...]

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":"))
# JSON allows these as they are, but a YAML parser refuses or alters them.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z_/](?:[-\w./@=+]|[ :](?=[\w/]))*", re.ASCII)
_LONGEST_SIMPLE_KEY = 1000


def to_json(value: Any, indent: int | None = None) -> str:
    """Key-sorted JSON that is also YAML of the same meaning. Compact unless `indent` is given."""
    if indent is None:
        text = _ENCODER.encode(value)
    else:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, sort_keys=True, indent=indent)
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def to_yaml(value: Any) -> str:
    """Block YAML with the keys in their own order, ending in a newline."""
    return "\n".join(_lines(value)) + "\n"


def _lines(value: Any) -> Iterator[str]:
    if not _is_block(value):
        yield from _scalar_lines(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _entry_lines(_one_line(key), item)
    else:
        for item in value:
            first, *rest = _lines(item)
            yield f"- {first}"
            yield from _indented(rest) if _is_block(item) else rest


def _entry_lines(key: str, value: Any) -> Iterator[str]:
    if len(key) > _LONGEST_SIMPLE_KEY:
        yield f"? {key}"
        key = ""
    first, *rest = _lines(value)
    if _is_block(value):
        yield f"{key}:"
        yield from _indented([first, *rest])
    else:
        yield f"{key}: {first}"
        yield from rest


def _is_block(value: Any) -> bool:
    return isinstance(value, dict | list | tuple) and bool(value)


def _indented(lines: list[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]


def _scalar_lines(value: Any) -> list[str]:
    if isinstance(value, str) and "\n" in value:
        lines = value.removesuffix("\n").split("\n")
        has_firm_edges = lines[0][:1].strip() and lines[-1].strip()
        if has_firm_edges and all(line.isprintable() for line in lines):
            return ["|" if value.endswith("\n") else "|-", *_indented(lines)]
    return [_one_line(value)]


def _one_line(value: Any) -> str:
    if isinstance(value, str) and _NEEDS_NO_QUOTES.fullmatch(value) and plain_value(value) == value:
        return value
    return to_json(value)
