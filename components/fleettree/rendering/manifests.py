"""Turns one entry of `manifests` into objects."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from fleettree.documents.contents import Format, Manifest
from fleettree.documents.specs import Profile
from fleettree.errors import Location, Problems, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.paths import DOCUMENT_SUFFIXES
from fleettree.formats.yaml_reading import parse
from fleettree.objects.kinds import Ref, annotations_of, labels_of, with_metadata
from fleettree.objects.reading import objects_in
from fleettree.ownership.marks import ON_IMMUTABLE, ON_REMOVAL, is_mark
from fleettree.rendering.files import Files
from fleettree.rendering.go_context import render_go_now
from fleettree.rendering.kustomizations import built
from fleettree.rendering.scope import Scope
from fleettree.rendering.sops import decrypt
from fleettree.sources import kustomization_file, sops
from fleettree.templating.clusterctl.substitution import substitute
from fleettree.templating.flux_variables import substituted
from fleettree.templating.jinja import templates as jinja

Located = tuple[Json, Location | None]

_CLUSTERCTL_FILE = re.compile(r"((?!gotk-).*-components|cluster-template.*|clusterclass-.*)\.ya?ml")
_SET_BY_SERVER = dict.fromkeys(
    ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
)
_CHOICES = {ON_REMOVAL: ("keep", "delete"), ON_IMMUTABLE: ("recreate",)}
_UNFIT_NAME = re.compile(r"^\.{0,2}$|[/%]|^.{254}", re.DOTALL)


def objects_of(entry: Manifest, origin: Location | None, scope: Scope, files: Files) -> list[Located]:
    problems, files = Problems(), files.of(entry)
    namespace = scope.render_public(entry.namespace, origin, "a namespace") if entry.namespace else None
    variables = _variables(entry, origin, scope)
    objects: list[Located] = []
    for file, format in _sources(entry, origin, scope, files):
        with problems.collect(origin):
            text = _text(entry, file, format, origin, scope, files)
            default = namespace or _default_namespace(format, scope)
            shown = file and files.shown(file)
            found = _parsed(text, shown or str(origin or "content"), default, entry, variables, files)
            objects += found if file else [(manifest, origin) for manifest, _ in found]
    problems.raise_any()
    return [(_adjusted(manifest, entry, namespace), location) for manifest, location in objects]


def _adjusted(manifest: Json, entry: Manifest, namespace: str | None) -> Json:
    if not (entry.force_namespace or entry.annotations or entry.labels):
        return manifest
    moved = {"namespace": namespace} if entry.force_namespace else {}
    labels, annotations = labels_of(manifest) | entry.labels, annotations_of(manifest) | entry.annotations
    return normalised(with_metadata(manifest, labels=labels, annotations=annotations, **moved), None)


def _variables(entry: Manifest, origin: Location | None, scope: Scope) -> dict[str, str] | None:
    if entry.substitute is None:
        return None
    rendered = scope.render(entry.substitute, origin)
    return {name: value if isinstance(value, str) else to_json(value) for name, value in rendered.items()}


def _sources(
    entry: Manifest, origin: Location | None, scope: Scope, files: Files
) -> Iterator[tuple[str | None, Format]]:
    if entry.path is None and not entry.is_elsewhere:
        yield None, entry.format or "literal"
        return
    path = _path(entry, origin, scope, files)
    is_kustomization = any(files.exists(f"{path}/{name}") for name in kustomization_file.NAMES)
    if entry.format == "kustomize" or (entry.format is None and is_kustomization):
        yield path, "kustomize"
        return
    for file in files.matching(path, (*DOCUMENT_SUFFIXES, ".j2"), allow_none=entry.allow_empty):
        yield file, entry.format or _format_by_name(PurePath(file).name, scope)


def _path(entry: Manifest, origin: Location | None, scope: Scope, files: Files) -> str:
    only_file = files.sources.only_file(entry.url) if entry.url else None
    if entry.path is None:
        return only_file or "."
    if only_file:
        raise bad_input(f"{entry.url} is not a tar or zip archive, so there is no `path` inside it")
    return str(scope.render_public(entry.path, origin, "a path"))


def _format_by_name(name: str, scope: Scope) -> Format:
    if name.endswith(".j2"):
        return "jinja"
    # A profile's files are other people's manifests, where ${NAME} is usually shell.
    is_clusterctl = _CLUSTERCTL_FILE.fullmatch(name) and not isinstance(scope.document, Profile)
    return "clusterctl" if is_clusterctl else "literal"


def _text(
    entry: Manifest, file: str | None, format: Format, origin: Location | None, scope: Scope, files: Files
) -> str:
    if format == "kustomize":
        if file is None:
            raise bad_input("format: kustomize needs the path of a folder")
        text = built(file, entry.kustomize, scope, files)
    elif file is not None:
        text = files.text(file)
        if format == "literal" and sops.is_encrypted(text):
            return decrypt(file, files, scope, manifests=True)
    elif entry.objects is not None:
        objects = entry.objects
        if format == "jinja":  # rendered value by value, so the text is no template any more
            objects, format = scope.render(objects, origin), "literal"
        text = "\n---\n".join(map(to_json, objects))
    else:
        text = entry.content or ""
    return _fill_template(text, file, format, origin, scope, files)


def _fill_template(
    text: str, file: str | None, format: Format, origin: Location | None, scope: Scope, files: Files
) -> str:
    start = Location(files.shown(file)) if file else origin or Location("content")
    sops.refuse_encrypted(text, start.file)
    if format == "go":
        return render_go_now(text, scope)
    if format == "jinja":
        return jinja.render(text, scope.context, start)
    if format == "clusterctl":
        return substitute(text, _clusterctl_variables(scope, origin), start.file)
    return text


def _clusterctl_variables(scope: Scope, origin: Location | None) -> Json:
    """As clusterctl's flags would set them. Values are templates, so that they can call secret()."""
    cluster = scope.cluster
    given = {"CLUSTER_NAME": cluster.name, "NAMESPACE": cluster.metadata.namespace} if cluster else {}
    return given | dict(scope.render(scope.vars, origin))


def _default_namespace(format: Format, scope: Scope) -> str | None:
    """clusterctl puts a cluster's objects in the cluster's namespace."""
    if format == "clusterctl" and scope.cluster:
        return scope.cluster.metadata.namespace
    return None


def _parsed(
    text: str,
    file: str,
    namespace: str | None,
    entry: Manifest,
    variables: dict[str, str] | None,
    files: Files,
) -> list[Located]:
    def read() -> list[Located]:
        problems, found = Problems(), list[Located]()
        held = objects_in(parse(text, file))
        if not held and not entry.allow_empty:
            name = "this" if entry.path is None and not entry.is_elsewhere else file
            raise bad_input(f"{name} holds no object. If that is meant, set allowEmpty: true")
        for manifest, location in held:
            if any(each.matches(manifest) for each in entry.exclude):
                continue
            with problems.collect(location):
                filled = manifest if variables is None else substituted(manifest, variables)
                found.append((normalised(filled, namespace), location))
        problems.raise_any()
        return found

    options = (namespace, entry.allow_empty, tuple(entry.exclude), to_json(variables))
    return files.once(("objects", file, text, options), read)


def normalised(manifest: Json, default_namespace: str | None) -> Json:
    """In its namespace, and without what a server or fleettree wrote on it if it was exported."""
    ref, annotations = Ref.of(manifest), annotations_of(manifest)
    _check_metadata(ref, annotations)
    namespace = ref.namespace or default_namespace or ("default" if ref.built_in else None)
    cleaned = with_metadata(
        manifest,
        namespace=None if ref.cluster_scoped else namespace,
        **_SET_BY_SERVER,
        labels=_without_marks(labels_of(manifest)),
        annotations=_without_marks(annotations),
    )
    if ref.built_in:
        cleaned.pop("status", None)
    return cleaned


def _check_metadata(ref: Ref, annotations: dict[str, str]) -> None:
    if _UNFIT_NAME.search(ref.name) or (ref.namespace and _UNFIT_NAME.search(ref.namespace)):
        raise bad_input(f"{ref}: a name has 1 to 253 characters, and neither '/' nor '%'")
    for annotation, choices in _CHOICES.items():
        if annotation in annotations and annotations[annotation] not in choices:
            raise bad_input(f"{ref}: {annotation} must be {' or '.join(choices)}")


def _without_marks(entries: dict[str, str]) -> dict[str, str] | None:
    return {key: value for key, value in entries.items() if not is_mark(key)} or None
