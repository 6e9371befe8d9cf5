"""What clusterctl makes of Bash's ${VAR…} forms. Where the two differ, this follows clusterctl."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from fleettree.formats.limits import MAX_RENDERED_CHARACTERS

DEFAULTS = ("=", ":=", ":-", ":?", ":+")

_WITHOUT_ARGUMENTS: dict[str, Callable[[str], str]] = {
    "length": lambda value: str(len(value.encode())),
    ",": lambda value: value[:1].lower() + value[1:],
    ",,": str.lower,
    "^": lambda value: value[:1].upper() + value[1:],
    "^^": str.upper,
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


def apply_form(form: str, value: str, arguments: list[str]) -> str:
    """Raises OverflowError if the result would pass the limit on rendered text."""
    if form in DEFAULTS:
        return value or "".join(arguments)
    if not arguments:
        return _WITHOUT_ARGUMENTS.get(form, str)(value)
    if form == ":":
        return _substring(value, arguments)
    if form.startswith("/"):
        return _replaced(form, value, *arguments)
    return _trimmed(form, value, arguments[0])


def _substring(value: str, arguments: list[str]) -> str:
    if not all(map(_INTEGER.fullmatch, arguments)):
        return value
    rest = value[int(arguments[0]) :]
    return rest[: int(arguments[1])] if arguments[1:] else rest


def _replaced(form: str, value: str, old: str, new: str = "") -> str:
    if form == "/#":
        return new + value.removeprefix(old) if new and value.startswith(old) else value
    if form == "/%":
        return value.removesuffix(old) + new if new and value.endswith(old) else value
    if value.count(old) * len(new) > MAX_RENDERED_CHARACTERS:
        raise OverflowError
    return value.replace(old, new, 1 if form == "/" else -1)


def _trimmed(form: str, value: str, pattern: str) -> str:
    glob = re.sub(r"\\(.)", r"[\1]", pattern.replace("[^", "[!"))
    lengths = range(1, len(value) + 1)
    for length in lengths if len(form) == 1 else reversed(lengths):
        cut, rest = (value[:length], value[length:]) if "#" in form else (value[-length:], value[:-length])
        if fnmatchcase(cut, glob):
            return rest
    return value
