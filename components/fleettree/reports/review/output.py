"""Prints a plan, or saves it."""

from pathlib import Path

from fleettree.errors import FleetError
from fleettree.formats.json_text import to_json
from fleettree.reports.printing import show, show_json
from fleettree.reports.review.as_json import review_json
from fleettree.reports.review.as_markdown import review_markdown
from fleettree.reports.review.as_text import review_text
from fleettree.reports.review.entries import Review


def show_review(review: Review, format: str) -> None:
    if format == "json":
        show_json(review_json(review))
    else:
        show(review_text(review) if format == "text" else review_markdown(review))


def save_review(review: Review, file: Path) -> None:
    try:
        file.write_text(f"{to_json(review_json(review), 2)}\n", "utf-8")
    except OSError as error:
        raise FleetError(f"cannot write {file}: {error.strerror}") from None
