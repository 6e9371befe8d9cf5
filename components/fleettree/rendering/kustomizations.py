"""Builds a kustomization that has more to it than a folder: inline files, components or values."""

import os
import tempfile
from pathlib import Path

from fleettree.documents.contents import Kustomize
from fleettree.errors import BadInput, bad_input
from fleettree.formats.json_text import to_json
from fleettree.rendering.files import Files
from fleettree.rendering.go_context import render_go_now
from fleettree.rendering.scope import Scope
from fleettree.templating.go import templates as go_templates


def built(path: str, options: Kustomize | None, scope: Scope, files: Files) -> str:
    if options is None:
        return files.kustomized(path)
    key = ("kustomize", path, to_json([options.files, options.components]))
    text = files.once(key, lambda: _build(path, options, files))
    if options.values is None:
        return text
    values = {name: render_go_now(value, scope) for name, value in options.values.items()}
    return go_templates.render(text, values)


def _build(path: str, options: Kustomize, files: Files) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        tree, wrapper = Path(scratch, "files").resolve(), Path(scratch, "wrapper").resolve()
        for name, content in options.files.items():
            _write(tree, name, content)
        folder = (tree if options.files else files.root.resolve()) / path
        wrapping = {
            "resources": [os.path.relpath(folder, wrapper)],
            "components": [os.path.relpath(folder / each, wrapper) for each in options.components],
        }
        _write(wrapper, "kustomization.yaml", to_json(wrapping))
        try:
            return files.kustomized(str(wrapper))
        except BadInput as error:
            raise bad_input(error.problems[0].message.replace(f"{tree}/", "")) from None


def _write(folder: Path, name: str, content: str) -> None:
    file = (folder / name).resolve()
    if not file.is_relative_to(folder):
        raise bad_input(f"the file name {name!r} leads out of the kustomization")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content, "utf-8")
    except OSError as error:
        raise bad_input(f"{name!r} cannot be a file of the kustomization: {error.strerror}") from None
