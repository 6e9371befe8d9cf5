"""Makes several requests at a time, since clusters are far away."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fleettree.errors import FleetError, Refused

T = TypeVar("T")

_AT_ONCE = 8
_ERRORS_SHOWN = 10


def side_by_side(action: Callable[[T], object], items: Sequence[T]) -> None:
    """Lets every item finish before it raises, and gives all the refusals in one error."""
    if len(items) == 1:
        action(items[0])
        return
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        futures = [pool.submit(action, each) for each in items]
    errors = [error for each in futures if (error := each.exception())]
    if len(errors) > 1 and all(isinstance(each, Refused) for each in errors):
        more = [f"and {len(errors) - _ERRORS_SHOWN} more"] if len(errors) > _ERRORS_SHOWN else []
        raise Refused("\n".join([*map(str, errors[:_ERRORS_SHOWN]), *more]))
    if errors:
        raise min(errors, key=lambda each: isinstance(each, FleetError))  # a bug first
