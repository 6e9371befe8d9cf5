"""The functions that a Go template may call: those that give the same result in every run, and no others."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import gotpl
import yaml
from gotpl.funcs import helm, sprig
from gotpl.runtime.sync_vm import _equal_pair
from gotpl.runtime.values import INVALID, UNTYPED_NIL

from fleettree.errors import BadInput, FleetError
from fleettree.formats.limits import VALUE_OVERHEAD
from fleettree.formats.yaml_reading import parse
from fleettree.formats.yaml_scalars import plain_value
from fleettree.templating.sizes import check_contents, check_length

Function = Callable[..., Any]

_ALLOWED = """
abbrev abbrevboth add add1 add1f addf adler32sum all any append atoi b32dec b32enc b64dec b64enc base biggest
camelcase cat ceil chunk clean coalesce compact concat contains deepCopy deepEqual default dict dig dir div
divf duration empty ext fail first float64 floor fromToml get has hasKey hasPrefix hasSuffix indent initial
initials int int64 isAbs join kebabcase keys kindIs kindOf last list lower max maxf merge mergeOverwrite min
minf mod mul mulf mustAppend mustChunk mustCompact mustDeepCopy mustFirst mustFromJson mustHas mustInitial
mustLast mustMerge mustMergeOverwrite mustPrepend mustPush mustRegexFind mustRegexFindAll mustRegexMatch
mustRegexReplaceAll mustRegexReplaceAllLiteral mustRegexSplit mustRest mustReverse mustSlice mustToJson
mustToPrettyJson mustToRawJson mustUniq mustWithout nindent nospace omit pick pluck plural prepend push quote
regexFind regexFindAll regexMatch regexQuoteMeta regexReplaceAll regexReplaceAllLiteral regexSplit repeat
replace rest reverse round semver semverCompare seq set sha1sum sha256sum sha512sum slice snakecase sortAlpha
split splitList splitn squote sub subf substr swapcase ternary title toDecimal toJson toPrettyJson toRawJson
toStrings toToml trim trimAll trimPrefix trimSuffix trimall trunc tuple typeIs typeIsLike typeOf uniq unset
until untilStep untitle upper urlJoin urlParse values without wrap wrapWith
"""
# Helm's map must be given its chart functions, which are not allowed or are replaced here.
_UNUSED: dict[str, Any] = dict.fromkeys(("include", "tpl", "required", "fail"), str)
_LIBRARY: dict[str, Function] = dict(helm.function_map(**_UNUSED)) | dict(sprig.text_func_map())
_FORMAT_VERB = re.compile(r"%[^a-zA-Z%]*")


def _formatted_length(text: str, *values: Any) -> int:
    verbs = _FORMAT_VERB.findall(text)
    widths = sum(int(digits) for verb in verbs for digits in re.findall(r"\d+", verb))
    if any("*" in verb for verb in verbs):
        widths += len(verbs) * max((abs(each) for each in values if isinstance(each, int)), default=0)
    # A verb with an index, as in %[1]s, can print one value again.
    repeats = sum("[" in verb for verb in verbs)
    return widths + repeats * max((len(each) for each in values if isinstance(each, str)), default=0)


# How many characters a call would make, for those that can make much from little in one step.
_GROWTH: dict[str, Callable[..., int]] = {
    "printf": _formatted_length,
    "repeat": lambda count, text: count * len(text),
    "indent": lambda width, text: width * (text.count("\n") + 1),
    "replace": lambda old, new, text: text.count(old) * len(new),
    "join": lambda glue, items: len(glue) * len(items),
    "wrapWith": lambda width, glue, text: len(glue) * (len(text) // max(width, 1)),
    # Few patterns match at every fourth character.
    "regexReplaceAll": lambda _, text, new: len(text) * len(new) // 4,
    "until": lambda count: abs(count) * VALUE_OVERHEAD,
    "untilStep": lambda start, stop, step: abs((stop - start) // (step or 1)) * VALUE_OVERHEAD,
    "seq": lambda *ends: abs(ends[-1] - (ends[0] if len(ends) > 1 else 0)) * VALUE_OVERHEAD,
}
_GROWTH["nindent"] = _GROWTH["indent"]
for _name in ("regexReplaceAllLiteral", "mustRegexReplaceAll", "mustRegexReplaceAllLiteral"):
    _GROWTH[_name] = _GROWTH["regexReplaceAll"]


_EXTRA: ContextVar[Mapping[str, Function]] = ContextVar("go_template_functions")


@contextmanager
def calling(extra: Mapping[str, Function]) -> Iterator[None]:
    """Gives one rendering its own functions, so that a template is compiled only once."""
    token = _EXTRA.set(extra)
    try:
        yield
    finally:
        _EXTRA.reset(token)


@functools.cache
def function_map(extra: tuple[str, ...]) -> dict[str, Function]:
    functions: dict[str, Function] = {
        **{name: _LIBRARY[name] for name in _ALLOWED.split()},
        "toYaml": to_yaml,
        "mustToYaml": to_yaml,
        "toString": _to_string,
        "required": _required,
        "eq": _equal,
        "ne": lambda left, right: not _equal(left, right),
        "fromYaml": _reader(_read_yaml, dict),
        "fromYamlArray": _reader(_read_yaml, list),
        "fromJson": _reader(json.loads, dict),
        "fromJsonArray": _reader(json.loads, list),
        **{name: _built_in(name) for name in ("print", "printf", "println", "html", "js", "urlquery")},
        **{name: _of_this_run(name) for name in extra},
    }
    return {name: _guarded(name, function) for name, function in functions.items()}


def why_missing(reason: str) -> str:
    if "not defined" in reason and any(f"'{name}'" in reason or f'"{name}"' in reason for name in _LIBRARY):
        return (
            ". Functions that read the clock, chance, the environment, files or the network are left out, "
            "so that the same files give the same plan: write the value into a document"
        )
    return ""


def _guarded(name: str, function: Function) -> Function:
    parameters = inspect.signature(function).parameters.values()
    needed = sum(each.default is each.empty and each.kind is not each.VAR_POSITIONAL for each in parameters)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if len(arguments) == needed - 1:
            arguments += (None,)  # the library drops a missing value from a pipeline; Go passes nil
        try:
            check_length(
                _growth(name, arguments) + sum(len(each) for each in arguments if isinstance(each, str))
            )
            result = function(*arguments)
            check_contents(result)
        except FleetError as error:
            raise ValueError(str(error)) from None  # the library adds the line to this kind
        return result

    return call


def _growth(name: str, arguments: tuple[Any, ...]) -> int:
    try:
        return int(_GROWTH[name](*arguments)) if name in _GROWTH else 0
    except (TypeError, AttributeError, IndexError):
        return 0  # the function itself words what is wrong with its arguments


def _of_this_run(name: str) -> Function:
    return lambda *arguments: _EXTRA.get()[name](*arguments)


def _built_in(name: str) -> Function:
    """The library does not export these, and they too must be checked for what they make."""

    @functools.cache
    def template(count: int) -> gotpl.Template:
        return gotpl.Template("{{" + name + "".join(f" (index . {index})" for index in range(count)) + "}}")

    return lambda *arguments: template(len(arguments)).render(list(arguments))


def _is_nil(value: Any) -> bool:
    return value is None or value is INVALID or value is UNTYPED_NIL


def _equal(first: Any, second: Any, *others: Any) -> bool:
    """In Go nil differs from any text or number, where the library refuses to compare them."""
    return any(
        _is_nil(first) == _is_nil(each) and (_is_nil(each) or _equal_pair(first, each))
        for each in (second, *others)
    )


def _to_string(value: object) -> str:
    return "<nil>" if _is_nil(value) else str(_LIBRARY["toString"](value))


def _required(message: str, value: object) -> object:
    if _is_nil(value) or value == "":
        raise ValueError(message)
    return value


def _read_yaml(text: str) -> Any:
    documents = parse(text, "text")
    return documents[0].value if documents else None


def _reader(read: Callable[[str], Any], shape: type) -> Function:
    """As in Helm: every number is a float, and a fault is the result."""

    def from_text(text: str) -> Any:
        try:
            value = json.loads(json.dumps(read(text)), parse_int=float) or shape()
        except (BadInput, ValueError) as error:
            value = str(error)
        if isinstance(value, shape):
            return value
        return {"Error": "cannot be read as a mapping"} if shape is dict else ["cannot be read as a list"]

    return from_text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str):
            text = str(data)
            misread = not text or plain_value(text) != text
            return self.represent_scalar(
                "tag:yaml.org,2002:str", text, "|" if "\n" in text else '"' if misread else None
            )
        if isinstance(data, float) and data.is_integer():
            data = int(data)
        elif isinstance(data, list | tuple):
            data = list(data)
        elif isinstance(data, dict):
            data = dict(data)
        return super().represent_data(None if _is_nil(data) else data)


def to_yaml(value: object) -> str:
    """Quotes each string that kubectl would read as something else, which the library's own does not."""
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True).removesuffix("\n...\n").removesuffix("\n")
