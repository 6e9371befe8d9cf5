"""Writes out the native documents that a set of files stands for."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fleettree.documents.contents import Contents
from fleettree.documents.specs import API_VERSION, KINDS, AddonSpec, Document, Fleet, Metadata
from fleettree.errors import Location, Problem, Problems, bad_input
from fleettree.formats.json_text import to_yaml
from fleettree.formats.paths import DOCUMENT_SUFFIXES, files_at, shown
from fleettree.formats.yaml_reading import Parsed
from fleettree.importers import helmfile
from fleettree.importers.foreign import import_foreign
from fleettree.loading.environments import Reader, assemble


@dataclass(frozen=True)
class Conversion:
    text: str
    warnings: tuple[Problem, ...]
    holds_secrets: bool


class FileReader(Reader):
    """Reads the files that a command names. Unlike an environment's, they may be helmfiles."""

    def __init__(self, root: Path, paths: Iterable[Path], problems: Problems) -> None:
        super().__init__(root, problems)
        self.helmfiles: list[Parsed] = []
        for path in paths:
            with problems.collect():
                if helmfile.is_template(root / path):
                    raise bad_input(
                        f"this is a template. {helmfile.FLATTEN}", Location(shown(root, root / path))
                    )
                self.read(files_at(root, path, DOCUMENT_SUFFIXES))
        problems.raise_any()

    def sort(self, parsed: Parsed) -> None:
        if helmfile.is_helmfile(parsed.value):
            self.helmfiles.append(parsed)
        else:
            super().sort(parsed)

    @property
    def fleet(self) -> Fleet:
        given = (each for each in self.native if isinstance(each, Fleet))
        return next(given, Fleet(metadata=Metadata(name="converted")))


def convert_files(root: Path, paths: Iterable[Path]) -> Conversion:
    """The result replaces all of the files: native documents among them are carried over."""
    problems = Problems()
    reader = FileReader(root, paths, problems)
    job = import_foreign(root, reader.fleet, reader.native, reader.foreign, problems)
    job.findings.errors.clear()
    helmfile.add_helmfiles(job, reader.helmfiles)
    problems.found += job.findings.errors
    assemble(root, reader.fleet, job.documents, problems)
    problems.raise_any()
    documents = sorted(job.documents, key=lambda each: list(KINDS).index(type(each).__name__))
    if not documents:
        raise bad_input("these files hold no profile, placement, cluster or provider to convert")
    return Conversion(
        "---\n".join(map(_as_yaml, documents)),
        (*job.findings.warnings.values(), *map(Problem, job.caveats)),
        any(map(_holds_secrets, documents)),
    )


def _as_yaml(document: Document) -> str:
    head = {"apiVersion": API_VERSION, "kind": type(document).__name__}
    # What the roots stand for is among the documents now.
    return to_yaml(head | document.model_dump(exclude_defaults=True, exclude={"spec": {"roots", "plugins"}}))


def _holds_secrets(document: Document) -> bool:
    spec = getattr(document, "spec", None)
    if isinstance(document, Fleet) or spec is None:
        return False
    if any(release.credentials for release in spec.releases):
        return True
    return _has_secret_entry(spec) or _has_secret_object(spec)


def _has_secret_entry(spec: Contents) -> bool:
    marked = [entry.secret for entry in spec.manifests]
    for release in spec.releases:
        marked += [text.secret for text in release.values_texts]
    if isinstance(spec, AddonSpec):
        marked += [patch.secret for patch in spec.patches]
    return any(marked)


def _has_secret_object(spec: Contents) -> bool:
    objects = [value for entry in spec.manifests for value in entry.objects or ()]
    if isinstance(spec, AddonSpec):
        objects += [each.object for each in spec.inputs]
    return any(each.get("kind") == "Secret" for each in objects)
