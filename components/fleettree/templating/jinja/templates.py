"""Renders Jinja2 templates: whole texts, and the strings inside a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from types import TracebackType
from typing import Any

from jinja2 import Template, TemplateError, TemplateSyntaxError, nodes

from fleettree.errors import BadInput, FleetError, Location, Problem, Problems
from fleettree.formats.wording import did_you_mean
from fleettree.templating.jinja.sandbox import Sandbox
from fleettree.templating.jinja.values import Identity, WholeIdentity, plain
from fleettree.templating.sizes import joined
from fleettree.templating.watchdog import within_limits

_SANDBOX = Sandbox()
_MARKUP = re.compile(r"\{[{%#]")
_UNKNOWN_NAME = re.compile(r"'(\w+)' is undefined")
_GO_ACTION = re.compile(r"\{\{-?\s*([$.]|(range|with|if|else|end|define|template|include|printf)\s)")
_RAW = re.compile(r"\{%-?\s*raw\s*-?%\}.*?(endraw|\Z)", re.DOTALL)
_BARE_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}")
# Keys that hold text for people, where Grafana and Alertmanager fill in labels of these names.
_CAPTION = re.compile(r"legend\w*|title|alias|summary|description|message|text")
_FOR_ANOTHER_TOOL = (
    ". If this {{ … }} is meant for Grafana, Alertmanager or the chart, write {% raw %}{{ … }}{% endraw %}, "
    "or move it to a file whose name does not end in .j2"
)
_RESULT = "lone_expression"


@dataclass(frozen=True)
class _Compiled:
    template: Template
    gives_value: bool

    def run(self, context: Mapping[str, Any]) -> Any:
        scope = self.template.new_context(dict(context))
        output = joined(self.template.root_render_func(scope))
        return plain(scope.vars[_RESULT]) if self.gives_value else output


def render(text: str, context: Mapping[str, Any], origin: Location) -> str:
    """`origin.line` is the line on which the text starts, or None for a whole file."""
    rendered: str = _evaluate(text, context, origin, keep_type=False)
    return rendered


def render_value(value: Any, context: Mapping[str, Any], origin: Location) -> Any:
    """A copy in which each string and key is rendered. A lone {{ … }} keeps its type."""
    problems = Problems()

    def rendered(text: str, keep_type: bool) -> Any:
        try:
            return _evaluate(text, context, origin, keep_type)
        except BadInput as error:
            problems.found += error.problems
            return text

    def walk(part: Any, key: str = "") -> Any:
        if isinstance(part, str):
            return rendered(part, keep_type=not (_CAPTION.fullmatch(key) and _is_whole(part, context)))
        if isinstance(part, list):
            return [walk(item) for item in part]
        if not isinstance(part, dict):
            return part
        mapping = {rendered(key, keep_type=False): walk(item, key) for key, item in part.items()}
        if len(mapping) < len(part):
            templated = ", ".join(key for key in part if _MARKUP.search(key))
            problems.add(f"two keys of one mapping render to the same text; see {templated}", origin)
        return mapping

    result = walk(value)
    problems.raise_any()
    return result


def _evaluate(text: str, context: Mapping[str, Any], origin: Location, keep_type: bool) -> Any:
    if not _MARKUP.search(text):
        return text
    try:
        compiled = _compile(text, keep_type)
        return within_limits(text, lambda: compiled.run(context))
    except BadInput as error:
        place = _place(error, origin)
        raise BadInput(*(replace(each, location=each.location or place) for each in error.problems)) from None
    except (
        Exception
    ) as error:  # A template can cause any of Python's errors, and each is its author's to fix.
        raise BadInput(
            Problem(_message(error, context) + _hint(error, text, context), _place(error, origin))
        ) from None


@lru_cache(maxsize=8192)
def _compile(text: str, keep_type: bool) -> _Compiled:
    tree = _SANDBOX.guarded(_SANDBOX.parse(text))
    match tree.body:
        case [nodes.Output(nodes=[lone])] if keep_type and not isinstance(lone, nodes.TemplateData):
            tree.body = [nodes.Assign(nodes.Name(_RESULT, "store"), lone, lineno=lone.lineno)]
            return _Compiled(_SANDBOX.from_string(tree), gives_value=True)
    return _Compiled(_SANDBOX.from_string(tree), gives_value=False)


def _place(error: Exception, origin: Location) -> Location:
    line = error.lineno if isinstance(error, TemplateSyntaxError) else None
    entry = error.__traceback__
    while entry:
        if template := entry.tb_frame.f_globals.get("__jinja_template__"):
            line = template.get_corresponding_lineno(_python_line(entry))
        entry = entry.tb_next
    return origin if line is None else Location(origin.file, (origin.line or 1) + line - 1)


def _python_line(entry: TracebackType) -> int:
    """A stopped template may be at a loop's jump back, which has no line of its own."""
    code = entry.tb_frame.f_code
    lines = [line for start, _, line in code.co_lines() if line and start <= entry.tb_lasti]
    return lines[-1] if lines else code.co_firstlineno


def _message(error: Exception, context: Mapping[str, Any]) -> str:
    if isinstance(error, RecursionError | SyntaxError | MemoryError):
        return "template: nested too deeply, or calls itself without end"
    if isinstance(error, TemplateError):
        message = error.message or "cannot be rendered"
        return f"template: {message.removesuffix('.')}{_suggestion(message, context)}"
    if isinstance(error, KeyError):
        return f"template: {error} is undefined"
    return f"template: {error if isinstance(error, FleetError) else str(error)[:200]}"


def _is_whole(text: str, context: Mapping[str, Any]) -> bool:
    found = _BARE_NAME.fullmatch(text)
    return found is not None and isinstance(context.get(found[1]), Identity)


def _hint(error: Exception, text: str, context: Mapping[str, Any]) -> str:
    """Other tools fill in `{{ … }}` too: Go templates, and the names of labels."""
    if _GO_ACTION.search(_RAW.sub("", text)):
        return _FOR_ANOTHER_TOOL
    labels = [name for name in _BARE_NAME.findall(text) if name not in context]
    # Jinja has a function called `namespace`, so that label is not undefined.
    is_label = "namespace" in labels or any(f"'{name}' is undefined" == str(error) for name in labels)
    return _FOR_ANOTHER_TOOL if is_label or isinstance(error, WholeIdentity) else ""


def _suggestion(message: str, context: Mapping[str, Any]) -> str:
    found = _UNKNOWN_NAME.fullmatch(message)
    if not found:
        return ""
    return did_you_mean(found[1], context) or f"; templates here see {', '.join(context) or 'no names'}"
