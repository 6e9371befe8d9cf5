"""Builds a kustomization with the real kustomize, which needs neither the network nor a key for it."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fleettree import programs
from fleettree.errors import Location, bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import parse
from fleettree.sources.chart_folders import chart_digest
from fleettree.sources.placeholders import Placeholders
from fleettree.sources.resolving import Sources
from fleettree.sources.running import ProgramFailed, output_of
from fleettree.sources.staging import Stage
from fleettree.sources.trees import Tree, real

_outputs: dict[tuple[Path, str], str] = {}


@dataclass(frozen=True)
class Built:
    text: str  # with a placeholder for each SOPS value
    secrets: Placeholders

    def revealed(self) -> str:
        """Names stay as they are: a generator's suffix comes from the ciphertext, and gives nothing away."""
        if not self.secrets:
            return self.text
        objects = [self.secrets.reveal_object(each.value) for each in parse(self.text, "kustomize's output")]
        return "\n---\n".join(map(to_json, objects))


def build(
    sources: Sources, tree: Tree, path: str, edits: Json | None = None, components: Sequence[str] = ()
) -> Built:
    """A folder without a kustomization gives all its YAML files.

    `edits` are laid on the folder's own kustomization, and `components` on what that builds.
    """
    key = ("kustomize", tree, path, to_json([edits, components]))
    return sources.once(key, lambda: _build(sources, tree, path, edits or {}, components))


def _build(sources: Sources, tree: Tree, path: str, edits: Json, components: Sequence[str]) -> Built:
    folder, location = tree.path(path), Location(tree.shown(path))
    if not folder.is_dir():
        raise bad_input(f"there is no folder {location}")
    with tempfile.TemporaryDirectory(prefix="fleettree-kustomize-") as scratch:
        stage = Stage(sources, tree, real(Path(scratch)))
        copy = stage.add_folder(tree, folder, edits)
        if components:
            copy = stage.add_overlay(
                copy, [stage.add_folder(tree, tree.path(folder / each)) for each in components]
            )
        try:
            output = _output(real(Path(scratch)), copy)
        except ProgramFailed as error:
            raise bad_input(
                f"kubectl cannot read this: {stage.in_users_words(_reason(error))}", location
            ) from None
    return Built(output, stage.files.placeholders)


def _output(scratch: Path, folder: Path) -> str:
    """The copy is all that kustomize reads, so what an importer has built is not built again for the plan."""
    key = (folder.relative_to(scratch), chart_digest(scratch))
    if key not in _outputs:
        # Every remote base is in the copy by now, so kustomize has no reason to run Git.
        environment = programs.child_environment() | {"GIT_ALLOW_PROTOCOL": "none"}
        arguments = ["kustomize", str(folder)]
        _outputs[key] = output_of(programs.find("kubectl"), arguments, environment=environment).decode()
    return _outputs[key]


def _reason(error: ProgramFailed) -> str:
    """Leaves out warnings, and the log line that some builds of kubectl put around an error."""
    found = re.search(r'"command failed" err="(.*)"|\berror: (.*)', str(error))
    return (found[1] or found[2]).replace('\\"', '"').replace("\\n", " ") if found else str(error)
