"""Keeps each value of a template small enough that no single operation on it can outlast the watchdog."""

from collections.abc import Iterable, Iterator
from typing import Any

from fleettree.errors import FleetError
from fleettree.formats import limits


def check_length(characters: int) -> None:
    if characters > limits.MAX_RENDERED_CHARACTERS:
        raise FleetError(limits.TOO_LONG)


def check_widths(arguments: Iterable[Any]) -> None:
    if any(isinstance(each, int) and abs(each) > limits.MAX_WIDTH for each in arguments):
        raise FleetError(f"asks for a width above {limits.MAX_WIDTH:,}, which is the limit")


def checked(result: Any) -> Any:
    """Checks what an operation made. An iterator becomes a list, so that it can be used twice."""
    if isinstance(result, Iterator):
        result = list(result)
    if isinstance(result, str):
        check_length(len(result))
    elif isinstance(result, list | tuple):
        check_length(len(result) * limits.VALUE_OVERHEAD)
    return result


def check_contents(value: Any, size: int = 0) -> int:
    """Adds all that the value holds to `size`. A list that holds one part twice can be doubled for free."""
    size += len(value) if isinstance(value, str) else limits.VALUE_OVERHEAD
    check_length(size)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            size = check_contents(item, size)
    return size


def joined(pieces: Iterable[str], separator: str = "") -> str:
    kept, length = [], 0
    for piece in pieces:
        length += len(piece) + len(separator)
        check_length(length)
        kept.append(piece)
    return separator.join(kept)
