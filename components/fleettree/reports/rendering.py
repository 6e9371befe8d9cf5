"""Every object and release that a plan wants, as JSON or YAML."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from fleettree.errors import FleetError, Problems
from fleettree.formats.json_text import Json, to_json, to_yaml
from fleettree.ownership.leaves import describe_cluster
from fleettree.planning.plan import Leaf, Part, Plan
from fleettree.reports.writing import fenced, printable


class Row(NamedTuple):
    part: Part
    leaf: Leaf
    shown: Json
    in_release: bool = False


def rows_of(plan: Plan, only: Collection[str] | None = None, *, expand_charts: bool = False) -> list[Row]:
    rows = [
        Row(part, leaf, leaf.shown)
        for part, leaf in plan.leaves()
        if not leaf.implicit and (only is None or part.owner.cluster in only)
    ]
    return _expanded(rows, plan) if expand_charts else rows


def _expanded(rows: Sequence[Row], plan: Plan) -> list[Row]:
    """Each release gives way to its objects."""
    from fleettree.reports.release_contents import ReleaseContents

    releases, problems = ReleaseContents(plan.environment), Problems()
    releases.prepare(row.leaf for row in rows if row.leaf.id.is_release)
    expanded = []
    for row in rows:
        if not row.leaf.id.is_release:
            expanded.append(row)
        elif isinstance(contents := releases.of(row.leaf), FleetError):
            problems.add(f"{row.leaf.id.ref}: {contents}", row.leaf.origin, row.part.owner.cluster)
        else:
            expanded += [Row(row.part, row.leaf, each.shown, in_release=True) for each in contents.values()]
    problems.raise_any()
    return expanded


def _written(rows: Sequence[Row], write: Callable[[Json], str]) -> Iterator[tuple[Row, str]]:
    """Clusters share most bodies, so each is written once."""
    texts: dict[int, str] = {}
    for row in rows:
        if id(row.shown) not in texts:
            texts[id(row.shown)] = write(row.shown)
        yield row, texts[id(row.shown)]


def rows_json(rows: Sequence[Row]) -> Iterator[str]:
    """One JSON list, an item to a line."""
    yield "["
    for number, (row, body) in enumerate(_written(rows, to_json)):
        leaf = row.leaf.id
        target = "cluster" if leaf.target == "cluster" else "management"
        place = {"cluster": leaf.owner.cluster, "owner": row.part.name, "target": target}
        if row.in_release:
            place["inRelease"] = f"{leaf.ref.namespace}/{leaf.ref.name}"
        field = "release" if leaf.is_release and not row.in_release else "object"
        yield f'{"," if number else ""}\n{to_json(place)[:-1]},"{field}":{body}}}'
    yield "\n]\n"


def rows_yaml(rows: Sequence[Row]) -> Iterator[str]:
    for row, body in _written(rows, to_yaml):
        leaf = row.leaf.id
        owner = f" for {leaf.owner}" if leaf.target == "management" and leaf.owner.cluster else ""
        release = f", {leaf.ref}" if leaf.is_release else ""
        comment = f"{row.part.title}{owner} on {describe_cluster(leaf.cluster)}{release}"
        yield f"---\n# {printable(comment)}\n{body}"


def rows_markdown(rows: Sequence[Row]) -> Iterator[str]:
    yield fenced("".join(rows_yaml(rows)).split("\n")[:-1], "yaml")
