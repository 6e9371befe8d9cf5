"""Finds the file and line that a built document came from, which Kustomize does not say."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fleettree.errors import FleetError, Location
from fleettree.formats.json_text import FieldPath, Json
from fleettree.formats.yaml_reading import Parsed, parse, read_text
from fleettree.sources import kustomization_file
from fleettree.sources.trees import Tree

_LISTS = ("resources", "bases", "components", "patchesStrategicMerge", "patches")


class Derived(Parsed):
    """A document made from others: the one that declares it, then those that patch it."""

    def __init__(self, value: Json, parts: list[Parsed], otherwise: Location) -> None:
        super().__init__(value, parts[0].location if parts else otherwise, _lines={})
        self._parts = parts

    def where(self, path: FieldPath) -> Location:
        for part in reversed(self._parts):
            if path in part.lines():
                return part.where(path)
        return self._parts[0].where(path) if self._parts else self.location


class Origins:
    """Only messages depend on this, so a file that cannot be read is passed over."""

    def __init__(self) -> None:
        self._read: dict[Path, list[Parsed]] = {}
        self._indexes: dict[Path, dict[tuple[str, str], list[Parsed]]] = {}

    def locator(self, tree: Tree, path: Path, otherwise: Location) -> Callable[[Json], Parsed]:
        """For the objects of one file, or of one folder's build."""
        return lambda value: self._located(value, tree, path, otherwise)

    def _located(self, value: Json, tree: Tree, folder: Path, otherwise: Location) -> Parsed:
        if folder not in self._indexes:
            self._indexes[folder] = self._index(tree, folder)
        own = value["metadata"]
        index = self._indexes[folder]
        # A kustomization may have given the name a prefix or a suffix.
        written = [name for kind, name in index if kind == value["kind"] and name in own["name"]]
        namesakes = index.get((value["kind"], max(written, key=len, default="")), [])
        parts = [
            each
            for each in namesakes
            if each.value["metadata"].get("namespace") in (None, own.get("namespace"))
        ]
        return Derived(value, parts or namesakes, otherwise)

    def _index(self, tree: Tree, folder: Path) -> dict[tuple[str, str], list[Parsed]]:
        index: dict[tuple[str, str], list[Parsed]] = {}
        for file in self._files(tree, folder, set()):
            for each in self._documents(tree, file, only_of_tools=True):
                if isinstance(metadata := each.value.get("metadata"), dict):
                    index.setdefault((str(each.value.get("kind")), str(metadata.get("name"))), []).append(
                        each
                    )
        return index

    def _files(self, tree: Tree, path: Path, seen: set[Path]) -> Iterator[Path]:
        path = path.resolve()
        if path in seen or not tree.holds(path):
            return
        seen.add(path)
        if path.is_dir():
            for each in self._listed(tree, path):
                with suppress(
                    FleetError, OSError, ValueError, RuntimeError
                ):  # a patch's text, or a loop of links
                    yield from self._files(tree, each, seen)
        elif path.suffix in (".yaml", ".yml", ".json"):
            yield path

    def _listed(self, tree: Tree, folder: Path) -> list[Path]:
        file = kustomization_file.file_in(folder)
        if not file:
            return sorted(folder.iterdir())
        entries: list[Any] = []
        for document in self._documents(tree, file):
            for field in _LISTS:
                entries += listed if isinstance(listed := document.value.get(field), list) else []
        return [folder / str(each.get("path") if isinstance(each, dict) else each) for each in entries]

    def _documents(self, tree: Tree, file: Path, *, only_of_tools: bool = False) -> list[Parsed]:
        if file not in self._read:
            self._read[file] = []
            with suppress(FleetError):
                text = read_text(file, tree.shown(file))
                if not only_of_tools or "fluxcd." in text or "argoproj.io/v1" in text:
                    documents = parse(text, tree.shown(file))
                    self._read[file] = [each for each in documents if isinstance(each.value, dict)]
        return self._read[file]
