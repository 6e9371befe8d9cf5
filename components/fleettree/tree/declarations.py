"""Turns a component's arguments into the document that a file would have held."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pulumi

from fleettree.documents.environment import Environment
from fleettree.documents.specs import KINDS, Connection, Document, Fleet
from fleettree.documents.validation import validate
from fleettree.errors import Location, Problems, bad_input
from fleettree.formats.wording import did_you_mean, dotted
from fleettree.formats.yaml_reading import Parsed
from fleettree.loading.environments import assemble
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.tree import arguments

Kubeconfig = pulumi.Input[str | Mapping[str, Any]]


def caller() -> Location:
    """The line that called this function's caller."""
    frame = sys._getframe(2)
    return Location(os.path.relpath(frame.f_code.co_filename), frame.f_lineno)


@dataclass(frozen=True, kw_only=True)
class Declaration:
    kind: str
    origin: Location
    metadata: Mapping[str, Any]
    spec: Mapping[str, Any]
    kubeconfig: Kubeconfig | None = field(default=None, repr=False)
    context: str | None = None

    @property
    def title(self) -> str:
        return f"{self.kind} {self.metadata['name']}"

    def document(self) -> Document:
        model = KINDS[self.kind]
        known = list(getattr(arguments, f"{self.kind}Args").__annotations__)
        if unknown := [name + did_you_mean(name, known) for name in self.spec if name not in known]:
            raise bad_input(f"{self.kind} has no argument {', '.join(unknown)}")
        fields = model.model_fields["spec"].default.__class__.model_fields
        spec = {fields[name].alias: value for name, value in self.spec.items()}
        value = _plain({"metadata": self.metadata, "spec": spec}, ())
        return self._with_handed_connection(validate(model, Parsed(value, self.origin)))

    def _with_handed_connection(self, document: Any) -> Document:
        name, prefix = ("management", "management_") if self.kind == "Fleet" else ("connection", "")
        if self.kubeconfig is None and self.context is not None:
            raise bad_input(f"`{prefix}context` goes with `{prefix}kubeconfig`. For a file, use `{name}`")
        if self.kubeconfig is not None:
            if self.spec.get(name):
                raise bad_input(f"give `{name}` or `{prefix}kubeconfig`, not both")
            # It names no file, so that nothing can fall back to the default kubeconfig.
            source = f"(the program, for {self.title})"
            connection = Connection.model_construct(kubeconfig=source, context=self.context)
            document = document.model_copy(
                update={"spec": document.spec.model_copy(update={name: connection})}
            )
        assert isinstance(document, Document)
        return document


def declared_environment(root: Path, declarations: Sequence[Declaration], problems: Problems) -> Environment:
    """The Fleet's declaration comes first."""
    documents = []
    for each in declarations:
        with problems.collect(each.origin):
            documents.append(each.document())
    problems.raise_any()
    assert isinstance(documents[0], Fleet)
    return assemble(root, documents[0], documents, problems)


def handed_kubeconfigs(declarations: Sequence[Declaration]) -> dict[str, Kubeconfig]:
    """By cluster."""
    return {
        MANAGEMENT if each.kind == "Fleet" else each.metadata["name"]: each.kubeconfig
        for each in declarations
        if each.kubeconfig is not None
    }


def _plain(value: Any, path: tuple[str | int, ...]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(each, (*path, key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, (*path, index)) for index, each in enumerate(value)]
    if isinstance(value, pulumi.Output):
        raise bad_input(
            f"{dotted(path)} is an Output, and only a kubeconfig may be one: a preview needs the plan. "
            'For a secret, write {{ secret("key") }}'
        )
    raise bad_input(f"{dotted(path)} must be what JSON can hold, and this {type(value).__name__} is not")
