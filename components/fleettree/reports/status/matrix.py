"""Lays add-ons out as clusters by add-ons, for the formats that people read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleettree.errors import some
from fleettree.reports.review.entries import nameless
from fleettree.reports.status.addons import Addon, AddonId, State

PROVIDERS = "(providers)"  # their row
SIGNS = {State.UNHEALTHY: "✗", State.UNKNOWN: "?", State.OUT_OF_SYNC: "~", State.FINE: "✓"}
_MOST_ROWS = 40  # above this, clusters that look the same share a row


class Matrix(NamedTuple):
    columns: dict[AddonId, str]  # with their headings
    rows: dict[tuple[str, str], dict[AddonId, Addon]]  # by environment and cluster


def matrix_of(addons: Sequence[Addon]) -> Matrix:
    rows: dict[tuple[str, str], dict[AddonId, Addon]] = {}
    column_of = _columns_of(addons)
    for each in addons:
        rows.setdefault((each.environment, each.id.cluster or PROVIDERS), {})[column_of[each.id]] = each
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    namesakes = Counter(key.name for key in keys)
    columns = {key: _heading(key) if namesakes[key.name] > 1 else key.name for key in keys}
    return Matrix(columns, {key: rows[key] for key in sorted(rows, key=_in_natural_order)})


def _columns_of(addons: Sequence[Addon]) -> dict[AddonId, AddonId]:
    """Releases that are named after their clusters must not get a column each."""
    general = {each.id: _without_cluster(each.id) for each in addons}
    counts = Counter(general.values())
    return {
        key: column if counts[column] > 1 else key._replace(cluster=None) for key, column in general.items()
    }


def _without_cluster(key: AddonId) -> AddonId:
    if key.cluster is None or key.kind == "manifests":
        return key._replace(cluster=None)
    return key._replace(
        cluster=None, name=nameless(key.name, key.cluster), namespace=nameless(key.namespace, key.cluster)
    )


def _heading(key: AddonId) -> str:
    if key.kind == "manifests":
        return f"{key.name} (manifests)"
    return key.name if key.profile in (None, key.name) else f"{key.profile}/{key.name}"


def _in_natural_order(row: tuple[str, str]) -> tuple[str, list[str | int]]:
    """So that edge-2 comes before edge-10."""
    return row[0], [int(each) if each.isdecimal() else each for each in re.split(r"(\d+)", row[1])]


def by_environment(addons: Sequence[Addon]) -> dict[str, list[Addon]]:
    grouped: dict[str, list[Addon]] = {}
    for each in addons:
        grouped.setdefault(each.environment, []).append(each)
    return grouped


class Cell(NamedTuple):
    text: str
    state: State | None = None


def table_of(addons: Sequence[Addon]) -> list[list[Cell]]:
    """Of one environment. The first row has the headings, and the first column the clusters."""
    columns, rows = matrix_of(addons)
    alike: dict[tuple[str, tuple[Cell, ...]], list[str]] = {}
    for (_, cluster), row in rows.items():
        cells = tuple(_cell(row.get(key)) for key in columns)
        name = f"{cluster} (paused)" if any(each.paused for each in row.values()) else cluster
        alike.setdefault(("" if len(rows) > _MOST_ROWS else name, cells), []).append(name)
    head = [Cell("cluster"), *map(Cell, columns.values())]
    return [head, *([Cell(some(names, 3)), *cells] for (_, cells), names in alike.items())]


def _cell(addon: Addon | None) -> Cell:
    return Cell(f"{SIGNS[addon.state]} {addon.versions}".strip(), addon.state) if addon else Cell("")


def reasons_of(addons: Sequence[Addon]) -> Iterator[Cell]:
    """One line for each reason, however many clusters and add-ons have it. The worst come first."""
    column_of = _columns_of(addons)
    alike: dict[tuple[State, str], list[Addon]] = {}
    for each in addons:
        if each.reasons:
            general = nameless(each.reason, each.id.cluster) if each.id.cluster else each.reason
            alike.setdefault((each.state, general), []).append(each)
    for state, general in sorted(alike, key=lambda key: list(State).index(key[0])):
        members = alike[state, general]
        reason = general if len({each.reason for each in members}) > 1 else members[0].reason
        placed = [(column_of[each.id].name, each.id.cluster or PROVIDERS) for each in members]
        for names, clusters in _clusters_by_addons(placed).items():
            yield Cell(f"{SIGNS[state]} {names} on {some(clusters)}: {reason}", state)


def _clusters_by_addons(placed: list[tuple[str, str]]) -> dict[str, list[str]]:
    """Takes pairs of an add-on and its cluster, and puts together the clusters that have the same add-ons."""
    names_on: dict[str, dict[str, None]] = {}
    for name, cluster in placed:
        names_on.setdefault(cluster, {})[name] = None
    clusters_with: dict[str, list[str]] = {}
    for cluster, names in names_on.items():
        clusters_with.setdefault(some(names), []).append(cluster)
    return clusters_with
