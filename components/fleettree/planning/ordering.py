"""Puts things after those that they depend on."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from fleettree.errors import Location, bad_input

T = TypeVar("T", bound=Hashable)


def ordered(
    after: Mapping[T, Iterable[T]],
    name: Callable[[T], str],
    field: str,
    where: Callable[[T], Location | None] = lambda _: None,
) -> list[T]:
    try:
        return [each for each in TopologicalSorter(after).static_order() if each in after]
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise bad_input(
            f"{field} goes round in a circle: {' → '.join(map(name, cycle))}", where(cycle[0])
        ) from None
