"""Renders a kustomization's `helmCharts`. kustomize itself would fetch them unpinned, and needs Helm 3."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from fleettree.documents.validation import validate
from fleettree.errors import Location, bad_input
from fleettree.formats.fields import Model
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import Parsed, merge_values, parse_values
from fleettree.sources.chart_folders import file_in_chart
from fleettree.sources.charts import chart_in, template
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree

ReadValues = Callable[[str], Json]


class HelmChart(Model):
    name: str
    repo: str = ""
    version: str = ""
    release_name: str = "release-name"
    name_template: str = ""
    namespace: str = ""
    values_file: str = ""
    values_inline: Json = Field(default_factory=dict)
    values_merge: Literal["override", "merge", "replace"] = "override"
    additional_values_files: list[str] = Field(default_factory=list)
    include_crds: bool = Field(False, alias="includeCRDs")
    skip_hooks: bool = False
    skip_tests: bool = False
    api_versions: list[str] = Field(default_factory=list)
    kube_version: str = ""
    debug: bool = False
    devel: bool = False


class HelmGlobals(Model):
    chart_home: str = "charts"
    config_home: str = ""


class Charts(Model):
    helm_charts: list[HelmChart] = Field(default_factory=list)
    helm_globals: HelmGlobals = HelmGlobals()


def take_charts(kustomization: Json, location: Location) -> Charts:
    """Takes the charts out of the kustomization."""
    given = {name: kustomization.pop(name) for name in ("helmCharts", "helmGlobals") if name in kustomization}
    return validate(Charts, Parsed(given, location, _lines={}))


def is_generator(plugin: Any) -> bool:
    wanted = ("builtin", "HelmChartInflationGenerator")
    return isinstance(plugin, dict) and (plugin.get("apiVersion"), plugin.get("kind")) == wanted


def of_generator(plugin: Json, location: Location) -> Charts:
    """A generator has the fields of one chart and of helmGlobals. kustomize ignores any others."""

    def fields_of(model: type[Model]) -> Json:
        known = {field.alias for field in model.model_fields.values()}
        return {name: value for name, value in plugin.items() if name in known}

    return take_charts(
        {"helmCharts": [fields_of(HelmChart)], "helmGlobals": fields_of(HelmGlobals)}, location
    )


def render(
    sources: Sources, tree: Tree, home: Path, entry: HelmChart, namespace: str | None, read: ReadValues
) -> str:
    """`namespace` is the kustomization's, for a chart that names none."""
    chart = _chart(sources, tree, home, entry)
    values = _values(chart, entry, read)
    for file in entry.additional_values_files:
        values = merge_values(values, read(file))
    switches = {
        "--include-crds": entry.include_crds,
        "--no-hooks": entry.skip_hooks,
        "--skip-tests": entry.skip_tests,
    }
    flags = [flag for flag, is_set in switches.items() if is_set]
    flags += [f"--api-versions={each}" for each in entry.api_versions]
    flags += [f"--kube-version={entry.kube_version}"] if entry.kube_version else []
    if entry.name_template:
        raise bad_input(f"the chart {entry.name} has a nameTemplate, which is not supported. Use releaseName")
    return template(chart, entry.release_name, entry.namespace or namespace or "default", values, flags)


def _chart(sources: Sources, tree: Tree, home: Path, entry: HelmChart) -> Path:
    """With a `repo` the lock decides, not what an earlier run of kustomize left in the folder."""
    if entry.repo:
        place = sources.chart_repository(entry.repo)
        if place != entry.repo and "://" not in place:
            return chart_in(sources, Tree(sources.project.folder / place, f"{place}/"), {"chart": entry.name})
        version = entry.version or (">0.0.0-0" if entry.devel else "")
        remote = {"chart": entry.name, "repository": place} | ({"version": version} if version else {})
        return chart_in(sources, tree, remote)
    confined = Tree(tree.folder, tree.prefix)
    folder = confined.path(os.path.normpath(home / entry.name))
    return chart_in(sources, confined, {"chart": str(folder)})


def _values(chart: Path, entry: HelmChart, read: ReadValues) -> Json:
    given = read(entry.values_file) if entry.values_file else {}
    if not entry.values_inline:
        return given
    if entry.values_merge == "replace":
        return entry.values_inline
    if entry.values_merge == "override":
        return merge_values(given, entry.values_inline)
    if not entry.values_file:
        given = parse_values((file_in_chart(chart, "values.yaml") or b"").decode("utf-8-sig"), "values.yaml")
    return merge_values(entry.values_inline, given)
