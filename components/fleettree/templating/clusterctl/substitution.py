"""Fills in ${VAR} as clusterctl does: on the text, before it is parsed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from fleettree.errors import BadInput, Location, Problems, bad_input
from fleettree.formats.json_text import to_json
from fleettree.formats.limits import MAX_NESTING, MAX_RENDERED_CHARACTERS, TOO_DEEP, TOO_LONG
from fleettree.formats.wording import did_you_mean
from fleettree.templating.clusterctl.shell_forms import DEFAULTS, apply_form

_SPACED = re.compile(r"\$\{\s*([A-Za-z0-9_$]+)\s*\}")
_TEXT = re.compile(r"(?:[^$]+|\$\$|\$(?!\{))*")  # Not `*+`, which Python 3.11.2 matches too far here.
_HEAD = re.compile(r"\$\{(?:#(?P<measured>\w+)|(?P<name>\w+)(?P<form>:[-=?+]?|=|[,^]{1,2}|/[/#%]?|##?|%%?|))")
_WORD = re.compile(r"(?:(?!\$\{)[^}])+")
_OFFSET = re.compile(r"(?:(?!\$\{)[^:}])+")
_PATTERN = re.compile(r"(?:\$\$|\\[\\/]|(?!\$\{)[^/])+")
_REPLACEMENT = re.compile(r"(?:\$\$|(?!\$\{)[^}])+")
_ESCAPE = re.compile(r"\$(\$)|\\([\\/])")
_COLONS, _SLASHES, _CLOSE = re.compile(":+"), re.compile("/+"), re.compile("}")


@dataclass(frozen=True)
class _Variable:
    name: str
    form: str
    arguments: tuple["str | _Variable", ...]
    offset: int


def substitute(text: str, variables: Mapping[str, Any], file: str) -> str:
    """Values that are not strings print as JSON."""
    text, parts = _parsed(text, file)
    _require_variables(text, parts, variables, file)
    pieces, length = [], 0
    try:
        for part in parts:
            pieces.append(_value(part, variables))
            length += len(pieces[-1])
            if length > MAX_RENDERED_CHARACTERS:
                raise OverflowError
    except OverflowError:
        raise bad_input(TOO_LONG, Location(file)) from None
    return "".join(pieces)


def _require_variables(
    text: str, parts: tuple[str | _Variable, ...], variables: Mapping[str, Any], file: str
) -> None:
    """As in clusterctl, a variable's first use decides whether it has a default."""
    problems, seen = Problems(), set(variables)
    for part in parts:
        if isinstance(part, _Variable) and part.name not in seen:
            seen.add(part.name)
            if not (part.form in DEFAULTS and part.arguments):
                hint = did_you_mean(part.name, variables)
                message = f"${{{part.name}}} has no value: set it in vars{hint}"
                problems.add(message, _location(text, part.offset, file))
    problems.raise_any()


def _value(part: str | _Variable, variables: Mapping[str, Any]) -> str:
    if isinstance(part, str):
        return part
    value = variables.get(part.name, "")
    arguments = [_value(argument, variables) for argument in part.arguments]
    return apply_form(part.form, value if isinstance(value, str) else to_json(value), arguments)


def _location(text: str, offset: int, file: str) -> Location:
    return Location(file, text.count("\n", 0, offset) + 1)


@lru_cache(maxsize=64)
def _parsed(text: str, file: str) -> tuple[str, tuple[str | _Variable, ...]]:
    text = _SPACED.sub(r"${\1}", text)
    return text, _Parser(text, file).parts()


class _Parser:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        self._at = self._start = 0

    def parts(self) -> tuple[str | _Variable, ...]:
        parts: list[str | _Variable] = []
        while True:
            parts.append(self._take(_TEXT)[0].replace("$$", "$"))
            if self._at == len(self._text):
                return tuple(parts)
            self._start = self._at
            parts.append(self._variable(1))

    def _variable(self, depth: int) -> _Variable:
        if depth > MAX_NESTING:
            raise self._error(TOO_DEEP)
        head = self._take(_HEAD)
        form = "length" if head["measured"] else head["form"]
        arguments = self._arguments(form, depth)
        self._take(_CLOSE)
        return _Variable(head["measured"] or head["name"], form, tuple(arguments), head.start())

    def _arguments(self, form: str, depth: int) -> list[str | _Variable]:
        arguments = []
        if form in DEFAULTS:
            while not self._closes():
                arguments.append(self._argument(_WORD, depth))
        elif form == ":":
            arguments.append(self._argument(_OFFSET, depth))
            if not self._closes():
                self._take(_COLONS)
                arguments.append(self._argument(_WORD, depth))
        elif form.startswith("/"):
            arguments.append(self._argument(_PATTERN, depth))
            self._take(_SLASHES)
            if not self._closes():
                arguments.append(self._argument(_REPLACEMENT, depth))
        elif form.startswith(("#", "%")):
            arguments.append(self._argument(_WORD, depth))
        return arguments

    def _argument(self, pattern: re.Pattern[str], depth: int) -> str | _Variable:
        if self._text.startswith("${", self._at):
            return self._variable(depth + 1)
        word = self._take(pattern)[0]
        return _ESCAPE.sub(r"\1\2", word) if pattern in (_PATTERN, _REPLACEMENT) else word

    def _closes(self) -> bool:
        return self._text.startswith("}", self._at)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self._text, self._at)
        if not found:
            raise self._error("this ${…} is not a form that clusterctl knows; for a literal ${, write $${")
        self._at = found.end()
        return found

    def _error(self, message: str) -> BadInput:
        return bad_input(message, _location(self._text, self._start, self._file))


def variables_in(text: str, file: str) -> dict[str, bool]:
    """Each variable that the text uses, and whether some use of it has no default."""
    needed: dict[str, bool] = {}
    waiting = list(_parsed(text, file)[1])
    for part in waiting:
        if isinstance(part, _Variable):
            needed[part.name] = needed.get(part.name, False) or part.form not in DEFAULTS
            waiting += part.arguments
    return needed
