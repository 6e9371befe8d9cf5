"""Copies a kustomization, and all that it names, to a scratch folder where kustomize needs nothing else."""

import hashlib
import json
import os
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from fleettree.errors import FleetError, Location, Problems, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.objects.reading import objects_in
from fleettree.sources import helm_charts, ksops, kustomization_file
from fleettree.sources.addresses import RemoteBase, remote_base
from fleettree.sources.resolving import Sources
from fleettree.sources.staged_files import Found, Place, StagedFiles, write
from fleettree.sources.trees import Tree, real

_PLUGIN_FIELDS = ("generators", "transformers", "validators")


class Stage:
    def __init__(self, sources: Sources, tree: Tree, scratch: Path) -> None:
        self._sources, self._scratch = sources, scratch
        self._top = scratch / real(tree.folder).relative_to("/")
        self._copies = {tree: self._top}
        self._seen: set[tuple[Path, Place | None]] = set()
        self._generated: defaultdict[Place, list[str]] = defaultdict(list)  # files to add to `resources`
        self.files = StagedFiles(sources)

    def add_folder(
        self, tree: Tree, folder: Path, edits: Json | None = None, user: Place | None = None
    ) -> Path:
        """Returns the copy. With a `user`, the folder's objects configure plugins of that kustomization."""
        place = Place(tree, real(folder), self._copy_of(tree, folder))
        if (place.copy, user) in self._seen:
            return place.copy
        self._seen.add((place.copy, user))
        file = kustomization_file.file_in(place.folder)
        location = Location(Found(tree, file or place.folder).shown)
        if file:
            own = kustomization_file.read(Found(tree, file).checked_for(place), location.file)
        elif edits is None:
            raise bad_input(f"{location} has no kustomization")
        else:
            own = {} if "resources" in edits else kustomization_file.listing(tree, place.folder)
        kustomization = _unshared(kustomization_file.edited(own, edits or {}))
        self._add_contents(place, kustomization, user, location)
        if generated := self._generated.pop(place, None):
            kustomization = kustomization_file.edited(kustomization, {"resources": generated})
        write(place.copy / "kustomization.yaml", to_json(kustomization).encode())
        return place.copy

    def add_overlay(self, base: Path, components: list[Path]) -> Path:
        overlay = self._scratch / ".overlay"
        kustomization = {
            "resources": [os.path.relpath(base, overlay)],
            "components": [os.path.relpath(each, overlay) for each in components],
        }
        write(overlay / "kustomization.yaml", to_json(kustomization).encode())
        return overlay

    def in_users_words(self, message: str) -> str:
        """Replaces the copies' paths with those of the files that they were made from."""
        for copy, shown in self.files.moved.items():
            message = message.replace(str(copy), shown).replace(f"./{copy.parent.name}/{copy.name}", shown)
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
            kustomization_file.rename_files(kustomization, partial(self.files.add, place))
        for field in ("resources", "bases", "components", *_PLUGIN_FIELDS):
            entries = kustomization.get(field)
            if not isinstance(entries, list):
                continue
            kustomization[field] = []
            for entry in entries:
                with problems.collect(location):
                    kustomization[field] += self._add_entry(
                        place, entry, place if field in _PLUGIN_FIELDS else user
                    )
        with problems.collect(location):
            self._add_charts(
                place, helm_charts.take_charts(kustomization, location), kustomization.get("namespace")
            )
        problems.raise_any()

    def _add_entry(self, place: Place, entry: Any, user: Place | None) -> list[Any]:
        """Takes a file, a folder, a remote base or a plugin's text. Returns its names in the copy."""
        if not isinstance(entry, str):
            return [entry]
        if user and kustomization_file.is_inline(entry):
            text = self._add_plugins(entry, "a plugin", user)
            return [text] if text else []
        found = self._find_entry(place, entry)
        if found.path.is_dir():
            return [os.path.relpath(self.add_folder(found.tree, found.path, user=user), place.copy)]
        data = self.files.read(place, found, "objects")
        self._sources.note_if_empty(found.tree, found.shown, data)
        if user:
            data = self._add_plugins(data.decode(errors="replace"), found.shown, user).encode()
        return [self.files.put(place, found, data)]

    def _add_plugins(self, text: str, file: str, user: Place) -> str:
        """Does the work of those that would run a program, and returns the others."""
        left = []
        for document in parse(text, file):
            plugin = _unshared(document.value)
            if ksops.is_ksops(plugin):
                self._add_ksops_files(user, plugin)
            elif helm_charts.is_generator(plugin):
                self._add_charts(user, helm_charts.of_generator(plugin, document.location), None)
            else:
                kustomization_file.rename_plugin_files(plugin, partial(self.files.add, user))
                left.append(f"---\n{to_json(plugin)}\n")
        return "".join(left)

    def _add_ksops_files(self, place: Place, plugin: Json) -> None:
        for name in ksops.files_of(plugin):
            copy = self.files.add(place, name, "objects")
            ksops.check_plain((place.copy / copy).read_bytes(), name)
            self._generated[place].append(copy)

    def _add_charts(self, place: Place, charts: helm_charts.Charts, namespace: str | None) -> None:
        home, read = place.folder / charts.helm_globals.chart_home, partial(self.files.read_values, place)
        for chart in charts.helm_charts:
            text = helm_charts.render(self._sources, place.tree, home, chart, namespace, read)
            name = f".chart-{len(self._generated[place])}.yaml"
            write(place.copy / name, text.encode())
            self._generated[place].append(name)

    def _find_entry(self, place: Place, entry: str) -> Found:
        base = remote_base(entry)
        if base is None or os.path.lexists(place.folder / entry):
            return self.files.find(place, entry)
        if base.may_be_file and self._serves_objects(place, entry, base):
            return self.files.find(place, entry)
        if place.tree.fetched and base.url.lower().startswith("file:"):
            raise bad_input(f"{entry} is on this machine, so a fetched kustomization cannot name it")
        tree = self._sources.repository(base.url, base.ref)
        return Found(tree, tree.path(base.path))

    def _serves_objects(self, place: Place, url: str, base: RemoteBase) -> bool:
        """Like kustomize, tries an address as a file before it takes it for a repository."""
        if self._sources.knows_repository(base.url, base.ref):
            return False
        if url in self._sources.pins.locked.downloads:
            return True
        try:
            return bool(objects_in(parse(read_text(self.files.find(place, url).path, url), url)))
        except FleetError:
            self._sources.forget_download(url)
            return False


def _unshared(value: Any) -> Any:
    """Makes a copy in which no two parts are one object, as they are after a YAML alias."""
    return json.loads(to_json(value))
