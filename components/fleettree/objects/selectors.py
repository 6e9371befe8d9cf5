"""Kubernetes label selectors, and Kustomize's way to pick objects."""

import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import model_validator

from fleettree.formats.fields import Model
from fleettree.formats.json_text import Json

_KEY = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_SET_TERM = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([^()]*)\)")
_EQUALITY_TERM = re.compile(rf"({_KEY})\s*(==|!=|=)\s*([-A-Za-z0-9_./:]*)")
_EXISTENCE_TERM = re.compile(rf"(!?)\s*({_KEY})")


class Requirement(Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = []

    @model_validator(mode="after")
    def _values_fit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        return self

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.values else self.key in labels
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Model):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    @property
    def empty(self) -> bool:
        return not self.match_labels and not self.match_expressions

    def matches(self, labels: Mapping[str, str]) -> bool:
        """As in Kubernetes, an empty selector matches everything: callers that differ check `empty`."""
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            requirement.holds(labels) for requirement in self.match_expressions
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads kubectl's form, such as `env=prod,tier in (a,b)`. Raises ValueError."""
        settings = re.split(r",(?![^()]*\))", text) if text.strip() else []
        return cls(match_expressions=[_requirement(term.strip()) for term in settings])


def _requirement(term: str) -> Requirement:
    if found := _SET_TERM.fullmatch(term):
        values = [value.strip() for value in found[3].split(",")]
        return Requirement(key=found[1], operator="In" if found[2] == "in" else "NotIn", values=values)
    if found := _EQUALITY_TERM.fullmatch(term):
        return Requirement(key=found[1], operator="NotIn" if found[2] == "!=" else "In", values=[found[3]])
    if found := _EXISTENCE_TERM.fullmatch(term):
        return Requirement(key=found[2], operator="DoesNotExist" if found[1] else "Exists")
    raise ValueError(f"{term!r} is not a label selector such as env=prod or 'tier in (a,b)'")


class ObjectSelector(Model):
    """The first five are regular expressions over the whole value. What is unset matches all."""

    group: str | None = None
    version: str | None = None
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    label_selector: str = ""
    annotation_selector: str = ""

    @model_validator(mode="after")
    def _parses(self) -> Self:
        for pattern in (self.group, self.version, self.kind, self.namespace, self.name):
            try:
                re.compile(pattern or "")
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        LabelSelector.parse(self.label_selector)
        LabelSelector.parse(self.annotation_selector)
        return self

    def matches(self, manifest: Json) -> bool:
        group, _, version = manifest["apiVersion"].rpartition("/")
        metadata = manifest.get("metadata") or {}
        patterns = (
            (self.group, group),
            (self.version, version),
            (self.kind, manifest["kind"]),
            (self.namespace, metadata.get("namespace") or "default"),
            (self.name, metadata.get("name", "")),
        )
        return (
            all(not pattern or re.fullmatch(pattern, value) for pattern, value in patterns)
            and LabelSelector.parse(self.label_selector).matches(metadata.get("labels") or {})
            and LabelSelector.parse(self.annotation_selector).matches(metadata.get("annotations") or {})
        )
