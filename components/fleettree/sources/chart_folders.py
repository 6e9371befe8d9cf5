"""A chart that is a folder: where it is, its files and its digest."""

import hashlib
import os
import re
import tarfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from fleettree.errors import bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse_values
from fleettree.sources import downloads, git
from fleettree.sources.trees import Tree, real


def chart_files(chart: Path) -> list[Path]:
    """Follows links to folders, as Helm does."""
    if not chart.is_dir():
        return [chart] if chart.exists() else []
    entries = [each for each in sorted(chart.iterdir()) if each.name != ".git"]
    for entry in entries:
        if entry.is_symlink() and _leads_back(entry):
            raise bad_input(f"the chart's {entry.name} is a link to a folder that holds it")
    return [file for entry in entries for file in chart_files(entry)]


def _leads_back(link: Path) -> bool:
    return real(link) in map(real, link.parents)


def chart_digest(chart: Path) -> str:
    """An archive's SHA-256, as registries give it; for a folder, one over its files' names and contents."""
    if chart.is_file():
        return "sha256:" + hashlib.sha256(chart.read_bytes()).hexdigest()
    digest = hashlib.sha256()
    for file in chart_files(chart):
        digest.update(f"{file.relative_to(chart)}\0".encode() + hashlib.sha256(file.read_bytes()).digest())
    return "sha256:" + digest.hexdigest()


def check_links(tree: Tree, chart: Path) -> None:
    """Helm follows links, and a template can print what they lead to."""
    for entry in sorted(chart.iterdir()) if tree.confined and chart.is_dir() else []:
        tree.check_holds(entry)
        if entry.name != ".git" and not (entry.is_symlink() and _leads_back(entry)):
            check_links(tree, entry)


def own_folder(root: Path, release: Json) -> Path:
    """Where a planned release's chart is, if it does not come from a chart repository."""
    if "git" in release:
        commit = git.fetch(release["git"]["url"], release["git"]["ref"], release["pin"]["commit"])
        root = git.folder_of(commit)
    elif "url" in release:
        root = downloads.folder_of(release["url"], downloads.fetch(release["url"], release["pin"]["archive"]))
    return root / str(release["chart"])


def archive_members(archive: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=BytesIO(archive)) as tar:
        for member in tar:
            if file := tar.extractfile(member) if member.isfile() else None:
                yield member.name, file.read()


def file_in_chart(chart: Path, name: str) -> bytes | None:
    """Reads from a folder or an archive."""
    if os.path.normpath(name).startswith(("/", "../")):
        raise bad_input(f"{name} leads out of the chart")
    if chart.is_dir():
        file = chart / name
        return file.read_bytes() if file.is_file() else None
    wanted = re.compile(rf"[^/]+/{re.escape(os.path.normpath(name))}")
    try:
        return next(
            (data for each, data in archive_members(chart.read_bytes()) if wanted.fullmatch(each)), None
        )
    except (tarfile.TarError, EOFError, OSError):
        raise bad_input(f"{chart.name} is not a chart's archive") from None


def chart_metadata(chart: Path) -> Json:
    """Its Chart.yaml, or nothing if it has none."""
    data = file_in_chart(chart, "Chart.yaml") or b""
    return parse_values(data.decode("utf-8-sig", errors="replace"), f"{chart.name}/Chart.yaml")
