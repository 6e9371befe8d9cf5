"""Counts the work of the template that is being rendered, and stops it at the limits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from fleettree.errors import FleetError
from fleettree.formats import limits


@dataclass(slots=True)
class _Budget:
    steps: int = limits.MAX_TEMPLATE_STEPS
    characters: int = limits.MAX_WORKING_CHARACTERS


_current: ContextVar[_Budget] = ContextVar("template_budget")


@contextmanager
def fresh_budget() -> Iterator[None]:
    token = _current.set(_Budget())
    try:
        yield
    finally:
        _current.reset(token)


def spend(steps: int = 1, characters: int = 0) -> None:
    budget = _current.get()
    budget.steps -= steps
    budget.characters -= characters
    if budget.steps < 0:
        raise FleetError(f"takes more than {limits.MAX_TEMPLATE_STEPS:,} steps, which is the limit")
    if budget.characters < 0 or characters > limits.MAX_RENDERED_CHARACTERS:
        raise FleetError(limits.TOO_LONG)


def paid(result: Any) -> Any:
    """Charges for what an operation made. An iterator becomes a list, so that it can be used twice."""
    if isinstance(result, Iterator):
        return list(counted(result))
    if isinstance(result, list | tuple):
        spend(characters=len(result) * limits.VALUE_OVERHEAD)
    else:
        spend(characters=len(result) if isinstance(result, str) else 0)
    return result


def counted(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        spend()
        yield item


def check_length(characters: int) -> None:
    """Called before the text is made."""
    if characters > limits.MAX_RENDERED_CHARACTERS:
        raise FleetError(limits.TOO_LONG)


def check_widths(arguments: Iterable[Any]) -> None:
    if any(isinstance(each, int) and abs(each) > limits.MAX_WIDTH for each in arguments):
        raise FleetError(f"asks for a width above {limits.MAX_WIDTH:,}, which is the limit")


def joined(pieces: Iterable[str], separator: str = "") -> str:
    kept, length = [], 0
    for piece in pieces:
        length += len(piece) + len(separator)
        check_length(length)
        kept.append(piece)
    spend(0, length)
    return separator.join(kept)
