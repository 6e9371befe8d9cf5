"""Works out which of a chart's dependencies are not in its charts/ folder, and where to get them."""

import hashlib
import json
import os
from pathlib import Path

from fleettree.errors import Location, Problems, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse_values, read_text
from fleettree.sources.chart_folders import chart_digest, chart_metadata, check_links
from fleettree.sources.resolving import Sources
from fleettree.sources.trees import Tree, real

_HELMS_ORDER = ("name", "version", "repository", "condition", "tags", "enabled", "import-values", "alias")


def missing_dependencies(
    sources: Sources, tree: Tree, chart: Path, above: tuple[Path, ...] = ()
) -> list[Json]:
    """Each has the fields by which a release names its chart. A local one's path starts at `chart`."""
    if not chart.is_dir():
        return []
    if real(chart) in above:
        raise bad_input(f"{tree.shown(chart)} depends on itself")
    location, declared = _declared(tree, chart)
    present = _names_in(chart / "charts") if declared else set()
    problems, missing = Problems(), list[Json]()
    for each in declared:
        with problems.collect(location):
            if each["name"] not in present:
                missing.append(_located(sources, tree, chart, each, above))
    problems.raise_any()
    return [each for index, each in enumerate(missing) if each not in missing[:index]]  # aliases repeat one


def _located(sources: Sources, tree: Tree, chart: Path, dependency: Json, above: tuple[Path, ...]) -> Json:
    name, repository = dependency["name"], str(dependency.get("repository") or "")
    if repository.startswith("file://"):
        folder = tree.path(os.path.normpath(chart / repository.removeprefix("file://")))
        return _local(sources, tree, chart, name, folder, above)
    if "://" not in repository:
        raise bad_input(f"the dependency {name} is not in charts/, so its `repository` must be a URL")
    mirror = sources.chart_repository(repository)
    if "://" not in mirror:
        charts = Tree(sources.project.folder / mirror, f"{mirror}/")
        return _local(sources, charts, chart, name, charts.path(name), above)
    version = {"version": str(dependency["version"])} if dependency.get("version") else {}
    return sources.with_pin({"chart": name, "repository": mirror} | version)


def _local(
    sources: Sources, tree: Tree, chart: Path, name: str, folder: Path, above: tuple[Path, ...]
) -> Json:
    if not (folder / "Chart.yaml").is_file():
        raise bad_input(f"the dependency {name} should be at {tree.shown(folder)}, but no chart is there")
    check_links(tree, folder)
    local = {"chart": os.path.relpath(folder, chart), "pin": {"digest": chart_digest(folder)}}
    nested = missing_dependencies(sources, tree, folder, (*above, real(chart)))
    return local | ({"dependencies": nested} if nested else {})


def _declared(tree: Tree, chart: Path) -> tuple[Location, list[Json]]:
    """With the versions of Helm's own lock, if that is up to date."""
    is_old = (chart / "requirements.yaml").is_file()
    file, lock = ("requirements.yaml", "requirements.lock") if is_old else ("Chart.yaml", "Chart.lock")
    location = Location(tree.shown(chart / file))
    declared = _dependencies_in(_read(tree, chart / file), location)
    if not declared or not (chart / lock).is_file():
        return location, declared
    helms_lock = _read(tree, chart / lock)
    locked = _dependencies_in(helms_lock, Location(tree.shown(chart / lock)))
    return location, locked if helms_lock.get("digest") == _helms_digest(declared, locked) else declared


def _read(tree: Tree, file: Path) -> Json:
    return parse_values(read_text(file, tree.shown(file)), tree.shown(file))


def _dependencies_in(holder: Json, location: Location) -> list[Json]:
    listed = holder.get("dependencies") or []
    if not isinstance(listed, list) or not all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in listed
    ):
        raise bad_input("dependencies must be a list, and each needs a name", location)
    return listed


def _helms_digest(declared: list[Json], locked: list[Json]) -> str:
    """Helm hashes both lists as Go writes them in JSON."""

    def fields(entry: Json) -> Json:
        return {
            name: entry.get(name) or "" for name in _HELMS_ORDER if entry.get(name) or name == "repository"
        }

    lists = [[fields(entry) for entry in each] for each in (declared, locked)]
    text = json.dumps(lists, separators=(",", ":"), ensure_ascii=False)
    for character in "<>&":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _names_in(folder: Path) -> set[str]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    charts = [
        each for each in entries if (each.is_dir() or each.suffix == ".tgz") and each.name[0] not in "._"
    ]
    return {str(chart_metadata(each).get("name")) for each in charts}
