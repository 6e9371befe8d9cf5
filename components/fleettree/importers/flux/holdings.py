"""What Flux would find in a cluster: the objects that the roots build, and those that the user supplies."""

from dataclasses import dataclass

from fleettree.errors import BadInput
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.gitops.building import Made
from fleettree.importers.gitops.repositories import Repositories, Repository
from fleettree.importers.importing import FOR_CLUSTERS, Import

Key = tuple[str, str, str, str]  # cluster, kind, namespace, name


@dataclass(frozen=True)
class Found:
    document: Foreign
    secret: bool


class Holdings:
    """Of one pass over the roots. What this pass has not built yet is taken from the pass before."""

    def __init__(self, earlier: "Holdings | None" = None) -> None:
        self._earlier: dict[Key, Made] = earlier._built if earlier else {}
        self._built: dict[Key, Made] = {}
        self._answers: list[tuple[Key, Made | None]] = []

    def add(self, cluster: str, made: Made, *, provisional: bool = False) -> None:
        """What is provisional gives way to what the pass before ended with."""
        for key in _keys(cluster, made):
            self._built[key] = self._earlier.get(key, made) if provisional else made

    def get(self, key: Key) -> Made | None:
        answer = self._built.get(key) or self._earlier.get(key)
        self._answers.append((key, answer))
        return answer

    @property
    def settled(self) -> bool:
        """Whether another pass would get the same answers."""
        return all(_same(answer, self._built.get(key)) for key, answer in self._answers)


def _keys(cluster: str, made: Made) -> list[Key]:
    ref = made.ref
    namespace = ref.namespace or "default"
    if ref.kind == "ArtifactGenerator":
        return [(cluster, "ExternalArtifact", namespace, name) for name in _artifact_names(made.value)]
    return [(cluster, ref.kind, namespace, ref.name)] if not ref.group or "fluxcd." in ref.group else []


def _artifact_names(generator: Json) -> list[str]:
    spec = generator.get("spec")
    listed = spec.get("artifacts") if isinstance(spec, dict) else None
    artifacts = listed if isinstance(listed, list) else []
    return [str(each.get("name")) for each in artifacts if isinstance(each, dict)]


def _same(one: Made | None, other: Made | None) -> bool:
    return (one and one.value) == (other and other.value)


@dataclass(frozen=True)
class Home:
    """The cluster whose Flux reads a document."""

    job: Import
    repositories: Repositories
    holdings: Holdings
    cluster: str
    own: Repository  # the repository that has the root

    def find(self, kind: str, namespace: str, name: str) -> Found | None:
        if supplied := self.job.supplied(kind, namespace, name, self.cluster):
            return Found(supplied, kind == "Secret")
        made = self.holdings.get((self.cluster, kind, namespace, name))
        if made is None:
            return None
        return Found(Foreign(made.opened(), self.job.findings), kind == "Secret" or made.holds_secret)

    def missing(self, at: Field, kind: str, namespace: str, name: str) -> BadInput:
        return at.error(
            f"the roots of {self.cluster} build no {kind} {namespace}/{name}. Nothing is read from the "
            f"cluster, so add it to this environment's files, with the annotation {FOR_CLUSTERS} if it "
            "differs between clusters"
        )

    def referred_to(self, reference: Field) -> Found | None:
        """A ConfigMap or Secret of substituteFrom or valuesFrom. None if it is optional and absent."""
        kind, name = reference["kind"].choice("ConfigMap", "Secret"), reference["name"].text()
        namespace, optional = reference.document.namespace, reference["optional"].flag()
        if found := self.find(kind, namespace, name):
            return found
        if not optional:
            raise self.missing(reference, kind, namespace, name)
        reference.warn(
            f"the optional {kind} {namespace}/{name} is not in the files, so it counts as absent. "
            "If the cluster has it, add it to this environment's files"
        )
        return None
