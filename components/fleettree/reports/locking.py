"""Works out the lock: pins the remote charts that plans use, and says what changed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from fleettree.documents.contents import Contents
from fleettree.documents.environment import Environment
from fleettree.documents.lock import LOCK_FILE, Lock, Pin, lock_key
from fleettree.documents.specs import Cluster, Profile, Provider
from fleettree.errors import FleetError, Problems, some
from fleettree.formats.json_text import Json
from fleettree.planning.plan import Leaf, Plan
from fleettree.reports.outline import Node
from fleettree.sources.charts import pin_of, remote_charts

C = TypeVar("C", bound=Contents)
D = TypeVar("D", Cluster, Profile, Provider)


def every_chart_visible(environment: Environment) -> Environment:
    """Paused clusters and releases that go through Flux need their pins too."""

    def direct(contents: C) -> C:
        releases = [each.model_copy(update={"via": "helm"}) for each in contents.releases]
        return contents.model_copy(update={"releases": releases})

    def changed(document: D, **fields: object) -> D:
        return document.model_copy(update={"spec": direct(document.spec).model_copy(update=fields)})

    providers = environment.providers
    return replace(
        environment,
        clusters={name: changed(each, paused=False) for name, each in environment.clusters.items()},
        profiles={name: changed(each) for name, each in environment.profiles.items()},
        providers={name: changed(each, shared=direct(each.spec.shared)) for name, each in providers.items()},
    )


def remote_releases(plan: Plan) -> list[Leaf]:
    return [leaf for _, leaf in plan.leaves() if leaf.id.is_release and any(remote_charts(leaf.body))]


def needs_secrets(release: Leaf) -> bool:
    return "(secret:" in str(release.body.get("credentials"))


def to_renew(update: bool, names: Sequence[str]) -> Callable[[str], bool]:
    """Says which of the lock's keys `--update` lets go of."""
    return lambda key: update and (not names or any(_is_named(key, name) for name in names))


def _is_named(key: str, name: str) -> bool:
    """A pin goes by its whole key, its address, or the chart's or repository's name at the end of that."""
    address = key.partition(" ")[0].rstrip("/")
    last = address.rpartition("/")[2]
    return name in (key, address, last, last.removesuffix(".git"))


def check_named(lock: Lock, names: Sequence[str]) -> None:
    for name in names:
        if not any(_is_named(key, name) for key in lock.names):
            known = sorted({key.partition(" ")[0].rpartition("/")[2] for key in lock.names})
            raise FleetError(
                f"nothing that is pinned is called {name}. There are: {some(known, 20) or 'none'}"
            )


def pin_charts(releases: Iterable[Leaf]) -> dict[str, Pin]:
    """All of them, or an error that names each that cannot be fetched."""
    problems, pins = Problems(), dict[str, Pin]()
    charts = [(chart, leaf.origin) for leaf in releases for chart in remote_charts(leaf.body)]
    with_logins_last = sorted(charts, key=lambda each: "credentials" in each[0])
    for key, (chart, origin) in {lock_key(each[0]): each for each in with_logins_last}.items():
        with problems.collect(origin):
            pins[key] = pin_of(chart)
    problems.raise_any()
    return pins


def lock_changes(old: Lock, new: Lock) -> list[Json]:
    changes = []
    for section, label in (("charts", "chart"), ("git", "git"), ("downloads", "url")):
        before, after = getattr(old, section), getattr(new, section)
        for key, pin in sorted((before | after).items()):
            changes.append(
                {label: key, "change": _change(before.get(key), after.get(key))} | pin.model_dump()
            )
    return changes


def _change(before: object, after: object) -> str:
    if after is None:
        return "dropped"
    if before is None:
        return "pinned"
    return "unchanged" if before == after else "updated"


def changes_outline(changes: list[Json]) -> Node:
    lines = []
    for each in changes:
        name = each.get("chart") or each.get("git") or each["url"]
        pinned_to = each.get("version") or each.get("commit") or each["digest"]
        lines.append(Node("", name, f"{each['change']}: {pinned_to}"))
    return Node("", LOCK_FILE, "" if lines else "no remote charts, repositories or downloads", lines)
