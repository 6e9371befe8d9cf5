"""The filters and tests of templates: fleettree's own, and Jinja's made strict and bounded."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any

from jinja2 import Environment, Undefined, pass_environment
from jinja2.filters import FILTERS, make_attrgetter
from jinja2.tests import TESTS

from fleettree.errors import FleetError
from fleettree.formats.json_text import to_json, to_yaml
from fleettree.templating.jinja.values import defined, plain, printed
from fleettree.templating.sizes import check_length, check_widths, checked, joined
from fleettree.templating.unknown import Unknown

Function = Callable[..., Any]

_ACCEPT_UNDEFINED = {"default", "d", "required", "defined", "undefined"}
_TAKE_TEXT = {
    *("b64decode", "b64encode", "capitalize", "center", "e", "escape", "forceescape", "indent", "lower"),
    *("quote", "safe", "sha256", "string", "striptags", "title", "trim", "truncate", "upper", "urlize"),
    *("wordcount", "wordwrap"),
}
_TAKE_DATA = {"pprint", "tojson", "toyaml", "urlencode", "xmlattr"}
_TAKE_WIDTHS = {"batch", "center", "indent", "round", "slice", "tojson"}
_KEEP_UNKNOWN = {"abs", "b64decode", "b64encode", "filesizeformat", "float", "int", "round", "sha256", "sum"}
_PERCENT_FIELD = re.compile(r"%(?:\([^)]*\))?([-+ #*.0-9]*).")


def check_format_specs(specs: Iterable[str]) -> None:
    for spec in specs:
        if "*" in spec or "{" in spec:
            raise FleetError("a width must be written in the format itself")
        check_widths(int(digits) for digits in re.findall(r"\d+", spec))


def format_argument(value: Any) -> Any:
    return value if type(value) in (int, float) else printed(value)


def percent_format(text: str, values: Any) -> str:
    specs = _PERCENT_FIELD.findall(text)
    check_format_specs(specs)
    if isinstance(values, Mapping) and "%(" in text:
        named = {key: format_argument(value) for key, value in values.items()}
        check_length(len(specs) * max((len(str(value)) for value in named.values()), default=0))
        return text % named
    return text % tuple(map(format_argument, values if isinstance(values, tuple) else [values]))


def replace(value: Any, old: Any, new: Any, count: int | None = None) -> str:
    text, old, new = printed(value), printed(old), printed(new)
    check_length(text.count(old) * len(new))
    return text.replace(old, new, -1 if count is None else count)


def unknown_items(value: Unknown) -> list[tuple[Unknown, Unknown]]:
    return [(value[0]["key"], value[0]["value"])]


@pass_environment
def _join(environment: Environment, value: Any, d: Any = "", attribute: str | int | None = None) -> str:
    items = value if attribute is None else map(make_attrgetter(environment, attribute), value)
    return joined(map(printed, items), printed(d))


@pass_environment
def _sum(environment: Environment, iterable: Any, attribute: str | int | None = None, start: Any = 0) -> Any:
    # Through a generator, since the watchdog cannot stop Python's own loop, which is slow on lists.
    return FILTERS["sum"](environment, (item for item in iterable), attribute, start)


def _indent(text: str, width: int | str = 4, first: bool = False, blank: bool = False) -> Any:
    check_length(len(text.splitlines()) * (len(width) if isinstance(width, str) else width))
    return FILTERS["indent"](text, width, first, blank)


def _b64decode(text: str) -> str:
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        raise FleetError("b64decode needs the base64 of UTF-8 text") from None


def _required(value: Any, message: str | None = None) -> Any:
    if message is None:
        defined(value)
    if isinstance(value, Undefined) or value is None or value == "":
        raise FleetError(message or "a required value is null or empty")
    return value


_OWN: dict[str, Function] = {
    "b64decode": _b64decode,
    "b64encode": lambda text: base64.b64encode(text.encode()).decode(),
    "format": lambda value, *args, **kwargs: percent_format(printed(value), kwargs or args),
    "indent": _indent,
    "join": _join,
    "quote": lambda text: to_json(text),
    "replace": replace,
    "required": _required,
    "sha256": lambda text: hashlib.sha256(text.encode()).hexdigest(),
    "sum": _sum,
    "tojson": to_json,
    "toyaml": lambda value: to_yaml(value).removesuffix("\n"),
}


def _guarded(name: str, function: Function, convert: Function = defined) -> Function:
    if name in _ACCEPT_UNDEFINED:
        return function
    # Jinja passes some functions its environment or context before the value.
    at = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        value = args[at]
        options = [defined(option) for option in (*args[at + 1 :], *kwargs.values())]
        if name in _TAKE_WIDTHS:
            check_widths(options)
        if isinstance(value, Unknown) and name in _KEEP_UNKNOWN:
            return value
        if isinstance(value, Unknown) and name in ("items", "dictsort"):
            return unknown_items(value)
        return checked(function(*args[:at], convert(value), *args[at + 1 :], **kwargs))

    return guarded


def filters() -> dict[str, Any]:
    functions: dict[str, Any] = FILTERS | _OWN
    return {
        name: _guarded(
            name, function, printed if name in _TAKE_TEXT else plain if name in _TAKE_DATA else defined
        )
        for name, function in functions.items()
        if name != "random"
    }


def tests() -> dict[str, Any]:
    functions: dict[str, Any] = TESTS
    return {name: _guarded(name, function) for name, function in functions.items()}
