"""Turns a helmfile into documents. One with templates or environments goes through `helmfile build` first."""

import os
import re
from pathlib import Path
from typing import Any

from fleettree.documents.specs import Cluster, Profile
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import Parsed, merge_values, read_text
from fleettree.formats.yaml_scalars import plain_value
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import
from fleettree.importers.releases import chart_at, finished

FLATTEN = "Run `helmfile build --embed-values` in its folder, save the output there, and convert that"

_RESOLVED_BY_BUILD = ("environments", "bases", "helmfiles", "values")
_LABEL = "helmfile"
_NO_EFFECT = "it changes only how helmfile works, and not what is deployed"
_QUIET = """
createNamespace historyMax cleanupOnFail skipDeps skipRefresh disableValidation disableValidationOnInstall
disableOpenAPIValidation skipSchemaValidation missingFileHandler deleteWait deleteTimeout waitRetries
"""
_REFUSED = {
    "secrets": "List the SOPS file in the converted release's valuesFiles",
    "hooks": "Run those commands around `fleettree up`",
    "jsonPatches strategicMergePatches transformers postRenderer postRendererArgs": "Use `patches`",
    "force recreatePods reuseValues verify devel args dependencies forceNamespace": "Take it out",
    "condition inherit valuesTemplate setTemplate installedTemplate": "Write out what it stands for",
}


def is_helmfile(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and "kind" not in value
        and bool(
            {"releases", "repositories", "helmDefaults", "helmfiles", "bases", "environments"} & set(value)
        )
    )


def is_template(file: Path) -> bool:
    named_so = file.name.startswith("helmfile") and file.is_file()
    return file.suffix == ".gotmpl" or (
        named_so and bool(re.search(r"(?m)^\{\{", read_text(file, file.name)))
    )


def add_helmfile(job: Import, parsed: Parsed) -> None:
    folder = Path(parsed.location.file).parent
    name = (job.root / folder).resolve().name
    parsed.value = parsed.value | {"apiVersion": "helmfile", "kind": "helmfile", "metadata": {"name": name}}
    document = Foreign(parsed, job.findings)
    with job.reading(document):
        built = document["filepath"].data() is not None
        for field in ("templates", "renderedvalues", *(_RESOLVED_BY_BUILD if built else ())):
            document[field].data()
        for field in () if built else _RESOLVED_BY_BUILD:
            document[field].refuse(FLATTEN)
        if not built and "{{" in to_yaml(document["releases"].value):
            raise document["releases"].error(f"this holds templates. {FLATTEN}")
        document["hooks"].refuse(_REFUSED["hooks"])
        for field in ("commonLabels", "helmBinary", "kustomizeBinary", "lockFilePath", "missingFileHandler"):
            document[field].notice(_NO_EFFECT)
        if not built and not document["releases"]:
            raise document.error(f"this is one part of several. {FLATTEN}")
        repositories = {each["name"].text(): _repository(each) for each in document["repositories"]}
        by_context: dict[str, list[Json]] = {}
        for given in document["releases"]:
            if given["installed"].flag(True):
                context = _setting(given, "kubeContext").text("")
                by_context.setdefault(context, []).append(_release(given, repositories, folder, context))
            else:
                given.data()
                given["installed"].warn("a release that is not to be installed is left out")
        for context, releases in by_context.items():
            _add_profile(job, document, context, releases)


def _add_profile(job: Import, document: Foreign, context: str, releases: list[Json]) -> None:
    spec: Json = {"adopt": "keep", "wait": False, "releases": releases}
    if not context:
        job.findings.warn(
            f"releases without a kubeContext go to the clusters with the label {_LABEL}: {document.name}",
            document.parsed.location,
        )
        job.emit(
            Profile,
            document,
            document.name,
            spec | {"clusterSelector": {"matchLabels": {_LABEL: document.name}}},
        )
        return
    known = (c.name for c in job.clusters if c.spec.connection and c.spec.connection.context == context)
    if (cluster := next(known, None)) is None:
        cluster = re.sub(r"[^-\w.]+", "-", context.rpartition("/")[2], flags=re.ASCII)
        job.emit(Cluster, document, cluster, {"connection": {"context": context}})
    job.emit(Profile, document, f"{document.name}-{cluster}", spec | {"clusterNames": [cluster]})


def _repository(given: Field) -> str:
    given.refusals(
        "username password certFile keyFile caFile skipTLSVerify", "Log in with Helm, and take it out"
    )
    url = given["url"].text()
    return f"oci://{url.removeprefix('oci://')}" if given["oci"].flag() else url


def _setting(release: Field, name: str) -> Field:
    default = release.document["helmDefaults"][name]
    return default if release[name].value is None else release[name]


def _release(given: Field, repositories: dict[str, str], folder: Path, context: str) -> Json:
    given["labels"].notice(_NO_EFFECT)
    given["chartPath"].data()  # `helmfile build` repeats the chart here
    for holder in (given, given.document["helmDefaults"]):
        holder.notices(_QUIET, _NO_EFFECT)
        for fields, instead in _REFUSED.items():
            holder.refusals(fields, instead)
    timeout = _setting(given, "timeout").number(0)
    atomic = _setting(given, "atomic").flag()
    release = {
        "name": given["name"].text(),
        "namespace": given["namespace"].text(given.document["namespace"].text("default")),
        "needs": [
            each.removeprefix(f"{context}/") if each.count("/") > 1 else each
            for each in given["needs"].texts()
        ],
        "crds": "Skip" if _setting(given, "skipCRDs").flag() else "Create",
        "wait": _setting(given, "wait").flag() or atomic,
        "waitForJobs": _setting(given, "waitForJobs").flag(),
        "timeout": f"{timeout}s" if timeout else None,
        "atomic": atomic,
    }
    return given.placed(finished(release | _chart(given, repositories, folder) | _values(given, folder)))


def _chart(given: Field, repositories: dict[str, str], folder: Path) -> Json:
    chart, version = given["chart"].text(), given["version"].text("")
    prefix, _, rest = chart.partition("/")
    if prefix in repositories:
        return chart_at(repositories[prefix], rest, version)
    if "://" in chart:
        return {"chart": chart, "version": version or None}
    return {"chart": os.path.normpath(folder / chart)}


def _values(given: Field, folder: Path) -> Json:
    """Files stay files. Inline values come after all of them here, so a file must not follow one."""
    files: list[str] = []
    layers: list[Json] = []
    for each in given["values"]:
        if not isinstance(each.value, str):
            layers.append(each.mapping())
        elif each.value.endswith(".gotmpl") or layers:
            raise each.error(f"a template, or a file after inline values, is not supported. {FLATTEN}")
        else:
            files.append(os.path.normpath(folder / each.value))
    if re.search(r"ref\+\w+://", to_yaml(layers)):
        raise given["values"].error(
            'ref+ values are not supported. Use {{ secret("key") }} in the converted release'
        )
    layers += [
        _assigned(each, as_text=name == "setString") for name in ("set", "setString") for each in given[name]
    ]
    values: Json = {}
    for layer in layers:
        values = merge_values(values, layer)
    return {"valuesFiles": files, "values": values}


def _assigned(given: Field, *, as_text: bool) -> Json:
    name = given["name"].text()
    if "[" in name or given["file"] or "," in str(given["value"].value):
        raise given.error("an index, a file or a value with a comma is not supported. Put it in `values`")
    listed = given["values"].data()
    value: Any = (
        [_as_set(each, as_text) for each in listed] if listed else _as_set(given["value"].data(), as_text)
    )
    for key in reversed(re.split(r"(?<!\\)\.", name)):
        value = {key.replace("\\.", "."): value}
    return dict(value)


def _as_set(value: Any, as_text: bool) -> Any:
    """helmfile passes text to --set, which knows only booleans, null and whole numbers."""
    text = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
    return plain_value(text) if not as_text and re.fullmatch(r"true|false|null|0|-?[1-9]\d*", text) else text
