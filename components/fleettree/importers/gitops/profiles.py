"""Folds the units of all clusters into as few Profiles as say the same."""

from fleettree.documents.specs import Profile
from fleettree.formats.json_text import Json, to_json
from fleettree.importers.gitops.units import LEAVE, Graph, Unit, order_of
from fleettree.importers.importing import Import, native


def add_units(job: Import, units: list[Unit]) -> None:
    _stop_pruning(units)
    busy = _distinct(job, [unit for unit in units if not unit.is_idle])
    _leave_abandoned(busy, units)
    graphs, profiles = order_of(busy), _grouped(busy)
    named = {(unit.cluster, unit.name): name for name, members in profiles.items() for unit in members}
    for name, members in profiles.items():
        spec = _clusters(members) | members[0].settings
        spec["dependsOn"] = _dependencies(members, graphs, named)
        spec |= {field: _entries(members, field) for field in ("manifests", "releases", "patches")}
        with job.problems.collect(members[0].origin):
            job.documents.append(
                native(Profile, {"metadata": {"name": name}, "spec": spec}, members[0].origin)
            )


def _stop_pruning(units: list[Unit]) -> None:
    """On all clusters: one that differed would change its Profile, and the old one would delete."""
    names = {unit.name for unit in units if unit.stops_pruning}
    for unit in units:
        if unit.name in names:
            unit.keep("dropped")


def _leave_abandoned(busy: list[Unit], every: list[Unit]) -> None:
    abandoned = {(unit.cluster, unit.name) for unit in every if unit.is_abandoned}
    for unit in busy:
        if (unit.cluster, unit.name) in abandoned:
            unit.settings = unit.settings | LEAVE


def _distinct(job: Import, units: list[Unit]) -> list[Unit]:
    """Two roots may lead to one document."""
    firsts: dict[tuple[str, str], Unit] = {}
    for unit in units:
        first = firsts.setdefault((unit.cluster, unit.name), unit)
        if (first.settings, _contents(first)) != (unit.settings, _contents(unit)):
            message = (
                f"{unit.name} is declared a second time, and differently; the first is at {first.origin}"
            )
            job.problems.add(message, unit.origin, unit.cluster)
    return list(firsts.values())


def _grouped(units: list[Unit]) -> dict[str, list[Unit]]:
    """A Profile has one set of settings, so clusters whose settings differ get one of their own."""
    variants: dict[str, dict[str, list[Unit]]] = {}
    for unit in sorted(units, key=lambda each: each.cluster):
        variants.setdefault(unit.name, {}).setdefault(to_json(unit.settings), []).append(unit)
    profiles = {}
    for name, groups in sorted(variants.items()):
        usual, *others = sorted(groups.values(), key=len, reverse=True)
        profiles[name] = usual
        profiles |= {f"{name}@{members[0].cluster}": members for members in others}
        if others:
            for unit in (each for members in groups.values() for each in members):
                unit.selector = None
    return profiles


def _clusters(members: list[Unit]) -> Json:
    """A selector carries over only where a cluster that joins later could get what the others have."""
    first = members[0]
    if first.selector and all(_contents(each) == _contents(first) for each in members):
        return first.selector
    return {"clusterNames": [each.cluster for each in members]}


def _contents(unit: Unit) -> str:
    return to_json([unit.selector, unit.manifests, unit.releases, unit.patches])


def _dependencies(
    members: list[Unit], graphs: dict[str, Graph], named: dict[tuple[str, str], str]
) -> list[str | Json]:
    clusters_of: dict[str, set[str]] = {}
    for unit in members:
        for earlier in graphs[unit.cluster].get(unit.name, ()):
            clusters_of.setdefault(named[unit.cluster, earlier], set()).add(unit.cluster)
    return [
        name if len(clusters) == len(members) else {"name": name, "optional": True}
        for name, clusters in sorted(clusters_of.items())
    ]


def _entries(members: list[Unit], field: str) -> list[Json]:
    """Entries are matched by position, so that each cluster keeps its order."""
    alike: dict[tuple[int, str], tuple[Json, list[str]]] = {}
    for unit in members:
        for index, entry in enumerate(getattr(unit, field)):
            alike.setdefault((index, to_json(entry)), (entry, []))[1].append(unit.cluster)
    return [
        entry if len(clusters) == len(members) else entry | {"clusterNames": clusters}
        for entry, clusters in (alike[key] for key in sorted(alike, key=lambda key: key[0]))
    ]
