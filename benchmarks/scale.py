"""Measures large inputs: a bundle of CRDs, 300 clusters with and without shards, and offline commands."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bench import SERVERS, Bench, bench_on
from measuring import quickest_start
from workloads import OBJECTS, write_crd_fleet, write_fleet, write_helmfile, write_wide_fleet

PARTS = ("crds", "clusters", "offline")
CLUSTERS = 300


def crds(bench: Bench) -> None:
    folder, sizes = bench.folder / "crds", []
    up = "pulumi", "up", "--yes", "--skip-preview", "--stack=work"
    for count in (0, 40):
        write_crd_fleet(folder, SERVERS, count)
        if not count:
            bench.run("", folder, "pulumi", "stack", "init", "work")
        bench.run(f"pulumi up, {count} CRDs of 250 kB on each cluster", folder, *up)
        sizes.append(next((bench.folder / "state").glob(".pulumi/stacks/crds*/work.json")).stat().st_size)
    bench.ratios["kB that the CRDs add to the state"] = (sizes[1] - sizes[0]) / 1000


def clusters(bench: Bench, shard_counts: list[int]) -> None:
    for shards in shard_counts:
        folder, name = bench.folder / f"wide-{shards}", f"{CLUSTERS} clusters in {shards} stacks"
        up, objects = ("fleettree", "up", "--yes", "--stack=work"), CLUSTERS * 10
        write_wide_fleet(folder, CLUSTERS, shards)
        bench.run(f"{name}, first up", folder, *up, objects=objects)
        write_wide_fleet(folder, CLUSTERS, shards, changed=True)
        bench.run(f"{name}, one cluster changed", folder, *up, objects=objects)
        write_wide_fleet(folder, CLUSTERS, shards)
        bench.run(f"{name}, one cluster changed, with --cluster", folder, *up, "--cluster=edge-0")
        bench.run(f"{name}, destroy", folder, "fleettree", "destroy", "--yes", "--stack=work", objects=0)


def offline(bench: Bench) -> None:
    write_helmfile(bench.folder / "helmfile", SERVERS)
    command = "helmfile", "template", f"--concurrency={os.cpu_count()}"
    peer = bench.run("helmfile template, 900 objects", bench.folder / "helmfile", *command) / 900
    folder, names = bench.folder / "offline", [f"edge-{number}" for number in range(1000)]
    write_fleet(folder, names, releases=False)
    identity = "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"
    for arguments in (("init",), ("add", "."), (*identity, "commit", "--message=base")):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    write_fleet(folder, names, releases=False, revision="3")
    count = len(names) * OBJECTS
    for verb in ("render", "plan"):
        seconds = bench.run(f"fleettree {verb}, {count} objects", folder, "fleettree", verb, "--stack=work")
        bench.ratios[f"helmfile template ÷ {verb}, for each object"] = peer * count / seconds
    helping = quickest_start([str(Path(sys.executable).with_name("fleettree")), "--help"])
    bench.ratios["fleettree --help ÷ empty Python"] = helping / quickest_start([sys.executable, "-c", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shards", nargs="+", type=int, default=[1, 10])
    options = parser.parse_args()
    if "offline" in options.only:
        with bench_on([]) as bench:
            offline(bench)
    if "clusters" in options.only:
        with bench_on(["management"]) as bench:
            clusters(bench, options.shards)
    if "crds" in options.only:
        with bench_on(SERVERS) as bench:
            crds(bench)


if __name__ == "__main__":
    main()
