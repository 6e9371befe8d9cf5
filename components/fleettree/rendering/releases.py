"""Turns one entry of `releases` into everything that Helm will be given."""

import re

from fleettree.documents.contents import Release, ValuesFile, ValuesText
from fleettree.documents.lock import is_remote, lock_key
from fleettree.errors import Location, Problems, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import merge_values, parse_values
from fleettree.objects.masking import blanked
from fleettree.rendering.files import Files
from fleettree.rendering.go_context import render_go
from fleettree.rendering.hiding import watched
from fleettree.rendering.scope import Scope
from fleettree.rendering.sops import decrypt
from fleettree.sources import sops
from fleettree.sources.chart_folders import file_in_chart, own_folder
from fleettree.sources.charts import locate
from fleettree.templating.jinja import templates as jinja

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_RELEASE_NAME = re.compile(rf"(?=.{{1,53}}$){_LABEL}(\.{_LABEL})*")
_NAMESPACE_NAME = re.compile(rf"(?=.{{1,63}}$){_LABEL}")
_TEMPLATED = ("name", "namespace", "chart", "repository", "version")
_OPTIONS = {"plain_http", "crds", "wait", "wait_for_jobs", "timeout", "atomic", "hooks"}


def release_of(
    entry: Release, origin: Location | None, values_at: Location | None, scope: Scope, files: Files
) -> tuple[Json, Json]:
    """The release, and its values as they may be shown."""
    problems = Problems()
    release: Json = entry.model_dump(include=_OPTIONS, exclude_defaults=True)
    with problems.collect(origin):
        release |= _go_fields(entry, scope) if entry.format == "go" else _jinja_fields(entry, origin, scope)
        check_names(release)
        release |= _pinned(entry, release, files)
    has_chart = not problems.found
    values: Json = {}
    for each in entry.values_files:
        with problems.collect(origin):
            if isinstance(each, str) or not each.in_chart:
                values = merge_values(values, _values_file(each, origin, scope, files))
            elif has_chart:
                values = merge_values(values, _values_in_chart(each, release, origin, scope, files))
    with problems.collect(values_at):
        own = entry.values if entry.format == "go" else scope.render(entry.values, values_at)
        values = merge_values(values, own)
    shown = values
    for text in filter(scope.wants, entry.values_texts):
        with problems.collect(values_at), watched(scope, text.secret) as watch:
            layer = _values_text(text, values_at, scope, files)
            values = merge_values(values, layer)
            shown = merge_values(shown, blanked(layer) if watch.secret else layer)
    problems.raise_any()
    return release | {"values": values}, shown


def _jinja_fields(entry: Release, origin: Location | None, scope: Scope) -> Json:
    fields = {
        name: str(scope.render_public(text, origin, f"a release's {name}"))
        for name in _TEMPLATED
        if (text := getattr(entry, name))
    }
    if entry.credentials:
        return fields | {"credentials": scope.render(entry.credentials.model_dump(), origin)}
    return fields


def _go_fields(entry: Release, scope: Scope) -> Json:
    with watched(scope) as watch:
        fields: Json = {name: render_go(text, scope) for name in _TEMPLATED if (text := getattr(entry, name))}
    if watch.secret:
        raise bad_input("a Secret decides this release's name, chart or version, and those are public")
    if None in fields.values():
        raise bad_input("a release's name, chart and version must be known before its cluster exists")
    if fields.get("repository", "").startswith("oci://"):
        fields["chart"] = f"{fields.pop('repository').rstrip('/')}/{fields.get('chart')}"
    elif "repository" in fields and "{{" in entry.chart:
        fields["chart"] = fields["chart"].rpartition("/")[2]  # it may begin with the repository's name
    return fields | entry.model_dump(include={"credentials"}, exclude_none=True)


def _values_text(entry: ValuesText, origin: Location | None, scope: Scope, files: Files) -> Json:
    if entry.path is not None:
        return _values_file(entry.path, origin, scope, files)
    name, content = str(origin or "valuesTexts"), entry.content or ""
    text = (render_go(content, scope) or "") if entry.format == "go" else content
    sops.refuse_encrypted(text, name)
    return files.once(("values", name, text), lambda: parse_values(text, name))


def check_names(release: Json) -> None:
    if not _RELEASE_NAME.fullmatch(release.get("name", "")):
        raise bad_input(
            f"{release.get('name', '')!r} cannot name a release: Helm allows at most 53 lower-case "
            "letters, digits, '-' and '.'"
        )
    if not _NAMESPACE_NAME.fullmatch(release.get("namespace", "")):
        raise bad_input(
            f"{release.get('namespace', '')!r} cannot name a namespace: "
            "at most 63 lower-case letters, digits and '-'"
        )
    if not release.get("chart"):
        raise bad_input("chart is empty")


def _pinned(entry: Release, release: Json, project: Files) -> Json:
    if is_remote(release):
        if entry.is_elsewhere:
            raise bad_input("with git or url, `chart` is a folder inside it")
        pin = project.sources.pins.locked.charts.get(lock_key(release))
        return {"pin": pin.model_dump()} if pin else {}
    chart, files = release["chart"], project.of(entry)
    if not files.exists(chart if chart.endswith(".tgz") else f"{chart}/Chart.yaml"):
        raise bad_input(
            f"there is no chart at {files.shown(chart)}. "
            "For a chart in a repository, give `repository` (its URL) and `version`"
        )
    if "version" in release:
        raise bad_input(f"{files.shown(chart)} is a local chart, so `version` would have no effect")
    missing = files.missing_dependencies(chart)
    return _whereabouts(entry, chart, files) | ({"dependencies": missing} if missing else {})


def _whereabouts(entry: Release, chart: str, files: Files) -> Json:
    """What the plugin needs to find the same folder. One that `sources` gives is a local chart."""
    sources, digest = files.sources, {"digest": files.chart_digest(chart)}
    if entry.git and files.tree.fetched:
        commit = sources.commit_of(entry.git.url, entry.git.ref)
        return {"git": entry.git.model_dump(), "pin": digest | {"commit": commit}}
    if entry.url and files.tree.fetched:
        return {"url": entry.url, "pin": digest | {"archive": sources.digest_of(entry.url)}}
    return {"chart": files.shown(chart), "pin": digest}


def _values_in_chart(
    entry: ValuesFile, release: Json, origin: Location | None, scope: Scope, files: Files
) -> Json:
    name = str(scope.render(entry.path, origin))
    root = files.sources.project.folder
    chart = locate(root, release)[0] if is_remote(release) else own_folder(root, release)
    data = files.once(("in chart", chart, name), lambda: file_in_chart(chart, name))
    if data is None and not entry.optional:
        raise bad_input(f"the chart {release['chart']} has no file {name}")
    text, shown = (data or b"").decode(errors="replace"), f"{release['chart']}/{name}"
    sops.refuse_encrypted(text, shown)
    return files.once(("values", shown, text), lambda: parse_values(text, shown))


def _values_file(entry: str | ValuesFile, origin: Location | None, scope: Scope, project: Files) -> Json:
    given = ValuesFile(path=entry) if isinstance(entry, str) else entry
    file, files = str(scope.render_public(given.path, origin, "a path")), project.of(given)
    shown = files.shown(file)
    if not files.exists(file):
        if given.optional:
            return {}
        raise bad_input(
            f"there is no values file {shown}. If that is meant, write {{path: …, optional: true}}"
        )
    text = files.text(file)
    if file.endswith(".j2"):
        sops.refuse_encrypted(text, shown)
        text = jinja.render(text, scope.context, Location(shown))
    elif sops.is_encrypted(text):
        text = decrypt(file, files, scope, manifests=False)
    return files.once(("values", file, text), lambda: parse_values(text, shown))
