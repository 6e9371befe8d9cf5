"""Runs one command, and notes its time, its peak memory and its API requests."""

import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    requests: int


def _tree_megabytes(pid: int) -> float:
    """Resident memory of a process and its descendants; shared pages count once for each."""
    total = 0.0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 2**20
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_tree_megabytes(int(child)) for child in children.read_text().split())
    return total


def _lines(logs: list[Path]) -> int:
    return sum(log.read_bytes().count(b"\n") for log in logs)


def measure(
    command: list[str], folder: Path, variables: dict[str, str], audit_logs: list[Path]
) -> Measurement:
    before, peak, start = _lines(audit_logs), 0.0, time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=errors
        )
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            peak = max(peak, _tree_megabytes(process.pid))
        seconds = time.perf_counter() - start
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{errors.read().decode()[-2000:]}")
    return Measurement(seconds, peak, _lines(audit_logs) - before)


def quickest_start(command: list[str], runs: int = 20) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))
