"""Builds a folder at import, to find the tool's own documents in the output."""

import base64
import functools
from collections.abc import Callable
from dataclasses import dataclass

from fleettree.errors import Location
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import Parsed, parse
from fleettree.importers.gitops.repositories import Repositories, Repository
from fleettree.objects.kinds import Ref
from fleettree.objects.reading import objects_in
from fleettree.sources.kustomize import build


@dataclass(frozen=True, eq=False)
class Made:
    """One object of a build."""

    value: Json
    locate: Callable[[Json], Parsed]
    decrypt: Callable[[], Json] | None = None  # set if it has SOPS values, which are placeholders in `value`
    secret: bool = False  # a Secret's text went into it

    @property
    def ref(self) -> Ref:
        return Ref.of(self.value)

    @property
    def holds_secret(self) -> bool:
        return self.secret or self.decrypt is not None

    def opened(self) -> Parsed:
        """Runs sops if it must, so it is only for what the import itself has to read."""
        return self.locate(self.decrypt() if self.decrypt else self.value)


def built(
    repositories: Repositories, repository: Repository, path: str, edits: Json, asked_at: Location
) -> list[Made]:
    folder = repository.folder(path)
    output = build(repositories.sources, repository.tree, repository.inner(path), edits=edits or None)
    name = repository.tree.shown(folder)
    placeholders = [*output.secrets, *(base64.b64encode(each.encode()).decode() for each in output.secrets)]
    locate = repositories.origins.locator(repository.tree, folder, asked_at)

    @functools.cache
    def revealed() -> list[Json]:
        return [value for value, _ in objects_in(parse(output.revealed(), name))]

    def made(index: int, value: Json) -> Made:
        text = to_json(value) if placeholders else ""
        encrypted = any(each in text for each in placeholders)
        return Made(value, locate, (lambda: revealed()[index]) if encrypted else None)

    return [made(index, value) for index, value in enumerate(_objects(output.text, name))]


@functools.lru_cache(maxsize=256)
def _objects(text: str, name: str) -> list[Json]:
    return [value for value, _ in objects_in(parse(text, name))]
