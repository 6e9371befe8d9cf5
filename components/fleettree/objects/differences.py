"""The fields in which two bodies differ: found in the real values, and told in those that may be shown."""

import difflib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from fleettree.formats.json_text import to_json, to_yaml
from fleettree.objects.masking import MASK

_ABSENT = object()
_ONE_LINE = 100
_PLAIN_KEY = re.compile(r"[A-Za-z_][-\w]*")


class Field(NamedTuple):
    """The values are JSON text, or None where the field is absent."""

    path: str
    before: str | None
    after: str | None


class Side(NamedTuple):
    real: Any
    shown: Any

    def holds(self, kind: type) -> bool:
        return isinstance(self.real, kind) and isinstance(self.shown, kind)

    def child(self, key: Any) -> "Side":
        if isinstance(self.real, dict):
            return Side(self.real.get(key, _ABSENT), self.shown.get(key, MASK))
        if key is None or key >= len(self.real):
            return Side(_ABSENT, MASK)
        return Side(self.real[key], self.shown[key] if key < len(self.shown) else MASK)

    @property
    def text(self) -> str | None:
        return None if self.real is _ABSENT else to_json(self.shown)


def same(one: Any, other: Any) -> bool:
    """May miss that two are the same, never that they differ: to Python alone, true is 1."""
    return one is other or (one == other and repr(one) == repr(other))


def differences(before: Side, after: Side) -> tuple[Field, ...]:
    return tuple(_differences(before, after, ""))


def plain_differences(before: Any, after: Any) -> tuple[Field, ...]:
    return differences(Side(before, before), Side(after, after))


def _differences(before: Side, after: Side, path: str) -> Iterator[Field]:
    if same(before.real, after.real):
        return
    if before.holds(dict) and after.holds(dict):
        for key in before.real | after.real:
            step = f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{to_json(key)}]"
            yield from _differences(before.child(key), after.child(key), path + step)
    elif pairs := _pair_items(before, after):
        for label, old, new in pairs:
            yield from _differences(before.child(old), after.child(new), f"{path}[{label}]")
    elif before.real != after.real or to_json(before.real) != to_json(after.real):
        yield Field(path.removeprefix("."), before.text, after.text)


def _pair_items(before: Side, after: Side) -> list[tuple[str, int | None, int | None]]:
    """By name if the items have names and keep their order; else by position if the length is the same."""
    if not (before.holds(list) and after.holds(list)):
        return []
    old, new = _positions(before.shown), _positions(after.shown)
    if old and new and _keep_their_order(old, new):
        return [(f"name={name}", old.get(name), new.get(name)) for name in old | new]
    if len(before.shown) == len(after.shown):
        return [(str(index), index, index) for index in range(len(before.shown))]
    return []


def _keep_their_order(old: dict[str, int], new: dict[str, int]) -> bool:
    return [name for name in old if name in new] == [name for name in new if name in old]


def _positions(items: list[Any]) -> dict[str, int]:
    named = {
        each["name"]: index
        for index, each in enumerate(items)
        if isinstance(each, dict) and isinstance(each.get("name"), str)
    }
    return named if len(named) == len(items) else {}


def field_lines(field: Field) -> Iterator[tuple[str, str]]:
    """Puts a field into words: each line with its sign, as in a diff."""
    path, before, after = field
    if before == after:
        yield "!", f"{path}: a secret value changes"
    elif _fits_one_line(before) and _fits_one_line(after):
        if before:
            yield "-", f"{path}: {before}"
        if after:
            yield "+", f"{path}: {after}"
    else:
        yield " ", f"{path}:"
        compared = difflib.unified_diff(_lines(before), _lines(after), n=1, lineterm="")
        for line in itertools.islice(compared, 3, None):
            yield (" ", "  …") if line.startswith("@") else (line[0], f"  {line[1:]}")


def _fits_one_line(text: str | None) -> bool:
    return text is None or (len(text) <= _ONE_LINE and "\\n" not in text)


def _lines(text: str | None) -> list[str]:
    if text is None:
        return []
    value = json.loads(text)
    return value.split("\n") if isinstance(value, str) else to_yaml(value).split("\n")[:-1]
