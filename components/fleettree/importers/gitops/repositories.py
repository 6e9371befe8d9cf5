"""The repositories that documents name: as folders to read now, and as fields of native entries."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fleettree.documents.remotes import Git
from fleettree.documents.validation import validate
from fleettree.errors import BadInput, FleetError, describe
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import Parsed
from fleettree.importers.fields import Field
from fleettree.importers.gitops.origins import Origins
from fleettree.importers.importing import Import
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree

_MARKUP = re.compile(r"\{[{%#]")


def literal(text: str) -> str:
    """A Jinja template that gives this text, for native fields that are templates."""
    return _MARKUP.sub(lambda found: "{{ " + to_json(found[0]) + " }}", text)


@contextmanager
def blamed_on(given: Field) -> Iterator[None]:
    """Puts the document's name and line before errors that arise in the files that it points to."""
    try:
        yield
    except FleetError as error:
        reasons = describe(error.problems) if isinstance(error, BadInput) else [str(error)]
        raise BadInput(*(given.error(reason).problems[0] for reason in reasons)) from None


@dataclass(frozen=True)
class Repository:
    tree: Tree
    place: str = "."  # of the tree, from the project; with `git`, always "."
    git: Json | None = None
    top: str = "."  # the part of the tree in which paths start
    ignore: str | None = None  # Flux's patterns for files that are not there for it

    def inner(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.top, path.lstrip("/")))

    def path(self, path: str) -> Path:
        """Refuses what leads out of the repository."""
        return self.tree.path(self.inner(path))

    def folder(self, path: str) -> Path:
        if not self.path(path).is_dir():
            raise FleetError(
                f"there is no folder {self.tree.shown(self.path(path))}. If the repository is in another "
                "folder, map its name or URL to that in the Fleet's `sources`"
            )
        return self.path(path)

    def native_path(self, path: str) -> str:
        self.path(path)
        return posixpath.normpath(posixpath.join(self.place, self.inner(path)))

    def entry(self, path: str, field: str = "path") -> Json:
        return {field: literal(self.native_path(path))} | ({"git": self.git} if self.git else {})

    def components(self, options: Field, path: str) -> list[str]:
        """Both tools spell a kustomization's added components alike."""
        listed = options["components"].texts()
        if not options["ignoreMissingComponents"].flag():
            return listed
        with blamed_on(options["components"]):
            return [each for each in listed if self.path(f"{path}/{each}").exists()]

    def below(self, top: str) -> "Repository":
        return replace(self, top=self.inner(top))


class Repositories:
    """One for each import, so that what is fetched, built or read is so only once."""

    def __init__(self, job: Import) -> None:
        self._job = job
        self.sources = Sources(job.root, job.fleet.spec.sources)
        self.origins = Origins()
        self._revisions: dict[Path, str] = {}

    def in_project(self, folder: str) -> Repository:
        found = (self._job.root / folder).resolve()
        place = os.path.relpath(found, self._job.root.resolve())
        return Repository(Tree(found, "" if place == "." else f"{place}/"), place)

    def holding(self, folder: str) -> tuple[Repository, str]:
        """The innermost of the Fleet's `sources` with the folder, else the project; and the path in it."""
        found = (self._job.root / folder).resolve()
        known = [self.in_project(each) for each in (".", *self._job.fleet.spec.sources.values())]
        around = [each for each in known if found.is_relative_to(each.tree.folder)]
        if not around:
            raise FleetError(
                f"{folder} is outside the project. Map its repository to a folder in the Fleet's `sources`"
            )
        innermost = max(around, key=lambda each: len(each.tree.folder.parts))
        return innermost, found.relative_to(innermost.tree.folder).as_posix()

    def at(self, url: Field, ref: str) -> Repository:
        address = url.text()
        with blamed_on(url):
            git = validate(Git, Parsed({"url": address, "ref": ref}, url.location, _lines={}))
            mapped = self.sources.mapped(address, ref)
            tree = mapped or self.sources.repository(address, ref)
        if mapped:
            self._check_revision(url, ref, mapped.folder)
            if mapped.folder.resolve().is_relative_to(self._job.root.resolve()):
                return self.in_project(str(mapped.folder))
        return Repository(tree, git=git.model_dump(exclude_defaults=True))

    def _check_revision(self, url: Field, ref: str, folder: Path) -> None:
        first = ref if ref == "HEAD" else self._revisions.setdefault(folder, ref)
        if first != ref:
            self._job.findings.warn(
                f"one folder stands for both {first} and {ref} of {url.text()}. If they differ, map each "
                f"in the Fleet's `sources`, as {url.text()}#{ref}",
                url.location,
            )
