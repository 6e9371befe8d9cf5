"""The `git` generator: a set of parameters for each folder, or for each mapping in a file."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from fleettree.errors import bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.importers.argo.clusters import Hub
from fleettree.importers.argo.templates import Renderer, flattened, normalized
from fleettree.importers.fields import Field
from fleettree.importers.gitops.repositories import Repository, blamed_on
from fleettree.sources.sops import refuse_encrypted


def from_git(hub: Hub, given: Field, renderer: Renderer) -> list[Json]:
    given["requeueAfterSeconds"].notice("changes are applied by `up`")
    repository = hub.repositories.at(given["repoURL"], given["revision"].text("HEAD"))
    prefix = given["pathParamPrefix"].text("")
    if bool(given["directories"]) == bool(given["files"]):
        raise given.error("give exactly one of directories and files")
    if given["directories"]:
        folders = _picked(given["directories"], repository, files=False)
        return [_of_path(folder, "", prefix, renderer) for folder in folders]
    files = _picked(given["files"], repository, files=True)
    with blamed_on(given["files"]):
        return [
            renderer.shaped(content)
            | _of_path(posixpath.dirname(file) or ".", posixpath.basename(file), prefix, renderer)
            for file in files
            for content in _mappings_in(repository, file)
        ]


def _picked(entries: Field, repository: Repository, *, files: bool) -> list[str]:
    included, excluded = set[str](), set[str]()
    for entry in entries:
        pattern, chosen = (
            entry["path"].text().replace("[^", "[!"),
            excluded if entry["exclude"].flag() else included,
        )
        with blamed_on(entry["path"]):
            chosen.update(_files(repository, pattern) if files else _folders(repository, pattern))
    return sorted(included - excluded)


def _folders(repository: Repository, pattern: str) -> list[str]:
    """Here `*` stops at a slash, and hidden folders are passed over."""
    found = [""]
    for part in pattern.split("/"):
        found = [
            posixpath.join(parent, each.name)
            for parent in found
            for each in repository.path(parent).iterdir()
            if _is_real_folder(each) and not each.name.startswith(".") and fnmatchcase(each.name, part)
        ]
    return found


def _files(repository: Repository, pattern: str) -> list[str]:
    """As a Git pathspec: `*` crosses slashes, and a folder's name stands for all that is in it."""
    pattern = posixpath.normpath(pattern)
    start = re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]
    top = repository.path(".")
    names = (each.relative_to(top).as_posix() for each in files_below(repository.path(start)))
    return [name for name in names if fnmatchcase(name, pattern) or name.startswith(f"{pattern}/")]


def files_below(folder: Path) -> Iterator[Path]:
    for each in sorted(folder.iterdir()) if folder.is_dir() else []:
        if _is_real_folder(each) and each.name != ".git":
            yield from files_below(each)
        elif each.is_file():
            yield each


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _mappings_in(repository: Repository, file: str) -> list[Json]:
    path = repository.path(file)
    shown = repository.tree.shown(path)
    text = read_text(path, shown)
    refuse_encrypted(text, shown)
    documents = parse(text, shown)
    content = documents[0].value if documents else {}
    listed = content if isinstance(content, list) else [content]
    if not all(isinstance(each, dict) for each in listed):
        raise bad_input("this must hold a mapping, or a list of mappings", documents[0].location)
    return listed


def _of_path(folder: str, file: str, prefix: str, renderer: Renderer) -> Json:
    name, segments = posixpath.basename(folder), folder.split("/")
    parts = {"basename": name, "basenameNormalized": normalized(name)}
    if file:
        parts |= {"filename": file, "filenameNormalized": normalized(file)}
    if renderer.go:
        own: Json = {"path": parts | {"path": folder, "segments": segments}}
    else:
        own = {"path": folder} | flattened({"path": parts})
        own |= {f"path[{index}]": each for index, each in enumerate(segments)}
    return renderer.shaped({prefix: own}) if prefix else own
