"""Stands in a template for a live object that cannot be read yet."""

import re
from collections.abc import Iterator
from typing import Any

from fleettree.formats.json_text import Json

TOKEN_PREFIX = "known-after-apply."

_UNSAFE_IN_TOKEN = re.compile(r"[^-A-Za-z0-9_./]")


class Unknown:
    """Has every field. Those in `known` have their values; the rest print as known-after-apply.<path>."""

    # No public attributes: they would hide the object's fields of the same name.
    __slots__ = ("_known", "_path")

    def __init__(self, path: str, known: Json | None = None) -> None:
        self._path = path
        self._known = known or {}

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Unknown(self._path)
        path = f"{self._path}.{key}"
        return _wrapped(self._known[key], path) if key in self._known else Unknown(path)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Iterator[Any]:
        yield self[0]

    def __contains__(self, key: object) -> bool:
        return True

    def __len__(self) -> int:
        return 1

    def __lt__(self, other: object) -> bool:
        """A comparison with an unknown value is unknown, and so counts as true."""
        return True

    __le__ = __gt__ = __ge__ = __lt__

    def __repr__(self) -> str:
        return TOKEN_PREFIX + _UNSAFE_IN_TOKEN.sub("_", self._path)


def _wrapped(value: Any, path: str) -> Any:
    if isinstance(value, dict):
        return Unknown(path, value)
    if isinstance(value, list):
        return [_wrapped(item, f"{path}.{index}") for index, item in enumerate(value)]
    return value
