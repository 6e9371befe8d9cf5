"""Keeps secrets out of messages: servers and Helm quote the values that they reject, or parts of them."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from itertools import groupby
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.objects.masking import MASK

_SHORTEST_WHOLE = 4
_SHORTEST_PART = 6
_REJECTED_VALUE = re.compile(
    r"""((?:Invalid|Unsupported|Duplicate) value: |Value:)("(?:[^"\\]|\\.)*"|\{.*\}|[^\s:}]+)"""
)
_QUOTED = re.compile(r"""(?<!\w)(["'`])(.+?)(?:\.\.\.)?\1""")
_SPACE = re.compile(r"\s+|\\n")
_NAME = re.compile(r"[\w.-]*\w")


def redacted(message: str, body: Json, public: Set[str]) -> str:
    """Takes out each value of the body, in any common spelling, but for those that are public anyway."""
    forms = {form for value in scalars(body) if value not in public for form in _spellings(value)}
    for form in sorted(forms - public, key=len, reverse=True):
        if len(form) >= _SHORTEST_WHOLE:
            message = message.replace(form, MASK)
    return _REJECTED_VALUE.sub(rf"\1{MASK}", message)


def hide_secrets(message: str, secrets: Iterable[str], public: Set[str]) -> str:
    """Takes out the secrets, and any part of one that is quoted or too long to be there by chance."""
    forms = {form for value in secrets for form in _spellings(value)}
    hidden: set[int] = set()
    for start, end in (
        *_find_wholes(message, forms),
        *_find_parts(message, forms),
        *_find_quoted(message, forms),
    ):
        hidden.update(range(start, end))
    for name in _NAME.finditer(message):
        if name[0] in public:
            hidden.difference_update(range(*name.span()))
    runs = groupby(enumerate(message), lambda each: each[0] in hidden)
    return "".join(MASK if secret else "".join(letter for _, letter in run) for secret, run in runs)


def holds_secret(text: str, secrets: Iterable[str]) -> bool:
    """Whether the text has a whole secret, in any common spelling."""
    return any(_find_wholes(text, {form for value in secrets for form in _spellings(value)}))


def _find_wholes(message: str, forms: Set[str]) -> Iterator[tuple[int, int]]:
    for form in forms:
        if len(form) >= _SHORTEST_WHOLE and form in message:
            yield from (found.span() for found in re.finditer(re.escape(form), message))


def _find_parts(message: str, forms: Set[str]) -> Iterator[tuple[int, int]]:
    # The plain words of a longer text, such as a configuration file, are in honest messages too.
    words = ((word, form) for form in forms for word in _SPACE.split(form))
    searched = "\n".join(word for word, form in words if word == form or not word.rstrip(":,.").isalpha())
    for start in range(len(message) - _SHORTEST_PART + 1):
        part = message[start : start + _SHORTEST_PART]
        if "\n" not in part and part in searched:
            yield start, start + _SHORTEST_PART


def _find_quoted(message: str, forms: Set[str]) -> Iterator[tuple[int, int]]:
    for found in _QUOTED.finditer(message):
        part = found[2]
        if part in forms or (len(part) >= _SHORTEST_WHOLE - 1 and any(part in form for form in forms)):
            yield found.span(2)


def scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from scalars(each)
    elif not isinstance(value, bool | None):
        yield str(value)


def _spellings(value: str) -> Iterator[str]:
    plain = [value]
    with suppress(ValueError):
        plain.append(base64.b64decode(value, validate=True).decode())
    for text in plain:
        yield text
        yield json.dumps(text, ensure_ascii=False)[1:-1]
        yield base64.b64encode(text.encode()).decode()
        yield from (line.strip() for line in text.splitlines())
