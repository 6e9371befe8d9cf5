"""The files that Flux's source-controller drops before anything is built."""

from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from fleettree.errors import FleetError
from fleettree.formats.yaml_reading import read_text
from fleettree.importers.gitops.repositories import Repository
from fleettree.sources import kustomization_file

# Of Flux's defaults, those that can match a YAML file.
_DEFAULTS = """
.github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml
codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml
"""


def resources_unless_ignored(repository: Repository, path: str) -> list[str] | None:
    """For a folder with no kustomization, what Flux would list in one. None if nothing in it is ignored."""
    folder = repository.folder(path)
    if kustomization_file.file_in(folder):
        return None
    listed = list(_listed(folder))
    kept = [each for each in listed if not _is_ignored(repository, each)]
    if kept == listed:
        return None
    return [
        (each.parent if _is_kustomization(each) else each).relative_to(folder).as_posix() for each in kept
    ]


def _is_kustomization(file: Path) -> bool:
    return file == kustomization_file.file_in(file.parent)


def _listed(folder: Path) -> Iterator[Path]:
    for each in sorted(folder.iterdir()):
        if each.is_dir() and not each.is_symlink() and each.name != ".git":
            own = kustomization_file.file_in(each)
            yield from [own] if own else _listed(each)
        elif each.suffix in (".yaml", ".yml"):
            yield each


def _patterns_for(repository: Repository, file: Path) -> list[tuple[Path, str]]:
    """Each with the folder that it starts in: outer files first, and the source's `ignore` last."""
    top = repository.tree.folder
    folders = [each for each in reversed(file.parents) if each.is_relative_to(top)]
    files = [each / ".sourceignore" for each in folders if (each / ".sourceignore").is_file()]
    layers = [(each.parent, read_text(each, repository.tree.shown(each))) for each in files]
    if repository.ignore:
        layers.append((top, repository.ignore))
    return layers or [(top, "\n".join(_DEFAULTS.split()))]


def _is_ignored(repository: Repository, file: Path) -> bool:
    """The last pattern that matches decides."""
    ignored = False
    for folder, patterns in _patterns_for(repository, file):
        try:
            verdict = GitIgnoreSpec.from_lines(patterns.splitlines()).check_file(file.relative_to(folder))
        except ValueError as error:
            raise FleetError(f"a pattern of files to ignore cannot be read: {error}") from None
        ignored = ignored if verdict.include is None else verdict.include
    return ignored
