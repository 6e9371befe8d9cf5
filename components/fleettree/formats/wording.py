"""Phrases that messages about bad input share."""

from collections.abc import Iterable
from difflib import get_close_matches

_KINDS = (
    (type(None), "null"),
    (bool, "a boolean"),
    (int | float, "a number"),
    (str, "a string"),
    (dict, "a mapping"),
    (list | tuple, "a list"),
)


def closest(name: str, known: Iterable[str]) -> str | None:
    by_lower_case = {each.lower(): each for each in known}
    found = get_close_matches(name[:100].lower(), by_lower_case, n=1)
    return by_lower_case[found[0]] if found else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message, or nothing if no known name is close."""
    found = closest(name, known)
    return f"; did you mean {found}?" if found else ""


def kind_of(value: object) -> str:
    """Stands for a value in a message, since the value itself may be a secret."""
    return next((words for kind, words in _KINDS if isinstance(value, kind)), "something that is not data")


def expected(wanted: str, value: object) -> str:
    unquoted = "a string" in wanted and isinstance(value, bool | int | float)
    return f"expected {wanted}, found {kind_of(value)}" + ("; quote it" if unquoted else "")


def dotted(path: Iterable[str | int]) -> str:
    """Such as spec.releases[0].name."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
