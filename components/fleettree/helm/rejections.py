"""Tells a chart that rejects its values from one that only lacks a cluster to look at."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.helm.charts import Capabilities, chart_sources, render
from fleettree.sources.charts import locate
from fleettree.templating.unknown import TOKEN_PREFIX

_PLACEHOLDER = re.compile(rf"\(secret:|{re.escape(TOKEN_PREFIX)}")
_SCHEMA_FAULT = re.compile(r"- at '([^']*)':")
_ASKED_API = re.compile(r'APIVersions\.Has\s+"([^"]+)"')
_FAILED_AT = re.compile(r"(templates/[^\s:]+):(\d+)")
_INCLUDED = re.compile(r'(?:include|template)\s+"([^"]+)"')
_DEFINITION = re.compile(r'\{\{-?\s*define\s+"([^"]+)"')
_LOOKUP = re.compile(r"\blookup\s")


def why_undecided(root: Path, release: Json, capabilities: Capabilities, error: str) -> str | None:
    """Why `helm template` may have failed where `up` would not. None if the chart rejects the release."""
    if "requires kubeVersion" in error:
        return None if capabilities.kubernetes else "give its Cluster a `kubeVersion`"
    if _may_be_a_placeholders_fault(release["values"], error):
        return "its values have placeholders for what only a run knows"
    if "meet the specifications of the schema" in error:
        return None
    return _why_chart_needs_cluster(root, release, capabilities, error)


def _why_chart_needs_cluster(root: Path, release: Json, capabilities: Capabilities, error: str) -> str | None:
    """Searches the chart's templates for a question that only a cluster can answer."""
    texts = {name: data.decode(errors="replace") for name, data in chart_sources(locate(root, release)[0])}
    if _failed_near_lookup(texts, error):
        return "it uses `lookup`, which finds nothing without a cluster"
    asked = {name for text in texts.values() for name in _ASKED_API.findall(text)}
    if asked and not capabilities.api_versions:
        with suppress(FleetError):
            render(root, release, replace(capabilities, api_versions=tuple(sorted(asked))))
            return "it asks for an API that is not built in: list that in its Cluster's `apiVersions`"
    return None


def _may_be_a_placeholders_fault(values: Json, error: str) -> bool:
    pointers = list(_placeholders(values, ""))
    if faults := _SCHEMA_FAULT.findall(error):
        return all(any(f"{fault}/".startswith(f"{each}/") for each in pointers) for fault in faults)
    return bool(pointers)


def _placeholders(value: Any, pointer: str) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _placeholders(each, f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")
    elif isinstance(value, str) and _PLACEHOLDER.search(value):
        yield pointer


def _failed_near_lookup(texts: dict[str, str], error: str) -> bool:
    """In the file that failed, or in a named template that the failing line includes."""
    definitions: dict[str, str] = {}
    for text in texts.values():
        _, *pieces = _DEFINITION.split(text)
        definitions.update(zip(pieces[::2], pieces[1::2], strict=True))
    waiting: list[str] = []
    for file, line in _FAILED_AT.findall(error):
        for text in (text for name, text in texts.items() if name.endswith(file)):
            if _LOOKUP.search(text):
                return True
            waiting += _INCLUDED.findall("".join(text.splitlines()[int(line) - 1 : int(line)]))
    while waiting:
        body = definitions.pop(waiting.pop(), "")
        if _LOOKUP.search(body):
            return True
        waiting += _INCLUDED.findall(body)
    return False
