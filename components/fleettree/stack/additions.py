"""The leaves that a run sets out to create, as an owner's first marker records them. A stored format.

The marker is saved before any of them is written, so a run that is killed leaves no object unaccounted for.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fleettree.formats.json_text import Json, to_json
from fleettree.ownership.leaves import LeafId
from fleettree.stack import stored


class Addition(NamedTuple):
    leaf: LeafId
    part: str  # the title of its document
    after: tuple[str, ...]  # the titles of the parts that its own comes after
    reached: bool  # its cluster was known to exist


def with_additions(inputs: Json, additions: Iterable[Addition]) -> Json:
    names: defaultdict[tuple[str, tuple[str, ...], bool], dict[str, list[str]]] = defaultdict(dict)
    for each in sorted(set(additions)):
        shelf, _, name = str(each.leaf).rpartition("/")
        names[each.part, each.after, each.reached].setdefault(shelf, []).append(name)
    listed = [
        {"part": part, "after": after, "reached": reached, "leaves": shelves}
        for (part, after, reached), shelves in names.items()
    ]
    others = {key: value for key, value in inputs.items() if key != stored.ADDING}
    return others | {stored.ADDING: to_json(listed)} if listed else others


def additions_in(inputs: Json) -> list[Addition]:
    return [
        Addition(LeafId.parse(f"{shelf}/{name}"), each["part"], tuple(each["after"]), each["reached"])
        for each in json.loads(inputs.get(stored.ADDING, "[]"))
        for shelf, names in each["leaves"].items()
        for name in names
    ]
