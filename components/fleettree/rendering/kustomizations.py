"""Builds the kustomization of one entry of `manifests`, with its inline files, components and values."""

import tempfile
from pathlib import Path

from fleettree.documents.contents import Kustomize
from fleettree.errors import BadInput, Problem, bad_input
from fleettree.formats.json_text import to_json
from fleettree.rendering.files import Files
from fleettree.rendering.go_context import render_go_now
from fleettree.rendering.scope import Scope
from fleettree.rendering.sops import masked_or_revealed
from fleettree.sources.kustomize import Built, build
from fleettree.sources.trees import Tree
from fleettree.templating.go import templates as go_templates


def built(path: str, options: Kustomize | None, scope: Scope, files: Files) -> str:
    options = options or Kustomize()
    key = ("kustomize", path, to_json([options.files, options.components, options.edits]))
    result = files.once(key, lambda: _build(path, options, files))
    text = result.text
    if result.secrets:
        text = masked_or_revealed(
            lambda: result.text, lambda: files.once((key, "open"), result.revealed), scope
        )
    if options.values is None:
        return text
    values = {name: render_go_now(value, scope) for name, value in options.values.items()}
    return go_templates.render(text, values)


def _build(path: str, options: Kustomize, files: Files) -> Built:
    if not options.files:
        return build(files.sources, files.tree, path, options.edits, options.components)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        for name, content in options.files.items():
            _write(folder, name, content)
        try:
            result = build(files.sources, Tree(folder), path, options.edits, options.components)
        except BadInput as error:
            # These files have no place of their own, so the entry that holds them is named.
            raise BadInput(*(Problem(str(each)) for each in error.problems)) from None
    if any(each.file.is_relative_to(folder) for each in result.secrets.values()):
        raise bad_input("`kustomize.files` cannot be SOPS-encrypted. Keep the kustomization in a folder")
    return result


def _write(folder: Path, name: str, content: str) -> None:
    file = (folder / name).resolve()
    if not file.is_relative_to(folder):
        raise bad_input(f"the file name {name!r} leads out of the kustomization")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content, "utf-8")
    except OSError as error:
        raise bad_input(f"{name!r} cannot be a file of the kustomization: {error.strerror}") from None
