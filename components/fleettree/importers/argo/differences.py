"""An Application's ignoreDifferences, as rules of `ignore`."""

import re

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field

_JQ_STEP = re.compile(
    r'\.?(?:\["(?P<key>[^"]*)"\]|"(?P<quoted>[^"]*)"|\[(?P<index>\d*)\]|(?<=\.)(?P<word>\w+))\??'
)


def ignored(rules: Field, *, respected: bool) -> list[Json]:
    """Unless the rules are `respected`, they only hide differences, and a sync applies those fields too."""
    listed = []
    for rule in rules:
        paths = [each for each in rule["jsonPointers"].texts() if re.fullmatch(r"(/([^/~]|~[01])+)+", each)]
        for each in rule["jqPathExpressions"]:
            if pointer := _pointer(each.text().strip()):
                paths.append(pointer)
            else:
                _pass_over(each, respected)
        if rule["managedFieldsManagers"].data():
            _pass_over(rule["managedFieldsManagers"], respected)
        target = _target(rule)
        if paths:
            listed.append({"target": target, "paths": paths})
    return listed


def _pass_over(given: Field, respected: bool) -> None:
    if respected:
        given.refuse("Name the fields in jsonPointers, or in a jq path of only keys and []")
    else:
        given.warn("has no effect here unless it is a plain path: `fleettree drift` shows these fields")


def _target(rule: Field) -> Json:
    given = {field: rule[field].text("") for field in ("group", "kind", "namespace", "name")}
    patterns = {
        field: re.escape(text).replace(r"\-", "-").replace(r"\*", ".*") for field, text in given.items()
    }
    return {field: pattern for field, pattern in patterns.items() if pattern not in ("", ".*")}


def _pointer(path: str) -> str | None:
    steps, at = [], 0
    while at < len(path):
        found = _JQ_STEP.match(path, at)
        if not found:
            return None
        step = found["key"] or found["quoted"] or found["word"] or found["index"] or "*"
        steps.append("/" + step.replace("~", "~0").replace("/", "~1"))
        at = found.end()
    return "".join(steps)
