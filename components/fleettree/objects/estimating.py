"""Estimates what an apply would make of a live object, for when the server will not say."""

import re
from decimal import Decimal
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.held_fields import counterpart

_HOLD_QUANTITIES = {"limits", "requests", "hard", "capacity", "sizeLimit", "default", "defaultRequest"}
_QUANTITY = re.compile(r"(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]?)")
_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)},
}


def estimate_apply(wanted: Any, live: Any, *, quantities: bool = False) -> Any:
    """Lays the wanted values over the live ones."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return _merged_map(wanted, live, quantities)
    if isinstance(wanted, list) and isinstance(live, list):
        return [
            estimate_apply(item, counterpart(item, index, live), quantities=quantities)
            for index, item in enumerate(wanted)
        ]
    if wanted is None or (quantities and _amount(wanted) == _amount(live)):
        return live
    return wanted


def _merged_map(wanted: Json, live: Json, quantities: bool) -> Json:
    merged = dict(live)
    for key, value in wanted.items():
        if key in live:
            merged[key] = estimate_apply(value, live[key], quantities=quantities or key in _HOLD_QUANTITIES)
        elif value:  # the server leaves most empty values out
            merged[key] = value
    return merged


def _amount(value: Any) -> Any:
    """The server writes 1000m as 1, and 1024Mi as 1Gi."""
    found = _QUANTITY.fullmatch(str(value))
    return Decimal(found[1]) * _FACTORS[found[2]] if found else value
