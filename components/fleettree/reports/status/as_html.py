"""The status as one page that needs no other file and no network.

All that users or clusters wrote is in one block of JSON, which the page's script only ever sets as text.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from importlib.resources import files
from string import Template

from fleettree.formats.json_text import Json, to_json
from fleettree.live.statuses import ObjectStatus
from fleettree.objects.differences import Field, field_lines
from fleettree.reports.status.addons import Addon
from fleettree.reports.status.matrix import matrix_of
from fleettree.reports.writing import printable

_MOST_LINES = 200  # of one object's diff
_LONGEST_LINE = 600


def status_html(addons: Sequence[Addon], title: str, taken: datetime) -> str:
    page, style, script = (
        files(__package__).joinpath(f"page.{ending}").read_text("utf-8") for ending in ("html", "css", "js")
    )
    # With no `<` in it, nothing can end the element that holds the data.
    data = json.dumps(_data(addons, title, taken), separators=(",", ":")).replace("<", "\\u003c")
    return Template(page).substitute(
        style=style, script=script, data=data, style_hash=_hash(style), script_hash=_hash(script)
    )


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


class _Table:
    """Holds each distinct item once, since most clusters look alike."""

    def __init__(self) -> None:
        self.items: list[Json] = []
        self._numbers: dict[str, int] = {}

    def number_of(self, item: Json) -> int:
        number = self._numbers.setdefault(to_json(item), len(self.items))
        if number == len(self.items):
            self.items.append(item)
        return number


def _data(addons: Sequence[Addon], title: str, taken: datetime) -> Json:
    columns, rows = matrix_of(addons)
    cells, objects = _Table(), _Table()
    listed = []
    for (environment, cluster), row in rows.items():
        first = next(iter(row.values()))
        listed.append(
            {
                "environment": printable(environment),
                "cluster": printable(cluster),
                "labels": [printable(f"{key}={value}") for key, value in first.labels.items()],
                "paused": first.paused,
                "cells": [
                    cells.number_of(_cell(row[key], objects)) if key in row else None for key in columns
                ],
            }
        )
    return {
        "title": printable(title),
        "taken": taken.isoformat(timespec="seconds"),
        "columns": [
            {"name": printable(heading), "profile": printable(key.profile or ""), "kind": key.kind}
            for key, heading in columns.items()
        ],
        "rows": listed,
        "cells": cells.items,
        "objects": objects.items,
    }


def _cell(addon: Addon, objects: _Table) -> Json:
    return {
        "state": addon.state,
        "synced": addon.synced,
        "healthy": addon.healthy,
        "versions": printable(addon.versions),
        "wanted": printable(addon.wanted or ""),
        "live": printable(addon.live or ""),
        "reasons": [printable(each) for each in addon.reasons],
        "values": _diff(addon.values),
        "objects": [objects.number_of(_object(each)) for each in addon.objects],
    }


def _object(status: ObjectStatus) -> Json:
    remarks = (status.refusal, status.note, status.additions)
    return {
        "name": printable(str(status.ref)),
        "sync": status.sync,
        "trouble": printable(status.trouble),
        "remarks": [printable(each) for each in remarks if each],
        "diff": _diff(status.fields),
    }


def _diff(fields: Iterable[Field]) -> list[str]:
    lines = [
        printable(f"{sign} {text}")[:_LONGEST_LINE] for each in fields for sign, text in field_lines(each)
    ]
    cut = [f"! {len(lines) - _MOST_LINES} more lines: `fleettree diff` prints them all"]
    return lines if len(lines) <= _MOST_LINES else lines[:_MOST_LINES] + cut
