"""Keeps secrets out of messages: servers and Helm quote the values that they reject."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.masking import MASK

_SHORTEST = 4
_QUOTED_VALUE = re.compile(
    r"""((?:Invalid|Unsupported|Duplicate) value: |Value:)("(?:[^"\\]|\\.)*"|\{.*\}|[^\s:}]+)"""
)


def redacted(message: str, body: Json, public: set[str]) -> str:
    """Without any value of the body, in any common spelling, but for those that are public anyway."""
    forms = {form for value in _scalars(body) if value not in public for form in _spellings(value)}
    for form in sorted(forms, key=len, reverse=True):
        if len(form) >= _SHORTEST and form not in public:
            message = message.replace(form, MASK)
    return _QUOTED_VALUE.sub(rf"\1{MASK}", message)


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif not isinstance(value, bool | None):
        yield str(value)


def _spellings(value: str) -> Iterator[str]:
    plain = [value]
    with suppress(ValueError):
        plain.append(base64.b64decode(value, validate=True).decode())
    for text in plain:
        yield from (
            text,
            json.dumps(text, ensure_ascii=False)[1:-1],
            base64.b64encode(text.encode()).decode(),
        )
        yield from (line.strip() for line in text.splitlines())
