"""helmfile's `secrets`: SOPS files, which stay files and stay encrypted."""

import os
from collections.abc import Iterator
from pathlib import Path

from fleettree.formats.limits import MIB
from fleettree.formats.paths import shown
from fleettree.importers.fields import Field
from fleettree.importers.helmfile.files import Helmfile


def file_of_embedded(helmfile: Helmfile, entry: Field) -> str:
    """--embed-values sorts the keys, and sops then refuses the copy. So the original is found, by its MAC."""
    entry.mapping()
    mac = entry["sops"]["mac"].text("").encode()
    saved = (helmfile.root / helmfile.document.parsed.location.file).resolve()
    folders = [helmfile.source.parent, helmfile.root] if helmfile.source else [helmfile.root]
    for file in (each for folder in folders if mac for each in _files_below(folder)):
        data = file.read_bytes() if file != saved else b""
        if mac in data and b"\nfilepath: " not in data:  # another build holds it too
            return shown(helmfile.root, file)
    raise entry.error(
        "the SOPS file that was embedded here is not in the project. "
        "Put it there, or run `helmfile build` without --embed-values"
    )


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(each for each in folders if each not in (".git", ".venv", "venv", "node_modules"))
        for file in (Path(parent, name) for name in sorted(names)):
            if os.access(file, os.R_OK) and file.is_file() and file.stat().st_size < MIB:
                yield file


def has_environment_secrets(helmfile: Helmfile) -> bool:
    """A build decrypts those, and its templates may have put them in any value."""
    environments = helmfile.document["environments"]
    return any(environments[name]["secrets"] for name in environments.mapping())
