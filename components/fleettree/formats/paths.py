"""Turns a file, folder or glob into files."""

import glob
import os
from pathlib import Path

from fleettree.errors import bad_input

DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")


def shown(root: Path, path: Path) -> str:
    return os.path.relpath(path, root)


def files_at(root: Path, pattern: str | Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In name order. A folder gives the files below it with one of the suffixes, but no hidden ones."""
    files: list[Path] = []
    for match in [root / pattern] if (root / pattern).exists() else _matches(root, str(pattern)):
        if match.is_dir():
            files += [
                each
                for each in _matches(match, "**/*")
                if each.suffix.lower() in suffixes and not each.is_dir()
            ]
        else:
            files.append(match)
    if not files:
        raise bad_input(f"{shown(root, root / pattern)} matches no {', '.join(suffixes)} file")
    return list(dict.fromkeys(files))


def _matches(root: Path, pattern: str) -> list[Path]:
    # Path.glob refuses absolute patterns, and would match editors' hidden files.
    return [root / each for each in sorted(glob.glob(pattern, root_dir=root, recursive=True))]  # noqa: PTH207
