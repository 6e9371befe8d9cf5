"""Expands an ApplicationSet into its Applications."""

from typing import Any

from fleettree.errors import BadInput, Location, Problem
from fleettree.formats.json_text import FieldPath, Json
from fleettree.formats.wording import dotted
from fleettree.formats.yaml_reading import Parsed, merge_values, parse_values
from fleettree.importers.argo.applications import FINALIZER
from fleettree.importers.argo.clusters import Hub
from fleettree.importers.argo.generators import Generators, kind_of
from fleettree.importers.argo.templates import Renderer
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.gitops.repositories import blamed_on
from fleettree.objects.reading import object_faults


class _Generated(Parsed):
    """An Application, whose lines are those of the template."""

    def __init__(self, value: Json, template: Field) -> None:
        super().__init__(value, template.location, _lines={})
        self._template = template

    def where(self, path: FieldPath) -> Location:
        return self._template.document.parsed.where((*self._template.path, *path))


def applications_of(hub: Hub, document: Foreign) -> list[Foreign]:
    spec = document["spec"]
    _check_options(spec)
    renderer, made = Renderer.of(spec), dict[str, Foreign]()
    for generator in spec["generators"]:
        sets = Generators(hub, renderer).run(generator)
        template = merge_values(
            spec["template"].mapping(), _set_only(generator[kind_of(generator)]["template"].mapping())
        )
        for parameters in sets:
            application = _application(spec, template, parameters, renderer)
            if made.setdefault(application.name, application) is not application:
                raise generator.error(f"a second Application is named {application.name}")
    return list(made.values())


def deletes_applications(spec: Field) -> bool:
    return spec["syncPolicy"]["applicationsSync"].choice(
        "sync", "create-only", "create-update", "create-delete"
    ) in ("sync", "create-delete")


def _check_options(spec: Field) -> None:
    policy = spec["syncPolicy"]
    spec["template"].mapping()
    spec["templatePatch"].text("")
    policy["preserveResourcesOnDeletion"].flag()
    spec["applyNestedSelectors"].notice("selectors always apply")
    if policy["applicationsSync"].value in ("create-only", "create-delete"):
        policy["applicationsSync"].warn("later edits of the template are applied")
    for name in ("preservedFields", "ignoreApplicationDifferences"):
        if spec[name].data():
            spec[name].warn("edits of a live Application are not read, so the files may not be what runs")
    if not spec["generators"]:
        raise spec["generators"].error("this field is required")


def _set_only(value: Json) -> Json:
    """A generator's template has blanks for the fields that the API requires, and those do not win."""
    inner = {key: _set_only(item) if isinstance(item, dict) else item for key, item in value.items()}
    return {key: item for key, item in inner.items() if item}


def _application(spec: Field, template: Json, parameters: Json, renderer: Renderer) -> Foreign:
    with blamed_on(spec["template"]):
        value = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"} | renderer.value(
            template, parameters
        )
        _check_shape(value)
    if (
        not value["metadata"].get("finalizers")
        and not spec["syncPolicy"]["preserveResourcesOnDeletion"].flag()
    ):
        value["metadata"]["finalizers"] = [FINALIZER]
    with blamed_on(spec["templatePatch"]):
        if text := spec["templatePatch"].value:
            value = _patched(value, parse_values(renderer.text(text, parameters), "templatePatch"))
            _check_shape(value)
    value["metadata"]["namespace"] = spec.document.metadata.get("namespace")
    return Foreign(_Generated(value, spec["template"]), spec.document.findings)


def _check_shape(value: Json) -> None:
    if faults := [Problem(f"{dotted(path)}: {fault}") for path, fault in object_faults(value)]:
        raise BadInput(*faults)


def _patched(value: Any, patch: Any, field: str = "") -> Any:
    """As a strategic merge patch of an Application, in which only the finalizers are a list that merges."""
    if field == "finalizers" and isinstance(value, list) and isinstance(patch, list):
        return value + patch
    if not (isinstance(value, dict) and isinstance(patch, dict)):
        return patch
    merged = value | {key: _patched(value.get(key), item, key) for key, item in patch.items()}
    return {key: item for key, item in merged.items() if item is not None or key not in patch}
