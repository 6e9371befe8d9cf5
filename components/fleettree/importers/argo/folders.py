"""An Application's source that is a kustomization or a plain folder: its objects, and entries for them."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from fleettree.errors import BadInput, Location, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.paths import DOCUMENT_SUFFIXES
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.importers.argo.git_generator import files_below
from fleettree.importers.argo.sources import Source
from fleettree.importers.fields import Field
from fleettree.importers.gitops.building import Made, built
from fleettree.importers.gitops.repositories import Repositories, Repository, blamed_on
from fleettree.objects.reading import objects_in

Piece = tuple[Json, list[Made]]  # an entry of `manifests`, and all that it gives before any is excluded

_SKIP_MARK = "+argocd:skip-file-rendering"
_IMAGE = re.compile(r"(?P<name>[^@]*?)(?::(?P<newTag>[^/@:]+))?(?:@(?P<digest>.+))?")


def from_kustomization(source: Source) -> list[Piece]:
    edits, repository = _edits(source, source.given["kustomize"]), source.repository
    with blamed_on(source.given["path"]):
        objects = built(source.hub.repositories, repository, source.path, edits, source.given.location)
    options = {"format": "kustomize", "kustomize": {"edits": edits}} if edits else {}
    return [(repository.entry(source.path) | options, objects)]


def _edits(source: Source, given: Field) -> Json:
    given.notices("version kubeVersion apiVersions", "kubectl's own kustomize builds it")
    given.notices("forceCommonLabels forceCommonAnnotations", "the Application's always win")
    annotations = given["commonAnnotations"].text_mapping()
    if given["commonAnnotationsEnvsubst"].flag():
        annotations = {
            key: source.expanded(given["commonAnnotations"], text) for key, text in annotations.items()
        }
    edits = _labels(source, given) | {
        **{field: given[field].text("") for field in ("namePrefix", "nameSuffix", "namespace")},
        "commonAnnotations": annotations,
        "images": [_image(source.expanded(each, each.text()), each) for each in given["images"]],
        "replicas": [
            {"name": each["name"].text(), "count": _count(each["count"])} for each in given["replicas"]
        ],
        "patches": [each.mapping() for each in given["patches"]],
        "components": source.repository.components(given, source.path),
    }
    return {field: value for field, value in edits.items() if value}


def _labels(source: Source, given: Field) -> Json:
    labels = given["commonLabels"]
    pairs = {key: source.expanded(labels, text) for key, text in labels.text_mapping().items()}
    in_templates = given["labelIncludeTemplates"].flag()
    if given["labelWithoutSelector"].flag() and pairs:
        return {"labels": [{"pairs": pairs, "includeTemplates": in_templates}]}
    return {"commonLabels": pairs}


def _count(given: Field) -> int:
    return int(given.value) if isinstance(given.value, str) and given.value.isdecimal() else given.number()


def _image(text: str, given: Field) -> Json:
    """Reads `name:tag`, `name@digest`, or either of them after `old=`."""
    old, _, new = text.rpartition("=")
    found = _IMAGE.fullmatch(new)
    if not (found and found["name"]):
        raise given.error("this is not an image such as nginx:1.27 or nginx=mirror/nginx:1.27")
    parts = {field: part for field, part in found.groupdict().items() if part}
    return parts | {"name": old, "newName": found["name"]} if old else parts


def from_directory(source: Source) -> list[Piece]:
    given, repository = source.given["directory"], source.repository
    given["jsonnet"].data()  # it has an effect only with such a file, which is refused
    recurse, include, exclude = given["recurse"].flag(), given["include"].text(""), given["exclude"].text("")
    with blamed_on(source.given["path"]):
        folder = repository.folder(source.path)
        files = [
            each
            for each in (files_below(folder) if recurse else sorted(folder.iterdir()))
            if _is_picked(each.relative_to(folder).as_posix(), include, exclude)
        ]
        return pieces_of(source.hub.repositories, repository, files)


def _is_picked(name: str, include: str, exclude: str) -> bool:
    return (not include or _matches(name, include)) and not (exclude and _matches(name, exclude))


def _matches(name: str, pattern: str) -> bool:
    if braces := re.search(r"\{([^{}]*)\}", pattern):
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        return any(_matches(name, before + each + after) for each in braces[1].split(","))
    return fnmatchcase(name, pattern)


def pieces_of(repositories: Repositories, repository: Repository, files: list[Path]) -> list[Piece]:
    """One for each file that holds objects."""
    pieces = []
    for file in files:
        shown, inner = repository.tree.shown(file), repository.tree.relative(file)
        if file.suffix == ".jsonnet":
            raise bad_input(f"{shown} is Jsonnet, which is not run. Put its output in its place")
        if file.suffix in DOCUMENT_SUFFIXES and file.is_file():
            text = read_text(repository.path(inner), shown)
            repositories.sources.note_if_empty(repository.tree, shown, text)
            locate = repositories.origins.locator(repository.tree, file, Location(shown))
            pieces.append((repository.entry(inner), [Made(each, locate) for each in _objects(text, shown)]))
    return [each for each in pieces if each[1]]


def _objects(text: str, shown: str) -> list[Json]:
    """Argo CD passes over a file that it cannot read, unless that looks as if it were meant for a cluster."""
    if _SKIP_MARK in text:
        return []
    documents = []
    try:
        documents = parse(text, shown)
        return [value for value, _ in objects_in(documents)]
    except BadInput:
        has_object = any(
            isinstance(each.value, dict) and "metadata" in each.value and "kind" in each.value
            for each in documents
        )
        if has_object or all(word in text for word in ("apiVersion:", "kind:", "metadata:")):
            raise
        return []
