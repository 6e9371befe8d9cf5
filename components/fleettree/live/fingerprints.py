"""A digest of what fleettree has written on an object. A refresh runs no program, so it has no manifest."""

import json
from collections.abc import Sequence

from fleettree.formats.json_text import Json
from fleettree.objects.written_fields import written_fields
from fleettree.ownership.marks import CONTENT_MANAGER, is_mark
from fleettree.planning.texts import digest_of


def fingerprint_of(live: Json, ignore: Sequence[str], *, secret: bool) -> str:
    """Whoever changes a field becomes its manager. So for a secret, the fields' names tell enough."""
    facts: list[object] = []
    for entry in live["metadata"].get("managedFields", ()):
        if entry.get("manager") != CONTENT_MANAGER:
            continue
        fields = written_fields(live, entry.get("fieldsV1", {}), ignore)
        content = sorted((each for each in fields if not is_mark(each.path[-1])), key=lambda each: each.name)
        facts += [each.name if secret else (each.name, each.value) for each in content]
        if secret:
            facts.append(entry.get("time"))
    return digest_of(json.dumps(facts, sort_keys=True))[:8]
