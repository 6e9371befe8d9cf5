"""Renders charts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fleettree.formats.json_text import Json, to_json
from fleettree.helm.crds import crds_of
from fleettree.helm.output import objects_in_chart_output, patched, reloading, with_helm_hooks
from fleettree.objects.hooks import HELM_HOOK
from fleettree.objects.kinds import annotations_of
from fleettree.sources.chart_folders import archive_members, chart_files
from fleettree.sources.charts import OFFLINE_KUBERNETES
from fleettree.sources.charts import locate as locate
from fleettree.sources.helm_program import run_helm

# Helm's template functions that use chance, the clock or a map's order.
_CHANCE = re.compile(
    rb"\{\{[^}]*?(?<![.\w])"
    rb"(rand[A-Z]|gen[A-Z]|(uuidv4|now|ago|shuffle|htpasswd|bcrypt|encryptAES|keys|values)\b)"
)


@dataclass(frozen=True)
class Capabilities:
    """What a chart sees of its cluster when there is none to ask."""

    kubernetes: str | None = None
    api_versions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rendered:
    crds: list[Json]  # of the crds/ folders, which Helm keeps out of its record
    objects: list[Json]
    hooks: list[Json]


def _unpacked(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    for name, data in files:
        yield from _unpacked(archive_members(data)) if name.endswith(".tgz") else [(name, data)]


def chart_sources(chart: Path) -> Iterator[tuple[str, bytes]]:
    """Every file of the chart and its subcharts."""
    return _unpacked((str(file), file.read_bytes()) for file in chart_files(chart))


def may_vary(root: Path, release: Json) -> bool:
    """Whether two renderings can differ. Values count, since a chart can treat them as templates."""
    return _calls_chance(*locate(root, release)) or bool(_CHANCE.search(to_json(release["values"]).encode()))


@cache
def _calls_chance(chart: Path, _digest: str) -> bool:
    return any(_CHANCE.search(data) for _, data in chart_sources(chart))


def render(
    root: Path,
    release: Json,
    capabilities: Capabilities | None = None,
) -> Rendered:
    """Renders with no cluster, as `helm template` does, so `lookup` finds nothing."""
    chart, digest = locate(root, release)
    capabilities = capabilities or Capabilities()
    namespace, kubernetes = release["namespace"], capabilities.kubernetes or OFFLINE_KUBERNETES
    flags = [f"--namespace={namespace}", f"--kube-version={kubernetes}", "--values=-", "--skip-tests"]
    flags += [f"--api-versions={each}" for each in capabilities.api_versions]
    flags += [] if release.get("hooks", True) else ["--no-hooks"]
    text = run_helm(["template", *flags, "--", release["name"], str(chart)], stdin=to_json(release["values"]))
    text = patched(text, namespace, release.get("patches", ()))
    if release.get("hooks") == "argocd":
        text = with_helm_hooks(text, namespace)
    found = objects_in_chart_output(reloading(text, release), namespace)
    return Rendered(
        crds=crds_of(chart, digest, release, kubernetes),
        objects=[each for each in found if HELM_HOOK not in annotations_of(each)],
        hooks=[each for each in found if HELM_HOOK in annotations_of(each)],
    )
