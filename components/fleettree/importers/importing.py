"""What the importers share: the foreign documents to look things up in, and the native ones made so far."""

import base64
import binascii
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from fleettree.documents.specs import Cluster, Document, Fleet, Profile
from fleettree.documents.validation import validate
from fleettree.errors import Location, Problems
from fleettree.formats.json_text import FieldPath, Json
from fleettree.formats.yaml_reading import Parsed
from fleettree.importers.fields import Field, Findings, Foreign, Placed
from fleettree.objects.selectors import LabelSelector

D = TypeVar("D", bound=Document)

ADOPT = "fleettree.dev/adopt"
FOR_CLUSTERS = "fleettree.dev/for-clusters"


class Import:
    def __init__(self, root: Path, fleet: Fleet, native: Iterable[Document], problems: Problems) -> None:
        self.root, self.fleet, self.problems = root, fleet, problems
        self.findings = Findings()
        self.documents: list[Document] = list(native)
        self.foreign: list[Foreign] = []
        self.caveats: list[str] = []  # what a conversion cannot carry over to clusters that join later
        self.empty_files: list[Location] = []
        self._named: dict[tuple[str, str, str], list[Foreign]] = {}

    def add(self, parsed: Parsed) -> None:
        document = Foreign(parsed, self.findings)
        namesakes = self._named.setdefault((document.kind, document.namespace, document.name), [])
        rivals = (each for each in namesakes if each.group == document.group and _overlap(each, document))
        if first := next(rivals, None):
            raise document.error(f"this is declared a second time; the first is at {first.parsed.location}")
        namesakes.append(document)
        self.foreign.append(document)

    def of(self, group: str, *kinds: str) -> list[Foreign]:
        return [each for each in self.foreign if each.group == group and each.kind in kinds]

    def find(self, kind: str, namespace: str, name: str, group: str | None = None) -> Foreign | None:
        for each in self._named.get((kind, namespace, name), ()):
            if group in (None, each.group):
                each.used = True
                return each
        return None

    def supplied(self, kind: str, namespace: str, name: str, cluster: str) -> Foreign | None:
        """A document that stands for an object of this cluster: one that names it, else one for all."""
        namesakes = self._named.get((kind, namespace, name), [])
        fitting = [each for each in namesakes if cluster in _clusters_of(each)]
        fitting += [each for each in namesakes if not _clusters_of(each)]
        for each in fitting:
            each.used = True
        return fitting[0] if fitting else None

    def need(self, kind: str, namespace: str, name: str, at: Field, group: str | None = None) -> Foreign:
        if found := self.find(kind, namespace, name, group):
            return found
        raise at.error(
            f"there is no {kind} {namespace}/{name} among the documents. Nothing is read from the "
            "management cluster, so add it to this environment's files"
        )

    def source(self, namespace: str, name: str) -> str | None:
        sources = self.fleet.spec.sources
        return sources.get(f"{namespace}/{name}") or sources.get(name)

    @contextmanager
    def reading(self, document: Foreign) -> Iterator[None]:
        """Collects the document's errors. At its end, fields that nobody read are errors too."""
        document.used = True
        with self.problems.collect(document.parsed.location):
            yield
            document.refuse_unknown_fields()

    @property
    def clusters(self) -> list[Cluster]:
        return sorted((each for each in self.documents if isinstance(each, Cluster)), key=lambda c: c.name)

    def served(self, targets: Json) -> list[Cluster]:
        """The clusters that a profile with these fields is rendered for."""
        probe = Profile.model_validate({"metadata": {"name": "probe"}, "spec": targets})
        return [cluster for cluster in self.clusters if probe.picks(cluster) and not cluster.spec.paused]

    def emit(self, kind: type[Document], source: Foreign, name: str, spec: Json) -> None:
        self.documents.append(
            native(kind, {"metadata": {"name": name}, "spec": spec}, source.parsed.location)
        )


def _clusters_of(document: Foreign) -> set[str]:
    return set(document.annotations.get(FOR_CLUSTERS, "").replace(",", " ").split())


def _overlap(one: Foreign, other: Foreign) -> bool:
    return _clusters_of(one) == _clusters_of(other) or bool(_clusters_of(one) & _clusters_of(other))


def native(kind: type[D], value: Json, origin: Location) -> D:
    lines: dict[FieldPath, int] = {}

    def plain(part: Any, path: FieldPath) -> Any:
        if isinstance(part, Placed) and part.line:
            lines[path] = part.line
        if isinstance(part, dict):
            return {key: plain(item, (*path, key)) for key, item in part.items()}
        if isinstance(part, list):
            return [plain(item, (*path, index)) for index, item in enumerate(part)]
        return part

    return validate(kind, Parsed(plain(value, ()), origin, _lines=lines))


def adoption(document: Foreign, default: str = "keep") -> str:
    """The other tools take over what is in their way. So does this, but it deletes only what it created."""
    return document["metadata"]["annotations"][ADOPT].choice(
        default, *(each for each in ("keep", "own", "never") if each != default)
    )


def label_selector(given: Field) -> Json:
    if not isinstance(given.value, str):
        return given.model(LabelSelector).model_dump(exclude_defaults=True)
    try:
        return LabelSelector.parse(given.value).model_dump(exclude_defaults=True)
    except ValueError as error:
        raise given.error(str(error)) from None


def data_of(holder: Foreign) -> dict[str, str]:
    """A ConfigMap's or Secret's entries as text, in the order of their keys."""
    entries = holder["data"].text_mapping()
    if holder.kind == "Secret":
        for key in entries:
            try:
                entries[key] = decoded(holder["data"][key]).decode()
            except UnicodeDecodeError:
                raise holder["data"][key].error("is not UTF-8 text") from None
        entries |= holder["stringData"].text_mapping()
    return dict(sorted(entries.items()))


def decoded(entry: Field) -> bytes:
    try:
        return base64.b64decode("".join(entry.text("").split()), validate=True)
    except (binascii.Error, ValueError):
        raise entry.error("is not base64") from None


def as_stored(document: Foreign) -> Json:
    """The object as an API server would give it back."""
    value = document.value | {"metadata": {"namespace": document.namespace} | document.metadata}
    if document.kind != "Secret" or "stringData" not in value:
        return value
    clear = document["stringData"].text_mapping()
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in clear.items()}
    del value["stringData"]
    return value | {"data": document["data"].mapping() | encoded}
