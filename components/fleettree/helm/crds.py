"""The objects in the crds/ folders of a chart and of its enabled sub-charts.

They are needed before the templates can be rendered, and only Helm knows which sub-charts the values
enable. So Helm renders a copy of the chart that has no templates.
"""

import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path

from fleettree.formats.json_text import Json, to_json
from fleettree.helm.output import objects_in_chart_output, patched
from fleettree.sources.chart_folders import archive_members, chart_files
from fleettree.sources.helm_program import run_helm

_IN_ANY_CHART = r"(charts/[^/]+/)*"
_CRD_FILE = re.compile(rf"{_IN_ANY_CHART}crds/.+")
_SUB_CHART = re.compile(rf"{_IN_ANY_CHART}charts/[^/]+\.tgz")
_SETTINGS = re.compile(rf"{_IN_ANY_CHART}(Chart\.yaml|requirements\.yaml|values\.yaml|\.helmignore)")

Files = Iterable[tuple[str, bytes]]  # by their paths inside the chart


def crds_of(chart: Path, digest: str, release: Json, kubernetes: str) -> list[Json]:
    if release.get("crds") == "Skip" or not _has_crds(chart, digest):
        return []
    text = _rendered(chart, digest, to_json(release["values"]), kubernetes)
    namespace = release["namespace"]
    return objects_in_chart_output(patched(text, namespace, release.get("patches", ())), namespace)


@cache
def _has_crds(chart: Path, _digest: str) -> bool:
    return _any_crd(_files(chart))


def _any_crd(files: Files) -> bool:
    return any(
        _any_crd(_unpacked(data)) if _SUB_CHART.fullmatch(name) else _CRD_FILE.fullmatch(name)
        for name, data in files
    )


@lru_cache(maxsize=16)
def _rendered(chart: Path, _digest: str, values: str, kubernetes: str) -> str:
    with tempfile.TemporaryDirectory(prefix="fleettree-") as folder:
        for name, data in _without_templates(_files(chart)):
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        flags = ["--include-crds", "--values=-", f"--kube-version={kubernetes}"]
        return run_helm(["template", *flags, "--", "crds", folder], stdin=values)


def _files(chart: Path) -> Files:
    if chart.is_file():
        return _unpacked(chart.read_bytes())
    return ((file.relative_to(chart).as_posix(), file.read_bytes()) for file in chart_files(chart))


def _unpacked(archive: bytes) -> Files:
    """An archive has its chart in one folder. A path that leads out of that is no file of the chart."""
    return (
        (name.partition("/")[2], data)
        for name, data in archive_members(archive)
        if ".." not in name.split("/")
    )


def _without_templates(files: Files) -> Iterator[tuple[str, bytes]]:
    for name, data in files:
        if _SUB_CHART.fullmatch(name):
            inner = _without_templates(_unpacked(data))
            yield name, _archive_of((f"chart/{path}", content) for path, content in inner)
        elif _CRD_FILE.fullmatch(name) or _SETTINGS.fullmatch(name):
            yield name, data


def _archive_of(files: Files) -> bytes:
    archive = BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        for name, data in files:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, BytesIO(data))
    return archive.getvalue()
