"""Renders charts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fleettree.formats.json_text import Json, to_json
from fleettree.helm.output import objects_in_chart_output
from fleettree.objects.kinds import annotations_of
from fleettree.sources.chart_folders import archive_members, chart_files
from fleettree.sources.charts import OFFLINE_KUBERNETES
from fleettree.sources.charts import locate as locate
from fleettree.sources.helm_program import run_helm

HOOK = "helm.sh/hook"
_FIRST_TEMPLATE = re.compile(r"^# Source: [^/\n]+(/charts/[^/\n]+)*/templates/", re.MULTILINE)
# Helm's template functions that use chance, the clock or a map's order.
_CHANCE = re.compile(
    rb"\{\{[^}]*?(?<![.\w])"
    rb"(rand[A-Z]|gen[A-Z]|(uuidv4|now|ago|shuffle|htpasswd|bcrypt|encryptAES|keys|values)\b)"
)


@dataclass(frozen=True)
class Rendered:
    crds: list[Json]  # of the crds/ folders, which Helm keeps out of its record
    objects: list[Json]
    hooks: list[Json]


def _unpacked(files: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    for name, data in files:
        yield from _unpacked(archive_members(data)) if name.endswith(".tgz") else [(name, data)]


def _sources(chart: Path) -> Iterator[tuple[str, bytes]]:
    """Every file of the chart and its subcharts."""
    return _unpacked((str(file), file.read_bytes()) for file in chart_files(chart))


@cache
def has_crds_or_hooks(chart: Path) -> bool:
    """Only such a chart has to be rendered before it is installed."""
    return any("/crds/" in name or HOOK.encode() in data for name, data in _sources(chart))


def may_vary(root: Path, release: Json) -> bool:
    """Whether two renderings can differ. Values count, since a chart can treat them as templates."""
    return _calls_chance(*locate(root, release)) or bool(_CHANCE.search(to_json(release["values"]).encode()))


@cache
def _calls_chance(chart: Path, _digest: str) -> bool:
    return any(_CHANCE.search(data) for _, data in _sources(chart))


def edits_for(release: Json, held: Json | None = None) -> Json | None:
    if not (release.get("patches") or held):
        return None
    return {"namespace": release["namespace"], "patches": release.get("patches", []), "held": held or {}}


@cache
def looks_up(chart: Path) -> bool:
    return any(b"lookup" in data for _, data in _sources(chart))


def render(
    root: Path,
    release: Json,
    kubernetes: str = OFFLINE_KUBERNETES,
    api_versions: Sequence[str] = (),
    *,
    upgrade: bool = False,
    kubeconfig: Json | None = None,
) -> Rendered:
    """As `helm template` does. Without a kubeconfig, `lookup` finds nothing."""
    flags = [
        f"--namespace={release['namespace']}",
        f"--kube-version={kubernetes}",
        "--values=-",
        "--skip-tests",
    ]
    flags += [f"--api-versions={each}" for each in api_versions]
    flags += ["--is-upgrade"] if upgrade else []
    flags += [] if release.get("crds") == "Skip" else ["--include-crds"]
    flags += [] if release.get("hooks", True) else ["--no-hooks"]
    flags += ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"] if kubeconfig else []
    arguments = ["template", *flags, "--", release["name"], str(locate(root, release)[0])]
    text = run_helm(
        arguments, kubeconfig=kubeconfig, stdin=to_json(release["values"]), edits=edits_for(release)
    )
    split = found.start() if (found := _FIRST_TEMPLATE.search(text)) else len(text)
    crds, rest = (
        objects_in_chart_output(part, release["namespace"]) for part in (text[:split], text[split:])
    )
    return Rendered(
        crds=crds,
        objects=[each for each in rest if HOOK not in annotations_of(each)],
        hooks=[each for each in rest if HOOK in annotations_of(each)],
    )
