"""What releases hold: each distinct one rendered once by Helm, several at a time."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from fleettree import programs
from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster
from fleettree.errors import FleetError, Refused
from fleettree.formats.json_text import Json, to_json
from fleettree.helm import charts
from fleettree.helm.charts import Capabilities
from fleettree.helm.rejections import why_undecided
from fleettree.objects.kinds import Ref
from fleettree.objects.masking import MASK, mask_secret, only_names
from fleettree.planning.plan import Leaf
from fleettree.sources.chart_repositories import NoSuchChart

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Content:
    """One object of a release."""

    body: Json
    shown: Json
    hook: bool
    from_crds_folder: bool


Contents = dict[Ref, Content]
_Key = tuple[str, Capabilities]


class Rejected(FleetError):
    """`up` would fail on this release too. Any other error may come from what only a run has."""


class ReleaseContents:
    """Of one revision of the project's files."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._root = environment, environment.root
        self._rendered: dict[_Key, Contents | FleetError] = {}

    def prepare(self, releases: Iterable[Leaf]) -> None:
        new = {key: leaf for leaf in releases if (key := self._key(leaf)) not in self._rendered}
        self._rendered.update(zip(new, _in_parallel(self._attempt, new.values()), strict=True))

    def of(self, release: Leaf) -> Contents | FleetError:
        """The objects of a prepared release, or why it cannot be rendered."""
        return self._rendered[self._key(release)]

    def again(self, releases: Iterable[Leaf]) -> "ReleaseContents":
        """A second rendering, to tell random values from changes."""
        second = ReleaseContents(self._environment)
        second.prepare(releases)
        return second

    def may_vary(self, release: Leaf) -> bool:
        return charts.may_vary(self._root, release.body)

    def _key(self, release: Leaf) -> _Key:
        return to_json([release.body, release.masked]), self._capabilities(release)

    def _capabilities(self, release: Leaf) -> Capabilities:
        """The management cluster has them only if it is a Cluster too."""
        cluster = self._environment.clusters.get(release.id.cluster) or self._hub
        return (
            Capabilities(cluster.spec.kube_version, tuple(cluster.spec.api_versions))
            if cluster
            else Capabilities()
        )

    @cached_property
    def _hub(self) -> Cluster | None:
        management, clusters = self._environment.fleet.spec.management, self._environment.clusters.values()
        return next((each for each in clusters if management and each.spec.connection == management), None)

    def _attempt(self, leaf: Leaf) -> Contents | FleetError:
        try:
            programs.find("helm")
            charts.locate(self._root, leaf.body)
        except FleetError as error:
            return Rejected(str(error)) if isinstance(error, NoSuchChart | Refused) else error
        try:
            contents = self._render(leaf, leaf.body)
        except FleetError as error:
            reason = "Helm's reason is withheld: it could quote a secret" if leaf.masked else str(error)
            excuse = why_undecided(self._root, leaf.body, self._capabilities(leaf), str(error))
            return FleetError(f"{excuse}. {reason}") if excuse else Rejected(reason)
        return self._without_secrets(contents, leaf) if leaf.masked else contents

    def _render(self, leaf: Leaf, release: Json) -> Contents:
        rendered = charts.render(self._root, release, self._capabilities(leaf))
        return {
            Ref.of(each): Content(each, mask_secret(each), group is rendered.hooks, group is rendered.crds)
            for group in (rendered.crds, rendered.hooks, rendered.objects)
            for each in group
        }

    def _without_secrets(self, contents: Contents, leaf: Leaf) -> Contents:
        """A chart can put a secret value anywhere, so only what is the same without it is shown."""
        shown = leaf.shown
        patches = [] if shown.get("patches") == MASK else shown.get("patches", [])
        try:
            public = self._render(leaf, leaf.body | {"values": shown["values"], "patches": patches})
        except FleetError:
            public = {}
        return {
            ref: each if public.get(ref) == each else replace(each, shown=only_names(each.body))
            for ref, each in contents.items()
        }


def _in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        return list(pool.map(function, items))
