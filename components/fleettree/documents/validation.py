"""Checks a parsed document against its model, and words pydantic's errors for the file's author."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fleettree.documents.specs import Document
from fleettree.errors import BadInput, Problem
from fleettree.formats.json_text import FieldPath
from fleettree.formats.wording import closest, did_you_mean, dotted, expected
from fleettree.formats.yaml_reading import Parsed

M = TypeVar("M", bound=BaseModel)

_WANTED = {
    "string_type": "a string",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}
_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class _Fault:
    path: FieldPath
    details: ErrorDetails

    @property
    def wanted(self) -> str | None:
        """Set if the value is of the wrong type altogether."""
        return _WANTED.get(self.details["type"])


def validate(model_type: type[M], parsed: Parsed) -> M:
    try:
        model = model_type.model_validate(parsed.value, by_alias=True, by_name=False)
    except ValidationError as error:
        faults = [_Fault(_path_in(parsed.value, details), details) for details in error.errors()]
        problems = [
            Problem(f"{dotted(path)}: {message}" if path else message, parsed.where(path))
            for path, message in _messages(model_type, faults).items()
        ]
        problems.sort(key=lambda problem: (problem.location and problem.location.line) or 0)
        raise BadInput(*problems) from None
    if isinstance(model, Document):
        model.placed(parsed.location, parsed.lines())
    return model


def _path_in(value: Any, details: ErrorDetails) -> FieldPath:
    """pydantic's location, less the names of union branches, which the file does not have."""
    path = []
    missing = details["loc"][-1:] if details["type"] == "missing" else ()
    for part in details["loc"][: -1 if missing else None]:
        if (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
            path.append(part)
            value = value[part]  # type: ignore[index]
    return (*path, *missing)


def _messages(model_type: type[BaseModel], faults: list[_Fault]) -> dict[FieldPath, str]:
    """One message for each field. Of a union, only the branch that fits the value's type speaks."""
    entered = {fault.path[:length] for fault in faults for length in range(len(fault.path))}
    at: dict[FieldPath, list[_Fault]] = {}
    for fault in faults:
        if not (fault.wanted and fault.path in entered):
            at.setdefault(fault.path, []).append(fault)
    misspelt = _misspelt_fields(model_type, faults)
    return {
        path: _message(model_type, found)
        for path, found in at.items()
        if not (path in misspelt and found[0].details["type"] == "missing")
    }


def _misspelt_fields(model_type: type[BaseModel], faults: list[_Fault]) -> set[FieldPath]:
    """The fields that unknown ones were probably meant to be. They are not also reported as missing."""
    misspelt: set[FieldPath] = set()
    for fault in faults:
        if fault.details["type"] == "extra_forbidden":
            parent, written = fault.path[:-1], str(fault.path[-1])
            if meant := closest(written, _fields_at(model_type, parent)):
                misspelt.add((*parent, meant))
    return misspelt


def _message(model_type: type[BaseModel], faults: list[_Fault]) -> str:
    fault = next((fault for fault in faults if not fault.wanted), None)
    if fault is None:
        wanted = " or ".join(dict.fromkeys(str(fault.wanted) for fault in faults))
        return expected(wanted, faults[0].details["input"])
    match fault.details["type"]:
        case "missing":
            return "this field is required"
        case "extra_forbidden":
            fields = _fields_at(model_type, fault.path[:-1])
            hint = did_you_mean(str(fault.path[-1]), fields) or f"; the fields here are {', '.join(fields)}"
            return f"unknown field{hint}"
    message = fault.details["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:20]}…{message[-half:]}"


def _fields_at(model_type: type[BaseModel], path: FieldPath) -> list[str]:
    fields = _fields(model_type)
    for part in path:
        if part in fields:
            fields = {
                name: kind for model in _models_in(fields[part]) for name, kind in _fields(model).items()
            }
    return list(fields)


def _fields(model_type: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model_type.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
