"""The files of the project or of a remote source, each read or built once for the whole fleet."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from fleettree.documents.remotes import Remote
from fleettree.errors import BadInput, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.paths import files_at
from fleettree.formats.yaml_reading import read_text
from fleettree.sources.chart_folders import chart_digest, check_links
from fleettree.sources.dependencies import missing_dependencies
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree

T = TypeVar("T")


class Files:
    """Its methods take paths inside one tree, which is the project unless another is given."""

    def __init__(self, sources: Sources, tree: Tree | None = None) -> None:
        self.sources, self.tree = sources, tree or sources.project

    def of(self, entry: Remote) -> "Files":
        return Files(self.sources, self.sources.tree_of(entry)) if entry.is_elsewhere else self

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self.sources.once((self.tree, key), compute)

    def shown(self, file: str) -> str:
        return self.tree.prefix + file

    def matching(self, pattern: str, suffixes: tuple[str, ...], *, allow_none: bool = False) -> list[str]:
        def match() -> list[str]:
            self.tree.path(pattern)
            try:
                found = files_at(self.tree.folder, pattern, suffixes)
            except BadInput as error:
                if allow_none:
                    return []
                raise bad_input(self.shown(str(error))) from None
            return [self.tree.relative(each) for each in found]

        return self.once(("match", pattern, allow_none), match)

    def text(self, file: str) -> str:
        return self.once(("text", file), lambda: read_text(self.tree.path(file), self.shown(file)))

    def exists(self, file: str) -> bool:
        return self.once(("exists", file), lambda: self.tree.path(file).exists())

    def chart_digest(self, chart: str) -> str:
        def digest() -> str:
            check_links(self.tree, self.tree.path(chart))
            return chart_digest(self.tree.path(chart))

        return self.once(("chart", chart), digest)

    def missing_dependencies(self, chart: str) -> list[Json]:
        return self.once(
            ("dependencies", chart),
            lambda: missing_dependencies(self.sources, self.tree, self.tree.path(chart)),
        )
