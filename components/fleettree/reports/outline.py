"""Nested facts, written as a tree for a terminal, a Markdown list, JSON or a Mermaid chart."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from fleettree.formats.json_text import Json
from fleettree.reports.writing import Span, code, printable, styled

_STYLES = {
    "Fleet": "bold",
    "Cluster": "bold cyan",
    "Profile": "green",
    "Provider": "bold magenta",
    "SharedComponents": "bold magenta",
}
_MERMAID_SYNTAX = re.compile(r"[^\w ./-]|_")


@dataclass(frozen=True, slots=True)
class Node:
    kind: str
    name: str
    note: str = ""
    children: Sequence["Node"] = ()

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}".strip()


def outline_text(root: Node) -> Text:
    return styled(_text_lines(root, "", ""))


def _text_lines(node: Node, guide: str, indent: str) -> Iterator[list[Span]]:
    note = [(f"  {node.note}", "dim")] if node.note else []
    yield [(guide, "dim"), (node.label, _STYLES.get(node.kind, "")), *note]
    for number, child in enumerate(node.children, 1):
        branch, below = ("└─ ", "   ") if number == len(node.children) else ("├─ ", "│  ")
        yield from _text_lines(child, indent + branch, indent + below)


def outline_markdown(node: Node, indent: str = "") -> str:
    line = f"{indent}- {code(node.label)}{f': {code(node.note)}' if node.note else ''}\n"
    return line + "".join(outline_markdown(child, f"{indent}  ") for child in node.children)


def outline_json(node: Node) -> Json:
    children = [outline_json(child) for child in node.children]
    return {"kind": node.kind, "name": node.name, "note": node.note, "children": children}


def outline_mermaid(root: Node) -> str:
    numbers = itertools.count(1)

    def edges(node: Node, number: int) -> Iterator[str]:
        for child in node.children:
            own = next(numbers)
            yield f"  n{number} --> {_box(child, own)}\n"
            yield from edges(child, own)

    return f"flowchart LR\n  {_box(root, 0)}\n" + "".join(edges(root, 0))


def _box(node: Node, number: int) -> str:
    label = printable(f"{node.label} ({node.note})" if node.note else node.label)
    escaped = _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", label)
    return f'n{number}["{escaped}"]'
