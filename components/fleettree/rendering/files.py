"""The project's files, each read, parsed, built or decrypted once for the whole fleet."""

import hashlib
import subprocess
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

from fleettree import programs
from fleettree.errors import FleetError, Location, bad_input
from fleettree.formats.paths import files_at, shown
from fleettree.formats.yaml_reading import read_text

T = TypeVar("T")

_PROGRAM_SECONDS = 120


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            try:
                self._results[key] = compute()
            except FleetError as error:
                self._results[key] = error
        if isinstance(self._results[key], FleetError):
            raise self._results[key].with_traceback(None)
        return cast(T, self._results[key])

    def matching(self, pattern: str, suffixes: tuple[str, ...]) -> list[str]:
        return self.once(
            ("match", pattern),
            lambda: [shown(self.root, each) for each in files_at(self.root, pattern, suffixes)],
        )

    def text(self, file: str) -> str:
        return self.once(("text", file), lambda: read_text(self.root / file, file))

    def exists(self, file: str) -> bool:
        return self.once(("exists", file), (self.root / file).exists)

    def decrypted(self, file: str) -> str:
        return self.once(
            ("sops", file), lambda: self._output("sops", ["--decrypt", str(self.root / file)], file)
        )

    def kustomized(self, folder: str) -> str:
        arguments = ["kustomize", str(self.root / folder)]
        return self.once(("kustomize", folder), lambda: self._output("kubectl", arguments, folder))

    def chart_digest(self, chart: str) -> str:
        return self.once(("chart", chart), lambda: chart_digest(self.root / chart))

    def _output(self, program: str, arguments: list[str], about: str) -> str:
        try:
            done = subprocess.run(
                [programs.find(program), *arguments],
                capture_output=True,
                encoding="utf-8",
                stdin=subprocess.DEVNULL,
                env=programs.child_environment(),
                timeout=_PROGRAM_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise bad_input(f"{program} gave no answer in {_PROGRAM_SECONDS} s", Location(about)) from None
        if done.returncode:
            raise bad_input(f"{program} cannot read this: {' '.join(done.stderr.split())}", Location(about))
        return done.stdout


def chart_files(chart: Path) -> list[Path]:
    """Follows links to folders, as Helm does."""
    if not chart.is_dir():
        return [chart] if chart.exists() else []
    return [file for entry in sorted(chart.iterdir()) if entry.name != ".git" for file in chart_files(entry)]


def chart_digest(chart: Path) -> str:
    """An archive's SHA-256, as registries give it; for a folder, one over its files' names and contents."""
    if chart.is_file():
        return "sha256:" + hashlib.sha256(chart.read_bytes()).hexdigest()
    digest = hashlib.sha256()
    for file in chart_files(chart):
        digest.update(f"{file.relative_to(chart)}\0".encode() + hashlib.sha256(file.read_bytes()).digest())
    return "sha256:" + digest.hexdigest()
