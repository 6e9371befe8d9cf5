"""How values leave a template: as plain data or as text, and never while undefined."""

import math
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.utils import missing

from fleettree.errors import FleetError, some
from fleettree.formats.json_text import to_json
from fleettree.formats.limits import MAX_NESTING, TOO_DEEP
from fleettree.formats.wording import did_you_mean, kind_of
from fleettree.templating.sizes import check_contents
from fleettree.templating.unknown import Unknown

_SEQUENCES = (list, tuple, range, KeysView, ValuesView, ItemsView)


class Identity(dict[str, Any]):
    """The cluster, the fleet or a document, as a template sees it."""


class WholeIdentity(FleetError):
    """Grafana's `{{ cluster }}` is valid Jinja, and would silently become a mapping."""

    def __init__(self) -> None:
        super().__init__("a whole cluster, fleet or document is not text. Name a field, as in cluster.name")


class Missing(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint or owner is missing:
            return super()._undefined_message
        if not isinstance(owner, Mapping):
            return f"{name!r} is undefined in {kind_of(owner)}"
        keys = [str(key) for key in owner]
        hint = did_you_mean(str(name), keys) or (f"; there are {some(keys)}" if keys else "")
        return f"{name!r} is undefined in its mapping{hint}"


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def plain(value: Any, depth: int = 1) -> Any:
    """A copy as JSON data."""
    if isinstance(value, str):
        return str(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(defined(value), Unknown):
        return str(value)
    if depth > MAX_NESTING:
        raise FleetError(TOO_DEEP)
    if isinstance(value, Mapping):
        return {printed(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, _SEQUENCES):
        return [plain(item, depth + 1) for item in value]
    raise FleetError("only text, finite numbers, booleans, null, lists and mappings can be printed")


def printed(value: Any) -> str:
    if isinstance(value, Identity):
        raise WholeIdentity
    data = plain(value)
    return data if isinstance(data, str) else to_json(data)


def weighed(value: Any) -> Any:
    """Checks a new list or mapping: for its size, and that all that it holds is defined."""
    check_contents(value)
    _check_defined(value)
    return value


def _check_defined(value: Any) -> None:
    if isinstance(defined(value), dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _check_defined(item)
