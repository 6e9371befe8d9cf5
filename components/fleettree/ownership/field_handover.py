"""Edits managedFields, so that a field which the files drop leaves the object, whoever first wrote it."""

from collections.abc import Set

from fleettree.formats.json_text import Json
from fleettree.ownership.marks import CLAIMS_MANAGER

# Other writers keep entries of their own in these, so they are handed over entry by entry.
_OPEN_MAPS = {"f:metadata", "f:labels", "f:annotations", "f:data", "f:binaryData", "f:spec"}


def applied_fields(live: Json, manager: str) -> Json:
    return next((each.get("fieldsV1", {}) for each in _entries(live) if _is_apply(each, manager)), {})


def written_fields(live: Json, managers: Set[str]) -> Json:
    """All that these managers wrote, by apply or by update."""
    fields: Json = {}
    for each in _entries_of(live, managers):
        fields = union(fields, each.get("fieldsV1", {}))
    if live["kind"] == "Secret" and "f:stringData" in fields:
        # The server stores stringData as data, and then takes those keys for nobody's.
        texts = fields.pop("f:stringData")
        fields = union(fields, {"f:data": texts})
    return fields


def inherited(live: Json, manager: str, predecessors: Set[str]) -> list[Json] | None:
    """Gives the manager's apply all that it or its predecessors wrote in any way. None if it has that.

    Helm 3, for one, writes by update, and an apply removes only what an apply has set.
    """
    entries, names = _entries(live), {manager, *predecessors}
    ours, fields = _entries_of(live, names), written_fields(live, names)
    if not ours or (len(ours) == 1 and fields == applied_fields(live, manager)):
        return None
    newest = max(ours, key=lambda each: each.get("time", ""))
    merged = newest | {"manager": manager, "operation": "Apply", "fieldsV1": fields}
    return [merged, *(each for each in entries if each not in ours)]


def without_dropped(live: Json, manager: str, applied_next: Json) -> list[Json] | None:
    """Takes what the manager's next apply drops from all other owners. None if nobody else owns any of it."""
    entries, before = _entries(live), applied_fields(live, manager)
    trimmed = [
        each
        if each.get("manager") in (manager, CLAIMS_MANAGER) or each.get("subresource")
        else each | {"fieldsV1": _trimmed(each.get("fieldsV1", {}), before, applied_next)}
        for each in entries
    ]
    return trimmed if trimmed != entries else None


def _entries(live: Json) -> list[Json]:
    return list(live["metadata"].get("managedFields", ()))


def _entries_of(live: Json, managers: Set[str]) -> list[Json]:
    return [
        each for each in _entries(live) if each.get("manager") in managers and not each.get("subresource")
    ]


def _is_apply(entry: Json, manager: str) -> bool:
    return (entry.get("manager"), entry.get("operation"), entry.get("subresource")) == (
        manager,
        "Apply",
        None,
    )


def union(one: Json, other: Json) -> Json:
    return {field: union(one.get(field, {}), other.get(field, {})) for field in one | other}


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
