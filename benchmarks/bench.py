"""Real API servers, and the commands that are timed on them. Linux only."""

import compileall
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import Measurement, measure

from fleettree import programs
from fleettree.sandbox import Client, Sandbox

SERVERS = [f"edge-{number}" for number in range(10)]


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.sandbox = folder, Sandbox(folder / "sandbox")
        self.results: defaultdict[str, list[Measurement]] = defaultdict(list)
        self.ratios: dict[str, float] = {}
        (folder / "state").mkdir()
        path = [Path(sys.executable).parent, programs.bin_directory(), os.environ["PATH"]]
        self.variables = programs.child_environment() | {
            "PATH": os.pathsep.join(map(str, path)),
            "KUBECONFIG": str(self.sandbox.kubeconfig),
            "KUBECACHEDIR": str(folder / "discovery"),
            "HELMFILE_UPGRADE_NOTICE_DISABLED": "1",
            "PULUMI_HOME": str(folder / "pulumi"),
            "PULUMI_BACKEND_URL": f"file://{folder / 'state'}",
            "PULUMI_CONFIG_PASSPHRASE": "benchmark",
            "PULUMI_PYTHON_CMD": sys.executable,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
        }

    def run(self, name: str, folder: Path, *command: str, objects: int | None = None) -> float:
        """`objects` is how many of the work's ConfigMaps the servers must hold afterwards."""
        logs = [self.sandbox.audit_log(each) for each in self.sandbox.names()]
        result = measure(list(command), folder, self.variables, logs)
        if objects is not None and (found := len(self.config_maps())) != objects:
            raise SystemExit(f"{' '.join(command)} left {found} objects, not {objects}")
        if name:
            self.results[name].append(result)
            print(f"{name}: {result.seconds:.1f} s", file=sys.stderr, flush=True)
        return result.seconds

    def config_maps(self) -> list[dict]:
        listed = (
            Client(self.sandbox, each).list("v1", "ConfigMap", "default") for each in self.sandbox.names()
        )
        return [each for maps in listed for each in maps if each["metadata"]["name"].startswith("work")]

    def median(self, name: str) -> float:
        return statistics.median(each.seconds for each in self.results[name])

    def report(self) -> None:
        print("| ratio | measured |\n|---|---|")
        for name, ratio in self.ratios.items():
            print(f"| {name} | {ratio:.2f} |")
        print("\n| command | runs | median seconds | peak MB | API requests |\n|---|---|---|---|---|")
        for name, runs in self.results.items():
            megabytes, requests = max(each.megabytes for each in runs), runs[-1].requests
            print(f"| {name} | {len(runs)} | {self.median(name):.1f} | {megabytes:.0f} | {requests} |")


@contextmanager
def bench_on(servers: list[str]) -> Iterator[Bench]:
    """Prints the results at the end."""
    programs.install([*programs.RUNTIME, *programs.SANDBOX, "helmfile"], print)
    compileall.compile_dir(Path(programs.__file__).parents[1], quiet=1)  # as pip would
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        try:
            if servers:
                bench.sandbox.up(servers)
            yield bench
        finally:
            bench.sandbox.down()
            bench.report()
