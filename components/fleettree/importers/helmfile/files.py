"""Recognises helmfiles, and finds the folder that each document's paths start from."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from fleettree.formats.paths import shown
from fleettree.formats.yaml_reading import Parsed, read_text
from fleettree.importers.fields import Field, Foreign

FLATTEN = "Run `helmfile build` in its folder, save the output there, and convert that"
EMBED = "Run `helmfile build --embed-values`, and convert that"

_SOURCE = re.compile(r"#\s+Source: (/.+)")


@dataclass(frozen=True)
class Helmfile:
    document: Foreign
    root: Path
    source: Path | None  # the file that it is, or was built from; None if that is not known

    @property
    def is_built(self) -> bool:
        return "filepath" in self.document.value

    def path(self, at: Field, written: str) -> str:
        """Turns a path that starts at this helmfile into one that starts at the project."""
        if self.source is None:
            raise at.error(
                "this path starts at a nested helmfile, which only the `#  Source:` comments locate. "
                "Convert the output of `helmfile build` as it was written"
            )
        return shown(self.root, self.source.parent / written)


def is_helmfile(value: Any) -> bool:
    fields = {"releases", "repositories", "helmDefaults", "helmfiles", "bases", "environments", "filepath"}
    return isinstance(value, dict) and "kind" not in value and bool(fields & set(value))


def is_template(file: Path) -> bool:
    named_so = file.name.startswith("helmfile") and file.is_file()
    return file.suffix == ".gotmpl" or (
        named_so and bool(re.search(r"(?m)^\{\{", read_text(file, file.name)))
    )


def sources_of(root: Path, documents: list[Parsed]) -> list[Path | None]:
    """For the documents of one file. `helmfile build` names each one's source only in a comment."""
    name = documents[0].location.file
    file, lines = (root / name).resolve(), read_text(root / name, name).split("\n")
    written = [_comment_before(lines, each) if "filepath" in each.value else file for each in documents]
    top = written[-1]  # nested helmfiles come before the one that names them
    if top is None:
        is_nested = len(documents) > 1
        return [None if is_nested and "filepath" in each.value else file for each in documents]
    here = _counterpart(top, file, root.resolve())
    return [
        each and Path(os.path.normpath(here.parent / os.path.relpath(each, top.parent))) for each in written
    ]


def _comment_before(lines: list[str], document: Parsed) -> Path | None:
    above = reversed(lines[: (document.location.line or 1) - 1])
    for line in takewhile(lambda each: not each or each.startswith("#"), above):
        if found := _SOURCE.fullmatch(line):
            return Path(found[1])
    return None


def _counterpart(top: Path, saved: Path, root: Path) -> Path:
    """Where the top helmfile is now: the build may have run in another checkout, or on another machine."""
    if top.is_file() and top.resolve().is_relative_to(root):
        return top.resolve()
    candidates = (*_with_same_ending(top, saved, root), top)
    return next((each for each in candidates if each.is_file()), saved.with_name(top.name))


def _with_same_ending(top: Path, saved: Path, root: Path) -> Iterator[Path]:
    starts = [saved.parent, *(each for each in saved.parents if each.is_relative_to(root))]
    for first in range(1, len(top.parts)):
        for start in starts:
            yield start.joinpath(*top.parts[first:])
