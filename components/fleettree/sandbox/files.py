"""Writes the sandbox's files, most of which hold a credential."""

import tempfile
from pathlib import Path


def write_private(path: Path, content: str | bytes) -> None:
    """Mode 0600 from the start, and a reader never sees half of it."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content.encode() if isinstance(content, str) else content)
    Path(draft.name).replace(path)
