"""Helm's --set syntax, which Argo CD's parameters and Flux's targetPath use."""

import re
from typing import Any

from fleettree.errors import bad_input
from fleettree.formats.json_text import Json

_STEP = re.compile(r"((?:\\.|[^\\.\[=,])+)((?:\[\d{1,4}\])*)(?:\.(?!$)|$)")
_WHOLE_NUMBER = re.compile(r"0|[-+]\d{1,18}|[1-9]\d{0,17}")
_WORDS = {"true": True, "false": False, "null": None}


def read_setting(text: str, *, as_text: bool) -> Any:
    """What --set makes of a value, or with `as_text`, --set-string. Braces make a list."""
    if text.startswith("{") and text.endswith("}"):
        items = re.findall(r"((?:\\.|[^\\,])*),", text[1:-1] + ",", re.DOTALL)
        return [_scalar(each, as_text) for each in items]
    return _scalar(text, as_text)


def _scalar(text: str, as_text: bool) -> Any:
    text = _unescaped(text)
    if as_text:
        return text
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else _WORDS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def setting_layer(below: Json, name: str, value: Any) -> Json:
    """The values that set one path when merged over `below`. A list is repeated whole, since it replaces."""
    layer: Json = _layer(below, _steps(name), value, whole=False)
    return layer


def _steps(name: str) -> list[str | int]:
    steps: list[str | int] = []
    at = 0
    while at < len(name) or not steps:
        found = _STEP.match(name, at)
        if not found:
            raise bad_input(f"{name!r} is not a path such as image.tag or hosts[0].name")
        steps += [_unescaped(found[1]), *map(int, re.findall(r"\d+", found[2]))]
        at = found.end()
    return steps


def _layer(below: Any, steps: list[str | int], value: Any, *, whole: bool) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if isinstance(step, int):
        items = list(below) if isinstance(below, list) else []
        items += [None] * (step + 1 - len(items))
        items[step] = _layer(items[step], rest, value, whole=True)
        return items
    mapping = below if isinstance(below, dict) else {}
    return (mapping if whole else {}) | {step: _layer(mapping.get(step), rest, value, whole=whole)}
