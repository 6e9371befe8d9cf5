"""Finds, checks and copies the single files that a kustomization names.

In the copy, a file from above a kustomization's folder is moved into it. So kustomize's own rule, that files
stay inside their folder, remains in force, and it refuses whatever was not checked here.
"""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fleettree.errors import bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse_values, read_text
from fleettree.sources import kustomization_file, sops
from fleettree.sources.addresses import is_download
from fleettree.sources.kustomization_file import Role
from fleettree.sources.placeholders import Placeholders
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree, real


@dataclass(frozen=True)
class Place:
    """One kustomization's folder."""

    tree: Tree
    folder: Path
    copy: Path


@dataclass(frozen=True)
class Found:
    """A file or folder that a kustomization names."""

    tree: Tree
    path: Path

    @property
    def shown(self) -> str:
        return self.tree.prefix + os.path.relpath(
            real(self.path.parent) / self.path.name, real(self.tree.folder)
        )

    def checked_for(self, place: Place) -> Path:
        """A file is in the kustomization's own folder, or else in its tree."""
        if not real(self.path).is_relative_to(place.folder):
            self.tree.check_holds(self.path)
        return self.path


class StagedFiles:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.moved: dict[Path, str] = {}  # each copy that was moved, with its file's name
        self.placeholders = Placeholders()

    def find(self, place: Place, name: str) -> Found:
        if not is_download(name):
            return Found(place.tree, place.tree.path(os.path.normpath(place.folder / name)))
        tree, file = self._sources.download(name), self._sources.only_file(name)
        if file is None:
            raise bad_input(f"{name} is not a single file")
        return Found(tree, tree.path(file))

    def add(self, place: Place, name: str, role: Role) -> str:
        """Returns the file's name in the copy."""
        file = self.find(place, name)
        return self.put(place, file, self.read(place, file, role))

    def read(self, place: Place, file: Found, role: Role) -> bytes:
        """An encrypted file gives placeholders, so no secret is ever written to the scratch folder."""
        try:
            data = file.checked_for(place).read_bytes()
        except OSError as error:
            raise bad_input(f"{file.shown} cannot be read: {error.strerror}") from None
        if not sops.is_sops_file(data):
            return data
        source = self._sources.sops_file(file.path, file.shown)
        hide = partial(self.placeholders.hide, source)
        if role == "objects":
            return source.masked_documents(hide, manifests=True).encode()
        return (source.masked_variables(hide) if role == "variables" else hide(source.text, ())).encode()

    def read_values(self, place: Place, name: str) -> Json:
        file = self.find(place, name)
        text = read_text(file.checked_for(place), file.shown)
        if sops.is_encrypted(text):
            raise bad_input(
                f"{file.shown} is SOPS-encrypted, which helmCharts' values cannot be. Use `releases`"
            )
        return parse_values(text, file.shown)

    def put(self, place: Place, file: Found, data: bytes) -> str:
        """Keeps the file's own name, which a generator uses as the key."""
        path = file.path
        stays = file.tree == place.tree and path.is_relative_to(place.folder)
        if stays and path.name not in kustomization_file.NAMES and data == path.read_bytes():
            copy = place.copy / path.relative_to(place.folder)
        else:
            copy = place.copy / f".moved-{len(self.moved)}" / path.name
            self.moved[copy] = file.shown
        write(copy, data)
        return f"./{copy.relative_to(place.copy)}"


def write(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
