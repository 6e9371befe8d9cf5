"""Reads files, manifests as kubectl does, and values as helm does."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from fleettree.errors import BadInput, Location, Problems, bad_input
from fleettree.formats.json_reading import json_documents
from fleettree.formats.json_text import FieldPath, Json
from fleettree.formats.limits import MAX_FILE_BYTES, MIB
from fleettree.formats.wording import expected
from fleettree.formats.yaml_building import Builder, Lines, field_lines

_SEPARATOR = re.compile(r"\n---(.*)")
_STARTS_AS_JSON = re.compile(r'\s*\{\s*"')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_LARGE = f"larger than {MAX_FILE_BYTES // MIB} MiB, which is the limit; split it"


@dataclass(slots=True)
class Parsed:
    """One document of a file."""

    value: Any
    location: Location
    _text: str = field(default="", repr=False)
    _first_line: int = field(default=1, repr=False)
    _lines: Lines | None = field(default=None, repr=False, compare=False)

    def lines(self) -> Lines:
        """The line of each field. It takes a second pass over the text, so it waits until asked for."""
        if self._lines is None:
            self._lines = {}
            # libyaml reads JSON too, but for surrogates and some layouts: these get the document's line.
            with suppress(yaml.YAMLError):
                self._lines = field_lines(_SURROGATE_ESCAPE.sub(r"\\u00", self._text), self._first_line)
        return self._lines

    def where(self, path: FieldPath) -> Location:
        """The line of a field, or of the nearest field around it that the file has."""
        while path and path not in self.lines():
            path = path[:-1]
        return Location(self.location.file, self.lines()[path]) if path else self.location


def read_text(path: Path, shown: str) -> str:
    """`shown` is the file's name in messages."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise bad_input(f"cannot be read: {error.strerror}", Location(shown)) from None
    if len(data) > MAX_FILE_BYTES:
        raise bad_input(_TOO_LARGE, Location(shown))
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise bad_input("is not UTF-8 text; save it as UTF-8", Location(shown, line)) from None


def parse(text: str, file: str, *, unique_keys: bool = False) -> list[Parsed]:
    """The documents that are not blank. With `unique_keys` a repeated key is an error; else the last wins."""
    if len(text) > MAX_FILE_BYTES:
        raise bad_input(_TOO_LARGE, Location(file))
    text = text.removeprefix("\ufeff")
    if file.lower().endswith(".json"):
        return _parse_json(text, file, unique_keys)
    if _STARTS_AS_JSON.match(text):
        # kubectl takes this for JSON whatever the file's name. It may still be YAML in flow style.
        with suppress(BadInput):
            return _parse_json(text, file, unique_keys)
    return _parse_yaml(text, file, unique_keys)


def _parse_json(text: str, file: str, unique_keys: bool) -> list[Parsed]:
    return [
        Parsed(value, location, source, location.line or 1)
        for value, location, source in json_documents(text, file, unique_keys)
        if value is not None
    ]


def _parse_yaml(text: str, file: str, unique_keys: bool) -> list[Parsed]:
    """Like kubectl, cuts the text at each line of --- before any YAML is read."""
    builder, problems, documents = Builder(file, unique_keys), Problems(), []
    pieces = _SEPARATOR.split("\n" + text.removesuffix("\n"))
    line = 0
    for after_dashes, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        if after_dashes.strip()[:1] not in ("", "#"):
            problems.add("only a comment may follow --- on its line", Location(file, line))
        source = piece[1:].removeprefix("\ufeff") + "\n"
        with problems.collect():
            value, location = builder.build(source, line + 1)
            if value is not None:
                documents.append(Parsed(value, location, source, line + 1))
        line += piece.count("\n") + 1
    problems.raise_any()
    return documents


def parse_values(text: str, file: str) -> Json:
    """A values file as `helm -f` reads it: its documents are merged in order."""
    values: Json = {}
    for document in parse(text, file):
        if not isinstance(document.value, dict):
            raise bad_input(expected("a mapping of Helm values", document.value), document.location)
        values = merge_values(values, document.value)
    return values


def merge_values(base: Json, override: Json) -> Json:
    """Mappings merge; all else replaces. A null stays, so that Helm drops the chart's default.

    The result shares its unmerged parts with the inputs.
    """
    merged = dict(base)
    for key, value in override.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge_values(base[key], value) if both_mappings else value
    return merged
