"""A plan for a terminal."""

from collections.abc import Iterator

from rich.text import Text

from fleettree.reports.review.entries import Review
from fleettree.reports.review.layout import compared_with, sections, summary
from fleettree.reports.writing import Span, styled

_STYLES = {"-": "red", "+": "green", "!": "bold yellow", "~": "yellow", ">": "cyan", "=": "cyan", " ": "dim"}


def review_text(review: Review) -> Text:
    return styled(_lines(review))


def _lines(review: Review) -> Iterator[list[Span]]:
    yield [
        (f"{review.command.capitalize()} for {review.environment}", "bold"),
        (f" {compared_with(review)}", "dim"),
    ]
    for title, lines in sections(review):
        yield from ([], [(title, "bold underline")])
        for line in lines:
            yield [(f"  {line.text}", "")] if line.sign == "#" else [(f"    {line}", _STYLES[line.sign])]
    yield from ([], [(f"{summary(review).capitalize()}.", "bold")])
