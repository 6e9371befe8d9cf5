"""Runs fleettree, helmfile and kubectl on the same work in one run, and prints the ratios. Linux only."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Measurement, measure, quickest_start
from workloads import OBJECTS, write_fleet, write_helmfile, write_plain

from fleettree import programs
from fleettree.sandbox import Client, Sandbox

SERVERS = [f"edge-{number}" for number in range(10)]
PARTS = ("manifests", "releases", "pulumi", "shards", "offline")


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.sandbox = folder, Sandbox(folder / "sandbox")
        self.results: dict[str, Measurement] = {}
        self.ratios: list[tuple[str, float, str]] = []
        (folder / "state").mkdir()
        path = [Path(sys.executable).parent, programs.bin_directory(), os.environ["PATH"]]
        self._variables = programs.child_environment() | {
            "PATH": os.pathsep.join(map(str, path)),
            "KUBECONFIG": str(self.sandbox.kubeconfig),
            "KUBECACHEDIR": str(folder / "discovery"),
            "HELMFILE_UPGRADE_NOTICE_DISABLED": "1",
            "PULUMI_HOME": str(folder / "pulumi"),
            "PULUMI_BACKEND_URL": f"file://{folder / 'state'}",
            "PULUMI_CONFIG_PASSPHRASE": "benchmark",
            "PULUMI_PYTHON_CMD": sys.executable,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_STACK": "work",
        }

    def run(self, name: str, folder: Path, *command: str, leaves: int | None = None) -> float:
        """`leaves` is how many of the work's objects the servers must hold afterwards."""
        running = self.sandbox.names()
        result = measure(
            list(command), folder, self._variables, [self.sandbox.audit_log(each) for each in running]
        )
        if leaves is not None:
            listed = (Client(self.sandbox, each).list("v1", "ConfigMap", "default") for each in running)
            found = sum(each["metadata"]["name"].startswith("work") for maps in listed for each in maps)
            if found != leaves:
                raise SystemExit(f"{name} left {found} objects, not {leaves}")
        if name:
            self.results[name] = result
            print(f"{name}: {result.seconds:.1f} s", file=sys.stderr, flush=True)
        return result.seconds


def helmfile(bench: Bench, concurrencies: list[int]) -> dict[str, float]:
    """Each step's best time, at whichever concurrency."""
    folder, best = bench.folder / "helmfile", dict[str, float]()
    write_helmfile(folder, SERVERS)
    for count in concurrencies:
        for step, verb, leaves in (
            ("sync", "sync", 900),
            ("sync again", "sync", 900),
            ("destroy", "destroy", 0),
        ):
            command = "helmfile", verb, f"--concurrency={count}"
            seconds = bench.run(f"helmfile {step}, concurrency {count}", folder, *command, leaves=leaves)
            best[step] = min(seconds, best.get(step, seconds))
    return best


def kubectl(bench: Bench) -> None:
    folder = bench.folder / "plain"
    write_plain(folder, SERVERS)

    def on_each(arguments: str) -> str:
        return f"printf '%s\\n' {' '.join(SERVERS)} | xargs -P 10 -I NAME kubectl --context NAME {arguments}"

    for name in ("", "kubectl apply --server-side"):  # the first round warms the servers for every tool
        bench.run(name, folder, "sh", "-c", on_each("apply --server-side -f NAME.yaml"), leaves=900)
        bench.run("", folder, "sh", "-c", on_each("delete --wait=false -f NAME.yaml"), leaves=0)


def fleettree(bench: Bench, peer: dict[str, float], work: str) -> None:
    folder, releases = bench.folder / work, work == "releases"
    limit = "1.0" if releases else "0.5"
    steps = (
        ("first up", "up", "", "sync", limit),
        ("up, no change", "up", "", "sync again", "0.1"),
        ("up, one cluster changed", "up", SERVERS[0], "sync again", "0.3"),
        ("destroy", "destroy", SERVERS[0], "destroy", limit),
    )
    for step, verb, changed, against, target in steps:
        write_fleet(folder, SERVERS, releases=releases, changed=changed)
        name = f"fleettree {step}, {work}"
        seconds = bench.run(name, folder, "fleettree", verb, "--yes", leaves=900 if verb == "up" else 0)
        bench.ratios.append((f"{name} ÷ helmfile {against}", seconds / peer[against], f"≤ {target}"))


def plain_pulumi(bench: Bench, peer: dict[str, float]) -> None:
    folder, name = bench.folder / "plain-pulumi", "pulumi up, manifests"
    write_fleet(folder, SERVERS, releases=False)
    bench.run("", folder, "pulumi", "stack", "init", "work")
    seconds = bench.run(name, folder, "pulumi", "up", "--yes", "--skip-preview", "--stack=work", leaves=900)
    bench.ratios.append((f"{name} ÷ helmfile sync", seconds / peer["sync"], "≤ 2"))
    bench.run("", folder, "fleettree", "destroy", "--yes", leaves=0)


def shards(bench: Bench) -> None:
    times = []
    for count, stacks in ((1, 2), (10, 10)):
        folder = bench.folder / f"shards-{count}"
        write_fleet(folder, SERVERS[:count], releases=False, shards=stacks)
        name = f"fleettree first up, {count} clusters in {stacks} shards"
        times.append(bench.run(name, folder, "fleettree", "up", "--yes", leaves=count * OBJECTS))
        bench.run("", folder, "fleettree", "destroy", "--yes", leaves=0)
    bench.ratios.append(("sharded up, 10 clusters ÷ 1", times[1] / times[0], "≤ 12"))


def offline(bench: Bench, concurrency: int) -> None:
    write_helmfile(bench.folder / "helmfile", SERVERS)
    command = "helmfile", "template", f"--concurrency={concurrency}"
    peer = bench.run("helmfile template, 900 objects", bench.folder / "helmfile", *command) / 900
    plans = []
    for count in (100, 1000):
        folder, clusters = bench.folder / f"offline-{count}", [f"edge-{number}" for number in range(count)]
        write_fleet(folder, clusters, releases=False)
        identity = "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"
        for arguments in (("init",), ("add", "."), (*identity, "commit", "--message=base")):
            subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
        write_fleet(folder, clusters, releases=False, revision="3")
        plans.append(
            bench.run(f"fleettree plan, {count * OBJECTS} objects, all changed", folder, "fleettree", "plan")
        )
    rendering = bench.run(f"fleettree render, {count * OBJECTS} objects", folder, "fleettree", "render")
    for name, seconds in (("render", rendering), ("plan", plans[1])):
        bench.ratios.append(
            (f"helmfile template ÷ {name}, for each object", peer * count * OBJECTS / seconds, "≥ 10")
        )
    bench.ratios.append(("plan, 1,000 clusters ÷ 100", plans[1] / plans[0], "≤ 12"))
    helping = quickest_start([str(Path(sys.executable).with_name("fleettree")), "--help"])
    bench.ratios.append(
        ("fleettree --help ÷ empty Python", helping / quickest_start([sys.executable, "-c", ""]), "≤ 10")
    )


def report(bench: Bench) -> None:
    print("| Ratio | Measured | Target | |\n|---|---|---|---|")
    for name, ratio, target in bench.ratios:
        met = ratio <= float(target[2:]) if target[0] == "≤" else ratio >= float(target[2:])
        print(f"| {name} | {ratio:.2f} | {target} | {'met' if met else 'missed'} |")
    print("\n| Command | Seconds | Peak MB | API requests |\n|---|---|---|---|")
    for name, result in bench.results.items():
        print(f"| {name} | {result.seconds:.1f} | {result.megabytes:.0f} | {result.requests} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--concurrency", nargs="+", type=int, default=[2, 4, 16], help="those to try for helmfile"
    )
    arguments = parser.parse_args()
    programs.install([*programs.RUNTIME, *programs.SANDBOX, "helmfile"], print)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        if "offline" in arguments.only:
            offline(bench, os.cpu_count() or 1)
        try:
            online(bench, set(arguments.only), arguments.concurrency)
        finally:
            bench.sandbox.down()
        report(bench)


def online(bench: Bench, parts: set[str], concurrencies: list[int]) -> None:
    if parts - {"offline"}:
        bench.sandbox.up(SERVERS)
    if parts - {"offline", "shards"}:
        kubectl(bench)
        peer = helmfile(bench, concurrencies)
    for work in sorted(parts & {"manifests", "releases"}):
        fleettree(bench, peer, work)
    if "pulumi" in parts:
        plain_pulumi(bench, peer)
    if "shards" in parts:
        shards(bench)


if __name__ == "__main__":
    main()
