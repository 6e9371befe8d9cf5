"""A folder's kustomization as data: read or made up, edited, and searched for the files that it names."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

from fleettree.errors import Location, bad_input
from fleettree.formats.json_text import Json
from fleettree.formats.wording import expected
from fleettree.formats.yaml_reading import merge_values, parse, read_text
from fleettree.sources.trees import Tree, real

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# How a file is read: as objects or patches, as NAME=value lines, or whole.
Role = Literal["objects", "variables", "whole"]
Rename = Callable[[str, Role], str]

_FIELDS = """
apiVersion kind resources bases components crds configurations openapi patches patchesJson6902
patchesStrategicMerge replacements configMapGenerator secretGenerator generators transformers validators
helmCharts helmGlobals
"""
_SPELLING = {name.lower(): name for name in _FIELDS.split()}
_MERGED_BY_NAME = ("images", "replicas")


def file_in(folder: Path) -> Path | None:
    found = [folder / name for name in NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise bad_input(f"{folder.name} has both {found[0].name} and {found[1].name}; keep one")
    return found[0] if found else None


def read(file: Path, shown: str) -> Json:
    documents = parse(read_text(file, shown), shown)
    if not documents:
        raise bad_input("this kustomization is empty", Location(shown))
    if not isinstance(documents[0].value, dict):
        raise bad_input(expected("a kustomization", documents[0].value), documents[0].location)
    # kustomize ignores the case of its fields.
    own = {_SPELLING.get(key.lower()) or key: value for key, value in documents[0].value.items()}
    return _with_old_patches_moved(own)


def _with_old_patches_moved(kustomization: Json) -> Json:
    """Before version 5, kustomize took a plain name among `patches` for a strategic merge patch."""
    patches = kustomization.get("patches")
    names = [each for each in patches if isinstance(each, str)] if isinstance(patches, list) else []
    if not names:
        return kustomization
    others = [each for each in kustomization["patches"] if not isinstance(each, str)]
    return edited(kustomization | {"patches": others}, {"patchesStrategicMerge": names})


def listing(tree: Tree, folder: Path) -> Json:
    """The kustomization that Flux makes for a folder that has none."""
    return {"resources": [f"./{each.relative_to(folder)}" for each in _manifests_below(tree, folder)]}


def _manifests_below(tree: Tree, folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name == ".git":
            continue
        if not entry.is_dir():
            yield from [entry] if entry.suffix in (".yaml", ".yml") and entry.name != ".sops.yaml" else []
        elif file_in(entry):
            yield entry
        elif not real(folder).is_relative_to(real(tree.path(entry))):  # else it is a link to a folder above
            yield from _manifests_below(tree, entry)


def edited(kustomization: Json, edits: Json) -> Json:
    """Text replaces, mappings merge, and lists are appended."""
    result = merge_values(kustomization, edits)
    for field, added in edits.items():
        own = kustomization.get(field)
        if isinstance(added, list) and isinstance(own, list):
            result[field] = _by_name(own, added) if field in _MERGED_BY_NAME else own + added
    return result


def _by_name(own: list[Any], added: list[Any]) -> list[Any]:
    merged = list(own)
    for entry in added:
        names = [each.get("name") if isinstance(each, dict) else None for each in merged]
        if not isinstance(entry, dict) or entry.get("name", "") not in names:
            merged.append(entry)
            continue
        index = names.index(entry["name"])
        replaced = ("newTag", "digest") if entry.keys() & {"newTag", "digest"} else ()
        merged[index] = {key: value for key, value in merged[index].items() if key not in replaced} | entry
    return merged


def rename_files(kustomization: Json, rename: Rename) -> None:
    """Covers the fields that name only files. What has the wrong type is left for kustomize to report."""
    for field in ("crds", "configurations"):
        _rename_each(kustomization, field, lambda name: rename(name, "objects"))
    _rename_each(kustomization, "patchesStrategicMerge", lambda name: _unless_inline(name, rename))
    for field in ("patches", "patchesJson6902", "replacements"):
        for entry in mappings_in(kustomization, field):
            _rename_one(entry, "path", rename, "objects")
    if isinstance(kustomization.get("openapi"), dict):
        _rename_one(kustomization["openapi"], "path", rename, "objects")
    for field in ("configMapGenerator", "secretGenerator"):
        for generator in mappings_in(kustomization, field):
            _rename_inputs(generator, rename)


def rename_plugin_files(plugin: Any, rename: Rename) -> None:
    """Does the same for a built-in generator or transformer. kustomize refuses all others."""
    if not isinstance(plugin, dict) or plugin.get("apiVersion") != "builtin":
        return
    for field in ("path", "targetFilePath"):
        _rename_one(plugin, field, rename, "objects")
    _rename_each(plugin, "paths", lambda name: _unless_inline(name, rename))
    for entry in mappings_in(plugin, "replacements"):
        _rename_one(entry, "path", rename, "objects")
    _rename_inputs(plugin, rename)


def is_inline(entry: str) -> bool:
    return "\n" in entry or entry.lstrip().startswith("{")


def mappings_in(holder: Json, field: str) -> list[Json]:
    entries = holder.get(field)
    return [each for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def _rename_inputs(generator: Json, rename: Rename) -> None:
    def keyed(entry: str) -> str:
        key, equals, name = entry.partition("=")
        return f"{key}={rename(name, 'whole')}" if equals else rename(entry, "whole")

    _rename_each(generator, "files", keyed)
    _rename_each(generator, "envs", lambda name: rename(name, "variables"))
    _rename_one(generator, "env", rename, "variables")


def _unless_inline(entry: str, rename: Rename) -> str:
    return entry if is_inline(entry) else rename(entry, "objects")


def _as_spelt(holder: Json, field: str) -> str:
    return next((key for key in holder if key.lower() == field.lower()), field)


def _rename_each(holder: Json, field: str, rename: Callable[[str], str]) -> None:
    field = _as_spelt(holder, field)
    if isinstance(holder.get(field), list):
        holder[field] = [rename(each) if each and isinstance(each, str) else each for each in holder[field]]


def _rename_one(holder: Json, field: str, rename: Rename, role: Role) -> None:
    field = _as_spelt(holder, field)
    if holder.get(field) and isinstance(holder[field], str):
        holder[field] = rename(holder[field], role)
