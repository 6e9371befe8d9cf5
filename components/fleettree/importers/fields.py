"""Reads another tool's document field by field, and remembers which fields were never looked at."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel

from fleettree.documents.validation import validate
from fleettree.errors import BadInput, Location, Problem, bad_input
from fleettree.formats.json_text import FieldPath, Json
from fleettree.formats.wording import did_you_mean, dotted, expected
from fleettree.formats.yaml_reading import Parsed

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


@dataclass
class Findings:
    errors: list[Problem] = field(default_factory=list)
    warnings: dict[str, Problem] = field(default_factory=dict)

    def warn(self, message: str, location: Location | None) -> None:
        """The same words are said once, however many documents call for them."""
        self.warnings.setdefault(message, Problem(message, location))


class Placed(dict[str, Any]):
    """Part of a native document, with the line that it stands for."""

    line: int | None = None


class Foreign:
    """One document of another tool, or a plain Kubernetes object."""

    def __init__(self, parsed: Parsed, findings: Findings) -> None:
        self.parsed, self.findings = parsed, findings
        self.value: Json = parsed.value
        self.group: str = self.value["apiVersion"].rpartition("/")[0]
        self.kind: str = self.value["kind"]
        self.metadata: Json = self.value["metadata"]
        self.name: str = self.metadata["name"]
        self.namespace: str = self.metadata.get("namespace") or "default"
        self.labels: dict[str, str] = self.metadata.get("labels") or {}
        self.annotations: dict[str, str] = self.metadata.get("annotations") or {}
        self.used = False
        self.asked: set[FieldPath] = {(key,) for key in ("apiVersion", "kind", "metadata", "status")}
        self.whole: set[FieldPath] = set(self.asked)

    def __getitem__(self, key: str) -> "Field":
        return Field(self, (), self.value)[key]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    def error(self, message: str) -> BadInput:
        return bad_input(f"{self}: {message}", self.parsed.location)

    def refuse_unknown_fields(self) -> None:
        if unknown := list(self.unknown_fields()):
            raise BadInput(*unknown)

    def unknown_fields(self, value: Any = None, path: FieldPath = ()) -> Iterator[Problem]:
        value = value if path else self.value
        if path in self.whole or not isinstance(value, dict | list):
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if (*path, key) in self.asked:
                yield from self.unknown_fields(item, (*path, key))
                continue
            known = sorted(str(each[-1]) for each in self.asked if each[:-1] == path)
            hint = did_you_mean(str(key), known) or ". It may change what is deployed, so take it out"
            message = f"{self}: {dotted((*path, key))} is not a field that fleettree knows{hint}"
            yield Problem(message, self.parsed.where((*path, key)))


@dataclass(frozen=True)
class Field:
    """A place in a document. Its value is None where the document has nothing."""

    document: Foreign
    path: FieldPath
    value: Any

    def __getitem__(self, key: str) -> "Field":
        return self._child(key, self._typed(dict, "a mapping", {}).get(key))

    def __iter__(self) -> Iterator["Field"]:
        return (self._child(index, item) for index, item in enumerate(self._typed(list, "a list", [])))

    def __bool__(self) -> bool:
        return bool(self.value)

    def _child(self, key: str | int, value: Any) -> "Field":
        self.document.asked.add((*self.path, key))
        return Field(self.document, (*self.path, key), value)

    def _typed(self, kind: type[T], wanted: str, default: T | None) -> T:
        if self.value is None or (self.value == "" and kind is str):
            if default is None:
                raise self.error("this field is required")
            return default
        if type(self.value) is not kind:
            raise self.error(expected(wanted, self.value))
        return self.value

    def text(self, default: str | None = None) -> str:
        return self._typed(str, "a string", default)

    def flag(self, default: bool = False) -> bool:
        return self._typed(bool, "true or false", default)

    def number(self, default: int | None = None) -> int:
        return self._typed(int, "a whole number", default)

    def choice(self, *choices: str) -> str:
        """The first is the default."""
        if (given := self.text(choices[0])) not in choices:
            raise self.error(f"must be one of {', '.join(choices)}")
        return given

    def texts(self) -> list[str]:
        return [each.text() for each in self]

    def text_mapping(self) -> dict[str, str]:
        return {key: self[key].text("") for key in self.mapping()}

    def data(self) -> Any:
        """The value as it is, with all that is in it."""
        self.document.whole.add(self.path)
        return self.value

    def mapping(self) -> Json:
        self.data()
        return self._typed(dict, "a mapping", {})

    def model(self, kind: type[M]) -> M:
        try:
            return validate(kind, Parsed(self.mapping(), self.location, _lines={}))
        except BadInput as error:
            raise self.error(error.problems[0].message) from None

    @property
    def location(self) -> Location:
        return self.document.parsed.where(self.path)

    def placed(self, entry: Json) -> Json:
        placed = Placed(entry)
        placed.line = self.location.line
        return placed

    def error(self, message: str) -> BadInput:
        return bad_input(f"{self.document}: {dotted(self.path)}: {message}", self.location)

    def refuse(self, instead: str, *, harmless: object = None) -> None:
        """An error if the field asks for something. Reading goes on, to find the other errors."""
        if self.data() and self.value != harmless:
            self.document.findings.errors += self.error(f"not supported. {instead}").problems

    def warn(self, message: str) -> None:
        name = re.sub(r"\[\d+\]", "[]", dotted(self.path))
        self.document.findings.warn(f"{self.document.kind} {name}: {message}", self.location)

    def notice(self, why: str) -> None:
        if self.data() is not None:
            self.warn(f"has no effect here: {why}")

    def notices(self, names: str, why: str) -> None:
        for name in names.split():
            self[name].notice(why)

    def refusals(self, names: str, instead: str) -> None:
        for name in names.split():
            self[name].refuse(instead)
