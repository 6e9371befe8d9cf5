"""Keeps users' text mere text, on a terminal and in Markdown."""

import re
from collections.abc import Collection, Iterable

from rich.text import Text

from fleettree.errors import some

Span = tuple[str, str]  # text, and its rich style

_BACKTICKS = re.compile("`+")


def printable(text: str) -> str:
    """One line, with control, direction and other invisible characters spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cluster_list(names: Collection[str]) -> str:
    return f"{counted(len(names), 'cluster')}: {some(names)}" if len(names) > 1 else some(names)


def styled(lines: Iterable[Iterable[Span]]) -> Text:
    text = Text(end="")
    for line in lines:
        for words, style in line:
            text.append(printable(words), style)
        text.append("\n")
    return text


def _backticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def code(text: str) -> str:
    """A Markdown code span, in which links, mentions and HTML mean nothing."""
    ticks, padding = _backticks_around(text, 1), " " if "`" in text or not text else ""
    return f"{ticks}{padding}{printable(text)}{padding}{ticks}"


def fenced(lines: Iterable[str], language: str) -> str:
    """A Markdown code block that none of its lines can close."""
    body = "".join(f"{printable(line)}\n" for line in lines)
    fence = _backticks_around(body, 3)
    return f"{fence}{language}\n{body}{fence}\n"
