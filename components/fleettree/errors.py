"""What fleettree tells its user when it cannot go on. Any other exception is a bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

_CLUSTERS_NAMED = 5


class FleetError(Exception):
    """Its text is the whole message: what, where, why and what to do next."""


class Refused(FleetError):
    """A guard said no."""


class HeldBack(Refused):
    """Nothing is wrong here, but it must wait for something else that has failed."""


@dataclass(frozen=True)
class Location:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Problem:
    message: str
    location: Location | None = None
    cluster: str | None = None

    def __str__(self) -> str:
        return describe([self])[0]


def describe(problems: Iterable[Problem]) -> list[str]:
    """One line for each distinct problem, however many clusters have it."""
    clusters_of: dict[tuple[Location | None, str], dict[str, None]] = {}
    for problem in problems:
        clusters = clusters_of.setdefault((problem.location, problem.message), {})
        if problem.cluster:
            clusters[problem.cluster] = None
    return [
        (f"{location}: " if location else "") + message + _cluster_suffix(list(clusters))
        for (location, message), clusters in clusters_of.items()
    ]


def some(names: Iterable[str], limit: int = _CLUSTERS_NAMED) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    more = len(listed) - limit
    return ", ".join(listed[:limit]) + (f" and {more} more" if more > 0 else "")


def _cluster_suffix(clusters: list[str]) -> str:
    if not clusters:
        return ""
    return f" (cluster{'s' if len(clusters) > 1 else ''} {some(clusters)})"


class BadInput(FleetError):
    """Every problem found in the user's files."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = problems
        super().__init__("\n".join(describe(problems)))


def bad_input(message: str, location: Location | None = None) -> BadInput:
    return BadInput(Problem(message, location))


class Problems:
    """Collects bad input, so that a run shows all of its errors together."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, message: str, location: Location | None = None, cluster: str | None = None) -> None:
        self.found.append(Problem(message, location, cluster))

    @contextmanager
    def collect(self, location: Location | None = None, cluster: str | None = None) -> Iterator[None]:
        """Records an error raised in the block, filling in the place where it names none."""
        try:
            yield
        except BadInput as error:
            self.found += [
                replace(problem, location=problem.location or location, cluster=problem.cluster or cluster)
                for problem in error.problems
            ]
        except FleetError as error:
            self.add(str(error), location, cluster)

    def raise_any(self) -> None:
        if self.found:
            raise BadInput(*self.found)
