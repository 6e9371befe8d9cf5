"""A plan for a pull-request comment. Whatever users wrote is inside a code block or span."""

from collections.abc import Sequence

from fleettree.reports.review.entries import Review
from fleettree.reports.review.layout import Line, Section, compared_with, sections, summary
from fleettree.reports.writing import code, counted, fenced, printable

# GitHub's limit is in characters. Counting bytes stays under it however it counts them.
COMMENT_LIMIT = 65_536
_LONGEST_LINE = 600
_SECTION_FRAME = 2 * (_LONGEST_LINE + 1) + 200  # two fences at their longest, a title, and word of a cut


def review_markdown(review: Review) -> str:
    head = (
        f"### {review.command.capitalize()} for {code(review.environment)}\n\n"
        f"**{summary(review).capitalize()}**, {compared_with(review)}.\n"
    )
    whole = [
        Section(title, [_clipped(line) for line in lines]) for title, lines in sections(review, brief=True)
    ]
    room = COMMENT_LIMIT - len(head.encode()) - _SECTION_FRAME * len(whole)
    return head + "".join(
        _section(*each, review.command) for each in zip(whole, _fitting(whole, room), strict=True)
    )


def _clipped(line: Line) -> Line:
    text = printable(line.text)
    return line._replace(text=text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}… (cut)")


def _fitting(whole: Sequence[Section], room: int) -> list[list[Line]]:
    """Causes and objects are given room before any field is, and each in the order of importance."""
    kept: list[set[int]] = [set() for _ in whole]
    candidates = (
        (chosen, number, line)
        for detail in (False, True)
        for section, chosen in zip(whole, kept, strict=True)
        for number, line in enumerate(section.lines)
        if line.detail == detail
    )
    for chosen, number, line in candidates:
        if (room := room - len(f"{line}\n".encode())) < 0:
            break
        chosen.add(number)
    return [[each.lines[n] for n in sorted(chosen)] for each, chosen in zip(whole, kept, strict=True)]


def _section(section: Section, lines: list[Line], command: str) -> str:
    text = f"\n#### {section.title}\n\n" + (fenced(map(str, lines), "diff") if lines else "")
    if cut := len(section.lines) - len(lines):
        more = counted(cut, "more line")
        text += f"\n**{more} cut to fit a comment.** `fleettree {command}` prints them all.\n"
    return text
