"""Makes a Profile of each helmfile's releases for each of its kube contexts."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fleettree.documents.specs import Cluster, Profile
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import Parsed
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.helmfile.charts import Repositories
from fleettree.importers.helmfile.files import FLATTEN, Helmfile, sources_of
from fleettree.importers.helmfile.releases import NO_EFFECT, RUN_HOOKS, releases_by_context
from fleettree.importers.importing import Import

_LABEL = "helmfile"
_RESOLVED_BY_BUILD = ("environments", "bases", "helmfiles", "values", "defaultInherit")
_FOR_HELMFILE = "commonLabels lockFilePath missingFileHandlerConfig apiVersions kubeVersion"


@dataclass
class _File:
    """One converted file: a helmfile, or a build with all the helmfiles that it nests."""

    name: str
    repositories: Repositories = field(
        default_factory=dict
    )  # Helm remembers them from one helmfile to the next
    last_profiles: dict[str, str] = field(default_factory=dict)  # by context


def add_helmfiles(job: Import, documents: list[Parsed]) -> None:
    by_file: dict[str, list[Parsed]] = defaultdict(list)
    for parsed in documents:
        by_file[parsed.location.file].append(parsed)
    folders = [(job.root / name).resolve().parent.name for name in by_file]
    for (name, own), folder in zip(by_file.items(), folders, strict=True):
        _add_file(
            job, own, folder if folders.count(folder) == 1 else _as_name(f"{folder}-{_stem(Path(name))}")
        )


def _add_file(job: Import, documents: list[Parsed], name: str) -> None:
    file, helmfiles = _File(name), []
    for parsed, source in zip(documents, sources_of(job.root, documents), strict=True):
        parsed.value = parsed.value | {
            "apiVersion": "helmfile",
            "kind": "helmfile",
            "metadata": {"name": name},
        }
        helmfiles.append(Helmfile(Foreign(parsed, job.findings), job.root.resolve(), source))
        with job.problems.collect(parsed.location):
            file.repositories |= _repositories(helmfiles[-1])
    is_alone = sum(bool(each.document["releases"]) for each in helmfiles) == 1
    for helmfile in helmfiles:
        with job.reading(helmfile.document):
            _check_top_level(helmfile)
            own_name = name if is_alone or helmfile is helmfiles[-1] else _nested_name(name, helmfile)
            repositories = file.repositories | _repositories(helmfile)
            for context, releases in releases_by_context(helmfile, repositories).items():
                _add_profile(job, file, helmfile.document, own_name, context, releases)


def _repositories(helmfile: Helmfile) -> dict[str, Field]:
    for each in helmfile.document["repositories"]:
        each.data()  # it is read by the releases that use it
    return {each["name"].text(): each for each in helmfile.document["repositories"]}


def _check_top_level(helmfile: Helmfile) -> None:
    document = helmfile.document
    for name in ("filepath", "templates", "renderedvalues", "helmBinary", "kustomizeBinary"):
        document[name].data()
    for name in ("namespace", "kubeContext", "missingFileHandler"):
        document[name].text("")
    document["hooks"].refuse(RUN_HOOKS)
    for name in _FOR_HELMFILE.split():
        document[name].notice(NO_EFFECT)
    for name in _RESOLVED_BY_BUILD:
        document[name].data()
        if not helmfile.is_built:
            document[name].refuse(FLATTEN)
    if not helmfile.is_built and "{{" in to_yaml(document["releases"].value):
        raise document["releases"].error(f"this holds templates. {FLATTEN}")
    if not helmfile.is_built and not document["releases"]:
        raise document.error(f"this is one part of several. {FLATTEN}")


def _nested_name(name: str, helmfile: Helmfile) -> str:
    stem = _stem(Path(helmfile.document["filepath"].text("helmfile")))
    if stem == "helmfile" and helmfile.source:
        stem = helmfile.source.parent.name
    return f"{name}-{stem}"


def _stem(file: Path) -> str:
    return re.sub(r"(\.ya?ml|\.json)?(\.gotmpl)?$", "", file.name)


def _as_name(text: str) -> str:
    return re.sub(r"[^-\w.]+", "-", text, flags=re.ASCII)


def _add_profile(
    job: Import, file: _File, document: Foreign, name: str, context: str, releases: list[Json]
) -> None:
    spec: Json = {"adopt": "keep", "wait": False, "releases": releases}
    if context:
        cluster = _cluster_for(job, document, context)
        name, spec["clusterNames"] = f"{name}-{cluster}", [cluster]
    else:
        job.findings.warn(
            f"releases without a kubeContext go to the clusters with the label {_LABEL}: {file.name}",
            document.parsed.location,
        )
        spec["clusterSelector"] = {"matchLabels": {_LABEL: file.name}}
    taken = {each.name for each in job.documents if isinstance(each, Profile)}
    name = next(
        each for each in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 3))) if each not in taken
    )
    if earlier := file.last_profiles.get(context):  # helmfile does nested helmfiles one after another
        spec["dependsOn"] = [{"name": earlier, "optional": True}]
    file.last_profiles[context] = name
    job.emit(Profile, document, name, spec)


def _cluster_for(job: Import, document: Foreign, context: str) -> str:
    for cluster in job.clusters:
        if cluster.spec.connection and cluster.spec.connection.context == context:
            return cluster.name
    name = _as_name(context.rpartition("/")[2])
    job.emit(Cluster, document, name, {"connection": {"context": context}})
    return name
