"""Copies a kustomization, and all that it names, to a scratch folder where kustomize needs nothing else.

In the copy, a file from above a kustomization's folder is moved into it. So kustomize's own rule, that files
stay inside their folder, remains in force, and it refuses whatever was not checked here.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fleettree.errors import FleetError, Location, Problems, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse, parse_values, read_text
from fleettree.objects.reading import objects_in
from fleettree.sources import helm_charts, kustomization_file, sops
from fleettree.sources.addresses import RemoteBase, is_download, remote_base
from fleettree.sources.kustomization_file import Role, is_inline
from fleettree.sources.placeholders import Placeholders
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree, real

_PLUGIN_FIELDS = ("generators", "transformers", "validators")


@dataclass(frozen=True)
class Place:
    """One kustomization's folder."""

    tree: Tree
    folder: Path
    copy: Path


class Stage:
    def __init__(self, sources: Sources, tree: Tree, scratch: Path) -> None:
        self._sources, self._scratch = sources, scratch
        self._copies = {tree: scratch / real(tree.folder).relative_to("/")}
        self._top = self._copies[tree]
        self._seen: set[tuple[Path, Place | None]] = set()
        self._moved: dict[Path, str] = {}
        self.placeholders = Placeholders()

    def add_folder(
        self, tree: Tree, folder: Path, edits: Json | None = None, user: Place | None = None
    ) -> Path:
        """Returns the copy. With a `user`, the folder's objects configure plugins of that kustomization."""
        place = Place(tree, real(folder), self._copy_of(tree, folder))
        if (place.copy, user) in self._seen:
            return place.copy
        self._seen.add((place.copy, user))
        file = kustomization_file.file_in(place.folder)
        location = Location(_shown(tree, file or place.folder))
        if file:
            own = kustomization_file.read(self._readable(place, file), location.file)
        elif edits is None:
            raise bad_input(f"{location} has no kustomization")
        else:
            own = {} if "resources" in edits else kustomization_file.listing(tree, place.folder)
        # Through JSON, so that no part is shared with `edits` or, by a YAML alias, with another part.
        kustomization = json.loads(to_json(kustomization_file.edited(own, edits or {})))
        self._add_contents(place, kustomization, user, location)
        _write(place.copy / "kustomization.yaml", to_json(kustomization).encode())
        return place.copy

    def add_overlay(self, base: Path, components: list[Path]) -> Path:
        overlay = self._scratch / ".overlay"
        kustomization = {
            "resources": [os.path.relpath(base, overlay)],
            "components": [os.path.relpath(each, overlay) for each in components],
        }
        _write(overlay / "kustomization.yaml", to_json(kustomization).encode())
        return overlay

    def in_users_words(self, message: str) -> str:
        """Replaces the copies' paths with those of the files that they were made from."""
        for copy, shown in self._moved.items():
            message = message.replace(str(copy), shown).replace(f"{copy.parent.name}/{copy.name}", shown)
        for tree, copy in reversed(self._copies.items()):
            message = message.replace(f"{copy}/", tree.prefix).replace(str(copy), f"{tree.prefix}.")
        return message.replace(str(self._scratch), "")

    def _copy_of(self, tree: Tree, folder: Path) -> Path:
        name = hashlib.sha256(tree.prefix.encode()).hexdigest()[:12]
        home = self._copies.setdefault(tree, self._top / f".remote-{name}")
        return Path(os.path.normpath(home / os.path.relpath(real(folder), real(tree.folder))))

    def _add_contents(
        self, place: Place, kustomization: Json, user: Place | None, location: Location
    ) -> None:
        problems = Problems()
        with problems.collect(location):
            kustomization_file.rename_files(kustomization, partial(self._add_named_file, place))
        for field in ("resources", "bases", "components", *_PLUGIN_FIELDS):
            entries: list[Any] = kustomization[field] if isinstance(kustomization.get(field), list) else []
            configured = place if field in _PLUGIN_FIELDS else user
            for index, entry in enumerate(entries):
                with problems.collect(location):
                    if isinstance(entry, str):
                        entries[index] = self._add_entry(place, entry, configured)
        with problems.collect(location):
            self._add_charts(place, kustomization, location)
        problems.raise_any()

    def _add_charts(self, place: Place, kustomization: Json, location: Location) -> None:
        charts, home = helm_charts.take_charts(kustomization, location)
        namespace, read = str(kustomization.get("namespace") or ""), partial(self._read_values, place)
        for index, chart in enumerate(charts):
            text = helm_charts.render(self._sources, place.tree, place.folder / home, chart, namespace, read)
            name = f".chart-{index}.yaml"
            _write(place.copy / name, text.encode())
            resources = kustomization.get("resources") or []
            kustomization["resources"] = [*resources, name] if isinstance(resources, list) else resources

    def _read_values(self, place: Place, name: str) -> Json:
        tree, path = self._find_file(place, name)
        shown = _shown(tree, path)
        text = read_text(self._readable(place, path) if tree == place.tree else path, shown)
        if sops.is_encrypted(text):
            raise bad_input(f"{shown} is SOPS-encrypted, which helmCharts' values cannot be. Use `releases`")
        return parse_values(text, shown)

    def _add_entry(self, place: Place, entry: str, user: Place | None) -> str:
        """Takes a file, a folder or a remote base, and returns its name in the copy."""
        if user and is_inline(entry):
            return self._plugins(entry, "a plugin", user)
        tree, path = self._find_entry(place, entry)
        if path.is_dir():
            return os.path.relpath(self.add_folder(tree, path, user=user), place.copy)
        data = self._read(place, tree, path, "objects")
        if user:
            data = self._plugins(data.decode(errors="replace"), _shown(tree, path), user).encode()
        return self._put(place, tree, path, data)

    def _plugins(self, text: str, file: str, user: Place) -> str:
        plugins = [json.loads(to_json(each.value)) for each in parse(text, file)]
        for plugin in plugins:
            if isinstance(plugin, dict) and plugin.get("apiVersion") == "builtin":
                kustomization_file.rename_plugin_files(plugin, partial(self._add_named_file, user))
        return "".join(f"---\n{to_json(plugin)}\n" for plugin in plugins)

    def _find_entry(self, place: Place, entry: str) -> tuple[Tree, Path]:
        base = remote_base(entry)
        if base is None or os.path.lexists(place.folder / entry):
            return self._find_file(place, entry)
        if base.may_be_file and self._serves_objects(entry, base):
            return self._find_file(place, entry)
        if place.tree.fetched and base.url.lower().startswith("file:"):
            raise bad_input(f"{entry} is on this machine, so a fetched kustomization cannot name it")
        tree = self._sources.repository(base.url, base.ref)
        return tree, tree.path(base.path)

    def _serves_objects(self, url: str, base: RemoteBase) -> bool:
        """Like kustomize, tries an address as a file before it takes it for a repository."""
        if self._sources.knows_repository(base.url, base.ref):
            return False
        try:
            file = self._sources.download(url).path(self._sources.only_file(url) or ".")
            return bool(objects_in(parse(_bytes_of(file, url).decode(errors="replace"), url)))
        except FleetError:
            self._sources.forget_download(url)
            return False

    def _find_file(self, place: Place, name: str) -> tuple[Tree, Path]:
        if not is_download(name):
            return place.tree, place.tree.path(os.path.normpath(place.folder / name))
        tree, file = self._sources.download(name), self._sources.only_file(name)
        if file is None:
            raise bad_input(f"{name} is not a single file")
        return tree, tree.path(file)

    def _add_named_file(self, place: Place, name: str, role: Role) -> str:
        tree, path = self._find_file(place, name)
        return self._put(place, tree, path, self._read(place, tree, path, role))

    def _readable(self, place: Place, path: Path) -> Path:
        if not real(path).is_relative_to(place.folder):
            place.tree.check_holds(path)
        return path

    def _read(self, place: Place, tree: Tree, path: Path, role: Role) -> bytes:
        """An encrypted file gives placeholders, so no secret is ever written to the scratch folder."""
        shown = _shown(tree, path)
        data = _bytes_of(self._readable(place, path) if tree == place.tree else path, shown)
        if not sops.is_sops_file(data):
            return data
        file = self._sources.sops_file(path, shown)
        hide = partial(self.placeholders.hide, file)
        if role == "objects":
            return file.masked_documents(hide, manifests=True).encode()
        return (file.masked_variables(hide) if role == "variables" else hide(file.text, ())).encode()

    def _put(self, place: Place, tree: Tree, path: Path, data: bytes) -> str:
        """Keeps the file's own name, which a generator uses as the key."""
        stays = tree == place.tree and path.is_relative_to(place.folder)
        if stays and path.name not in kustomization_file.NAMES and data == path.read_bytes():
            copy = place.copy / path.relative_to(place.folder)
        else:
            copy = place.copy / f".moved-{len(self._moved)}" / path.name
            self._moved[copy] = _shown(tree, path)
        _write(copy, data)
        return f"./{copy.relative_to(place.copy)}"


def _shown(tree: Tree, path: Path) -> str:
    return tree.prefix + os.path.relpath(real(path.parent) / path.name, real(tree.folder))


def _bytes_of(path: Path, shown: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise bad_input(f"{shown} cannot be read: {error.strerror}") from None


def _write(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
