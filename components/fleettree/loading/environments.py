"""Reads an environment's files into an Environment."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from fleettree.documents.environment import Environment
from fleettree.documents.specs import (
    API_VERSION,
    KINDS,
    Cluster,
    Document,
    Fleet,
    Metadata,
    Profile,
    Provider,
)
from fleettree.documents.validation import validate
from fleettree.errors import Location, Problem, Problems, bad_input, some
from fleettree.formats.paths import DOCUMENT_SUFFIXES, files_at, shown
from fleettree.formats.yaml_reading import Parsed, parse, read_text

Named = TypeVar("Named", bound=Document)

_EMPTY = "this file is empty, as after a failed export. No run deletes anything while it is"


def environment_names(root: Path) -> list[str]:
    return sorted(each.name for each in root.glob("stacks/*/") if each.name != "shared")


def environment_directory(root: Path, name: str) -> Path:
    directory = root / "stacks" / name
    if not directory.is_dir():
        present = environment_names(root)
        raise bad_input(f"there is no environment stacks/{name}/. There are: {some(present, 20) or 'none'}")
    return directory


def load_environment(root: Path, directory: Path, problems: Problems | None = None) -> Environment:
    """Raises BadInput, unless `problems` is given to collect the errors beside the sound documents."""
    found = problems or Problems()
    reader = Reader(root, found)
    reader.read(files_at(root, directory, DOCUMENT_SUFFIXES))
    fleet = _the_fleet(reader.native, Location(shown(root, directory)), found)
    for index, pattern in enumerate(fleet.spec.include):
        with found.collect(fleet.where("spec", "include", index)):
            reader.read(files_at(root, pattern, DOCUMENT_SUFFIXES))
    _the_fleet(reader.native, Location(shown(root, directory)), found)
    documents, empty_files, findings = reader.native, reader.empty_files, list[Problem]()
    if reader.foreign or any(isinstance(each, Cluster) and each.spec.roots for each in documents):
        from fleettree.importers.foreign import import_foreign  # native fleets do not pay for importers

        job = import_foreign(root, fleet, reader.native, reader.foreign, found)
        documents, findings = job.documents, list(job.findings.warnings.values())
        empty_files += job.empty_files
    environment = assemble(root, fleet, documents, found)
    if problems is None:
        found.raise_any()
    warnings = (*(Problem(_EMPTY, each) for each in empty_files), *findings)
    return replace(environment, empty_files=tuple(empty_files), warnings=warnings)


def load_what_can_be_read(root: Path, name: str) -> Environment:
    """For removals, which a broken profile must not stop. A fleet declared in Python has no folder."""
    nothing = Environment(root=root, fleet=Fleet(metadata=Metadata(name=name)))
    if not (root / "stacks" / name).is_dir():
        return nothing
    problems, environment = Problems(), nothing
    with problems.collect():
        environment = load_environment(root, root / "stacks" / name, problems)
    return replace(environment, unread=tuple(problems.found))


def assemble(root: Path, fleet: Fleet, documents: Iterable[Document], problems: Problems) -> Environment:
    listed = list(documents)
    return Environment(
        root=root,
        fleet=fleet,
        clusters=_by_name(listed, Cluster, problems),
        profiles=_by_name(listed, Profile, problems),
        providers=_by_name(listed, Provider, problems),
    )


class Reader:
    def __init__(self, root: Path, problems: Problems) -> None:
        self._root, self._problems = root, problems
        self._seen: set[Path] = set()
        self.native: list[Document] = []
        self.foreign: list[Parsed] = []
        self.empty_files: list[Location] = []

    def read(self, files: Iterable[Path]) -> None:
        for file in files:
            if file.resolve() in self._seen:
                continue
            self._seen.add(file.resolve())
            name = shown(self._root, file)
            with self._problems.collect():
                text = read_text(file, name)
                if not text.strip():
                    self.empty_files.append(Location(name))
                for parsed in parse(text, name, unique_keys=True):
                    with self._problems.collect(parsed.location):
                        self.sort(parsed)

    def sort(self, parsed: Parsed) -> None:
        value = parsed.value
        if not isinstance(value, dict) or not all(
            isinstance(value.get(f), str) for f in ("apiVersion", "kind")
        ):
            raise bad_input(
                "a document needs an apiVersion and a kind. Keep values files outside stacks/<env>/"
            )
        if "sops" in value:
            raise bad_input("documents cannot be SOPS-encrypted: put the secret in a manifest or values file")
        if value["apiVersion"].partition("/")[0] != API_VERSION.partition("/")[0]:
            self.foreign.append(parsed)
        elif value["kind"] in KINDS:
            self.native.append(validate(KINDS[value["kind"]], parsed))
        else:
            raise bad_input(f"unknown kind {value['kind']!r}: {API_VERSION} has {', '.join(KINDS)}")


def _the_fleet(documents: list[Document], directory: Location, problems: Problems) -> Fleet:
    fleets = [each for each in documents if isinstance(each, Fleet)]
    if len(fleets) > 1:
        problems.add(f"a second Fleet; the first is at {fleets[0].where()}", fleets[1].where())
    elif not fleets and not problems.found:
        problems.add("this environment has no Fleet document", directory)
    if len(fleets) != 1:
        problems.raise_any()
    return fleets[0]


def _by_name(documents: list[Document], kind: type[Named], problems: Problems) -> dict[str, Named]:
    named: dict[str, Named] = {}
    for document in documents:
        if isinstance(document, kind) and named.setdefault(document.name, document) is not document:
            first = named[document.name].where()
            problems.add(
                f"a second {kind.__name__} named {document.name}; the first is at {first}", document.where()
            )
    return dict(sorted(named.items()))
