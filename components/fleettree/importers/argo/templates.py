"""An ApplicationSet's two forms of template. Both render each string and each key by itself."""

import re
from dataclasses import dataclass
from typing import Any, Self

from fleettree.errors import bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.importers.fields import Field
from fleettree.templating.go import templates as go_templates

_TAG = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_MISSING_KEY: dict[str, go_templates.MissingKey] = {
    "missingkey=default": "default",
    "missingkey=invalid": "default",
    "missingkey=zero": "zero",
    "missingkey=error": "error",
}


def normalized(name: str) -> str:
    return re.sub(r"[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def _slugified(*arguments: Any) -> str:
    """Takes the text last, after an optional length and whether to cut between words."""
    *options, text = arguments
    length = options[0] if options else 50
    between_words = options[1] if len(options) > 1 else True
    slug = re.sub(r"[-.]+", "-", normalized(text))
    if length and len(slug) > length:
        words = slug[: length + 1].rpartition("-")[0] if between_words else ""
        slug = words or slug[:length]
    return slug.strip("-")


def _functions(parameters: Json) -> go_templates.Functions:
    metadata = parameters.get("metadata")
    marks = list(metadata.values()) if isinstance(metadata, dict) else []

    def index(value: Any, *keys: Any) -> Any:
        """In Go a cluster's labels and annotations are maps of text, where a missing key is empty text."""
        for key in keys:
            absent = "" if any(value is each for each in marks) else None
            value = value.get(key, absent) if isinstance(value, dict) else value[key]
        return value

    return {"normalize": normalized, "slugify": _slugified, "index": index}


@dataclass(frozen=True)
class Renderer:
    go: bool
    missing_key: go_templates.MissingKey = "default"

    @classmethod
    def of(cls, spec: Field) -> Self:
        options = [each.choice(*_MISSING_KEY) for each in spec["goTemplateOptions"]]
        return cls(spec["goTemplate"].flag(), _MISSING_KEY[options[-1]] if options else "default")

    def text(self, text: str, parameters: Json) -> str:
        if self.go:
            return go_templates.render(text, parameters, _functions(parameters), missing_key=self.missing_key)

        def looked_up(tag: re.Match[str]) -> str:
            found = parameters.get(tag[1].strip())
            return found if isinstance(found, str) else tag[0]

        return _TAG.sub(looked_up, text)

    def value(self, value: Any, parameters: Json) -> Any:
        if isinstance(value, str):
            return self.text(value, parameters)
        if isinstance(value, list):
            return [self.value(item, parameters) for item in value]
        if not isinstance(value, dict):
            return value
        rendered = {self.text(key, parameters): self.value(item, parameters) for key, item in value.items()}
        if len(rendered) < len(value):
            raise bad_input("two keys of one mapping render to the same text")
        return rendered

    def where_known(self, text: str, parameters: Json) -> str:
        """Leaves a template as it is if it needs a parameter that is yet to come."""
        try:
            return Renderer(self.go, "error").text(text, parameters)
        except go_templates.ExecutionFailed:
            return text

    def shaped(self, parameters: Json) -> Json:
        """Go templates see nested data. The others see one flat mapping of text."""
        return parameters if self.go else flattened(parameters)


def flattened(value: Any, prefix: str = "") -> dict[str, str]:
    if not isinstance(value, dict | list):
        return {
            prefix[:-1]: value if isinstance(value, str) else "<nil>" if value is None else to_json(value)
        }
    flat: dict[str, str] = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        flat |= flattened(item, f"{prefix}{key}.")
    return flat
