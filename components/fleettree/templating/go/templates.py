"""Renders Go templates. The library is an optional extra, loaded when the first template needs it."""

import copy
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import ModuleType
from typing import Any, Literal, Self

from fleettree.documents.specs import Cluster
from fleettree.errors import BadInput, Problem, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.limits import MAX_NESTING, MAX_RENDERED_CHARACTERS
from fleettree.templating.watchdog import OverLimit, within_limits

Functions = Mapping[str, Callable[..., Any]]
MissingKey = Literal["default", "zero", "error"]

NO_LIBRARY = (
    "this is a Go template, which needs the extra go-templates. "
    'In the folder of fleettree\'s source, run: pip install ".[go-templates]"'
)

_VERSION_PARTS = ("Major", "Minor", "Patch", "Prerelease", "Metadata", "Original", "String", "Compare")
_MISSING_HINT = (
    ". Templates see only what the documents hold: add the field to the cluster's own document "
    "(`goContext` in a fleettree Cluster), or to the object that is referred to"
)


class ExecutionFailed(BadInput):
    """The template is well formed, but fails on this data."""


def cluster_context(cluster: Cluster) -> Json:
    context = copy.deepcopy(cluster.spec.go_context)
    given = context.get("Cluster", {"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster"})
    metadata = given.get("metadata", {}) | cluster.metadata.model_dump()
    present = _Metadata({key: value for key, value in metadata.items() if value != {}})
    return context | {"Cluster": given | {"metadata": present}}


class _Metadata(dict[str, Any]):
    """As on a live object, an empty map is left out. A template that asks for it by name still gets it."""

    def __gotemplate_lookup__(self, field: str) -> Any:
        return self.get(field, {}) if field in ("labels", "annotations") else self[field]


def render(
    text: str, data: Any, functions: Functions | None = None, *, missing_key: MissingKey = "error"
) -> str:
    if "{{" not in text:
        return text
    library = _library()
    import gotpl

    try:
        template = _compiled(text, tuple(functions or ()), missing_key)
        with library.calling(functions or {}):
            return str(within_limits(text, lambda: template.render(data)))
    except gotpl.TemplateSyntaxError as error:
        reason = str(error).split(": ", 1)[-1]
        raise bad_input(f"Go template, line {error.line}: {reason}{library.why_missing(reason)}") from None
    except gotpl.TemplateExecutionError as error:
        hint = _MISSING_HINT if error.message.startswith("missing key") else ""
        raise ExecutionFailed(
            Problem(f"Go template, line {error.line}: {error.message[:300]}{hint}")
        ) from None
    except (gotpl.TemplateError, OverLimit, RecursionError, MemoryError, ValueError, OverflowError) as error:
        raise bad_input(f"Go template: {str(error)[:300]}") from None


def to_yaml(value: Any) -> str:
    return str(_library().to_yaml(value))


def _library() -> ModuleType:
    try:
        from fleettree.templating.go import functions as go_functions
    except ModuleNotFoundError as error:
        if error.name != "gotpl":
            raise
        raise bad_input(NO_LIBRARY) from None
    return go_functions


@lru_cache(maxsize=2048)
def _compiled(text: str, extra: tuple[str, ...], missing_key: MissingKey) -> Any:
    import gotpl

    functions = _library().function_map(extra)
    budget = gotpl.ExecutionBudget(max_output_chars=MAX_RENDERED_CHARACTERS, max_template_depth=MAX_NESTING)
    sandbox = gotpl.SandboxPolicy(
        allow_functions=functions,
        allow_attributes=_VERSION_PARTS,
        allow_properties=_VERSION_PARTS,
        allow_methods=_VERSION_PARTS,
        allow_custom_lookup=True,
        max_template_chars=MAX_RENDERED_CHARACTERS,
    )
    return gotpl.Template(text, functions=functions, missing_key=missing_key, sandbox=sandbox, budget=budget)


class _Pending(str):
    """Text that has every field: a part of an object that does not exist yet."""

    path: str
    known: Json

    def __new__(cls, path: str, known: Json) -> Self:
        made = super().__new__(cls, f"known-after-apply.{path}")
        made.path, made.known = path, known
        return made

    def __gotemplate_lookup__(self, field: str) -> Any:
        value = self.known.get(field, {})
        is_complete = not isinstance(value, dict) or field in ("labels", "annotations")
        return value if is_complete else _Pending(f"{self.path}.{field}", value)


def pending(path: str, known: Json) -> str:
    return _Pending(path, copy.deepcopy(known))
