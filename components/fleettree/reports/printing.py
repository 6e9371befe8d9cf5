"""Reports go to standard output, warnings to standard error."""

import sys
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from fleettree.errors import Problem, describe
from fleettree.formats.json_text import Json, to_json, to_yaml
from fleettree.reports.outline import Node, outline_json, outline_markdown, outline_mermaid, outline_text
from fleettree.reports.writing import fenced, printable


def show(report: Text | str) -> None:
    if isinstance(report, Text) and (console := Console()).is_terminal:
        console.print(report, soft_wrap=True, end="")
    else:
        sys.stdout.write(str(report))


def show_json(value: object) -> None:
    show(f"{to_json(value, 2)}\n")


def show_outline(root: Node, format: str) -> None:
    if format == "json":
        show_json(outline_json(root))
    elif format == "text":
        show(outline_text(root))
    else:
        show(outline_mermaid(root) if format == "mermaid" else outline_markdown(root))


def show_objects(objects: list[Json], format: str) -> None:
    if format == "json":
        show_json({"apiVersion": "v1", "kind": "List", "items": objects})
        return
    text = "".join(f"---\n{to_yaml(each)}" for each in objects)
    show(text if format == "text" else fenced(text.splitlines(), "yaml"))


def warn(warnings: Iterable[Problem]) -> None:
    for line in describe(warnings):
        print(f"warning: {printable(line)}", file=sys.stderr)
