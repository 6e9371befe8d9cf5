"""A JSON Schema for the documents of an environment, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from fleettree.documents.specs import API_VERSION, KINDS
from fleettree.formats.json_text import Json


def document_schema() -> Json:
    """Editors apply it to each document of a file. Other tools' documents pass unchecked."""
    references, found = models_json_schema(
        [(model, "validation") for model in KINDS.values()], ref_template="#/definitions/{model}"
    )
    ours = {"type": "string", "pattern": "^fleettree\\.dev/"}
    by_kind = [
        {"if": _has("kind", {"const": kind}), "then": references[model, "validation"]}
        for kind, model in KINDS.items()
    ]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "fleettree documents",
        "if": _has("apiVersion", ours),
        "then": {
            "required": ["kind"],
            "properties": {"apiVersion": {"const": API_VERSION}, "kind": {"enum": list(KINDS)}},
            "allOf": by_kind,
        },
        "definitions": {name: _blank_allowed(each) for name, each in found["$defs"].items()},
    }


def _has(field: str, schema: Json) -> Json:
    return {"type": "object", "required": [field], "properties": {field: schema}}


def _blank_allowed(definition: Json) -> Json:
    """An optional field that is left blank is unset, as it is for the loader."""
    required = definition.get("required", ())
    fields = {
        name: schema if name in required else _or_null(schema)
        for name, schema in definition.get("properties", {}).items()
    }
    return definition | {"properties": fields}


def _or_null(schema: Json) -> Json:
    about: dict[str, Any] = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: value for key, value in schema.items() if key not in (*about, "title")}
    return about | {"anyOf": [rest, {"type": "null"}]}
