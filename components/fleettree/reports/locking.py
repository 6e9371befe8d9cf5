"""Pins the remote charts that plans use, and fills the cache with them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from fleettree.documents.contents import Contents
from fleettree.documents.environment import Environment
from fleettree.documents.lock import Lock, Pin, is_remote, lock_key
from fleettree.documents.specs import Cluster, Profile, Provider
from fleettree.errors import Problems
from fleettree.formats.json_text import Json
from fleettree.helm import charts
from fleettree.planning.plan import Leaf, Plan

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
    return [leaf for _, leaf in plan.leaves() if leaf.id.is_release and is_remote(leaf.body)]


def needs_secrets(release: Leaf) -> bool:
    return "(secret:" in str(release.body.get("credentials"))


def pinned(root: Path, releases: Iterable[Leaf], old: Lock, *, update: bool) -> Lock:
    """All of them, or an error that names each that cannot be fetched."""
    problems, cluster_uids = Problems(), dict[str, Pin]()
    with_logins_last = sorted(releases, key=lambda leaf: "credentials" in leaf.body)
    for key, leaf in {lock_key(leaf.body): leaf for leaf in with_logins_last}.items():
        with problems.collect(leaf.origin):
            cluster_uids[key] = _pin(root, leaf.body, None if update else old.charts.get(key))
    problems.raise_any()
    return Lock(charts=cluster_uids)


def _pin(root: Path, release: Json, kept: Pin | None) -> Pin:
    if kept is None:
        return charts.pull(release)
    charts.locate(root, release | {"pin": kept.model_dump()})
    return kept


def lock_changes(old: Lock, new: Lock) -> list[Json]:
    def change(key: str) -> str:
        if key not in new.charts:
            return "dropped"
        if key not in old.charts:
            return "pinned"
        return "unchanged" if old.charts[key] == new.charts[key] else "updated"

    cluster_uids = old.charts | new.charts
    return [
        {"chart": key, "change": change(key)} | cluster_uids[key].model_dump() for key in sorted(cluster_uids)
    ]
