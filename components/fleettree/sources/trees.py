"""A folder of content, and the rule that the paths in it stay inside it."""

import os
from dataclasses import dataclass
from pathlib import Path

from fleettree.errors import bad_input


@dataclass(frozen=True)
class Tree:
    """The project, a checkout, an unpacked download, or a folder that stands for one."""

    folder: Path
    prefix: str = ""  # comes before its files' names in messages
    confined: bool = True  # only the project's own documents may name a path outside it
    fetched: bool = False  # it is in the cache

    def path(self, relative: str | Path) -> Path:
        if "\0" in str(relative):
            raise bad_input(f"{str(relative)!r} cannot be a file's name")
        path = self.folder / relative
        if self.confined:
            self.check_holds(path)
        return path

    def holds(self, path: Path) -> bool:
        """Links count as what they lead to."""
        return real(path).is_relative_to(real(self.folder))

    def check_holds(self, path: Path) -> None:
        if not self.holds(path):
            name = self.prefix.rstrip(" :/") or "the project"
            raise bad_input(f"{self.relative(path)} leads out of {name}")

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def shown(self, path: str | Path) -> str:
        return self.prefix + self.relative(self.folder / path)


def real(path: Path) -> Path:
    """Unlike Path.resolve, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))
