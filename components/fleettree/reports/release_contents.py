"""What releases hold: each distinct one rendered once by Helm, several at a time."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.helm import charts
from fleettree.objects.kinds import Ref
from fleettree.objects.masking import MASK, mask_secret, only_names
from fleettree.planning.plan import Leaf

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


class ReleaseContents:
    """Of one revision of the project's files."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rendered: dict[str, Contents | FleetError] = {}

    def prepare(self, releases: Iterable[Leaf]) -> None:
        new = {key: leaf for leaf in releases if (key := _key(leaf)) not in self._rendered}
        self._rendered.update(zip(new, _in_parallel(self._attempt, new.values()), strict=True))

    def of(self, release: Leaf) -> Contents | FleetError:
        """The objects of a prepared release, or why it cannot be rendered."""
        return self._rendered[_key(release)]

    def again(self, releases: Iterable[Leaf]) -> "ReleaseContents":
        """A second rendering, to tell random values from changes."""
        second = ReleaseContents(self._root)
        second.prepare(releases)
        return second

    def may_vary(self, release: Leaf) -> bool:
        return charts.may_vary(self._root, release.body)

    def _attempt(self, leaf: Leaf) -> Contents | FleetError:
        try:
            charts.locate(self._root, leaf.body)
        except FleetError as error:
            return error
        try:
            contents = self._render(leaf.body)
        except FleetError as error:
            return FleetError("Helm's reason is withheld: it could quote a secret") if leaf.masked else error
        return self._without_secrets(contents, leaf) if leaf.masked else contents

    def _render(self, release: Json) -> Contents:
        rendered = charts.render(self._root, release)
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
            public = self._render(leaf.body | {"values": shown["values"], "patches": patches})
        except FleetError:
            public = {}
        return {
            ref: each if public.get(ref) == each else replace(each, shown=only_names(each.body))
            for ref, each in contents.items()
        }


def _key(release: Leaf) -> str:
    return to_json([release.body, release.masked])


def _in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
        return list(pool.map(function, items))
