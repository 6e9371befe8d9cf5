"""Lets a field that the files drop leave an adopted object, though its first writer still owns it."""

from fleettree.formats.json_text import Json
from fleettree.ownership.marks import CLAIMS_MANAGER, CONTENT_MANAGER

# Other writers keep entries of their own in these, so they are handed over entry by entry.
_OPEN_MAPS = {"f:metadata", "f:labels", "f:annotations", "f:data", "f:binaryData", "f:spec"}


def applied_fields(live: Json) -> Json:
    entries = live["metadata"].get("managedFields", ())
    return next((each["fieldsV1"] for each in entries if each.get("manager") == CONTENT_MANAGER), {})


def without_dropped(live: Json, applied_next: Json) -> list[Json] | None:
    """The object's managedFields with nobody owning what the next apply drops; None if nobody does."""
    entries, before = live["metadata"].get("managedFields", []), applied_fields(live)
    trimmed = [
        each
        if each.get("manager") in (CONTENT_MANAGER, CLAIMS_MANAGER) or each.get("subresource")
        else each | {"fieldsV1": _trimmed(each.get("fieldsV1", {}), before, applied_next)}
        for each in entries
    ]
    return trimmed if trimmed != entries else None


def _trimmed(theirs: Json, before: Json, after: Json) -> Json:
    kept = {}
    for field, below in theirs.items():
        if field not in before:
            kept[field] = below
        elif field in after or field in _OPEN_MAPS:
            rest = _trimmed(below, before[field], after.get(field, {}))
            if rest or (not below and field in after):
                kept[field] = rest
    return kept
