"""Runs plain Pulumi, fleettree and helmfile on the same work in one run, and prints the ratios."""

import argparse
from itertools import product

from bench import SERVERS, Bench, bench_on
from latency import delayed
from workloads import OBJECTS, write_fleet, write_helmfile

ALL = OBJECTS * len(SERVERS)
STEPS = ("first up", "one add-on changed", "destroy")
COMMANDS = {
    "pulumi": {
        verb: ("pulumi", verb, "--yes", "--skip-preview", "--stack=work") for verb in ("up", "destroy")
    },
    "fleettree": {verb: ("fleettree", verb, "--yes", "--stack=work") for verb in ("up", "destroy")},
}


def run_helmfile(bench: Bench, prefix: str, concurrency: dict[str, int]) -> None:
    folder = bench.folder / "helmfile"
    for step in STEPS:
        write_helmfile(folder, SERVERS, changed=step != "first up")
        verb, objects = ("destroy", 0) if step == "destroy" else ("sync", ALL)
        name = f"{prefix}helmfile {step}, concurrency {concurrency[step]}"
        bench.run(name, folder, "helmfile", verb, f"--concurrency={concurrency[step]}", objects=objects)


def best_concurrency(bench: Bench, prefix: str, candidates: list[int]) -> dict[str, int]:
    for count in candidates:
        run_helmfile(bench, prefix, dict.fromkeys(STEPS, count))
    return {
        step: min(candidates, key=lambda count: bench.median(f"{prefix}helmfile {step}, concurrency {count}"))
        for step in STEPS
    }


def run_ours(bench: Bench, prefix: str, tool: str, work: str) -> None:
    """Each round has a new stack, so a first `up` is the first of all."""
    name = f"{prefix}{tool} {work}"
    folder = bench.folder / f"{tool}-{work}-{len(list(bench.folder.iterdir()))}"
    up, destroy = COMMANDS[tool]["up"], COMMANDS[tool]["destroy"]
    write_fleet(folder, SERVERS, releases=work == "releases")
    bench.run("", folder, "pulumi", "stack", "init", "work")
    bench.run(f"{name}, first up", folder, *up, objects=ALL)
    bench.run(f"{name}, no change", folder, *up, objects=ALL)
    write_fleet(folder, SERVERS, releases=work == "releases", changed=True)
    bench.run(f"{name}, one add-on changed", folder, *up, objects=ALL)
    if sum(each["data"]["revision"] == "2" for each in bench.config_maps()) != 10 * len(SERVERS):
        raise SystemExit(f"{name} did not change the add-on")
    bench.run(f"{name}, destroy", folder, *destroy, objects=0)


def compare(bench: Bench, prefix: str, tools: list[str], options: argparse.Namespace) -> None:
    concurrency = best_concurrency(bench, prefix, options.concurrency)
    for turn in range(options.rounds):
        if turn:
            run_helmfile(bench, prefix, concurrency)
        for tool, work in product(tools, options.work):
            run_ours(bench, prefix, tool, work)
    peer = {step: bench.median(f"{prefix}helmfile {step}, concurrency {concurrency[step]}") for step in STEPS}
    peer["no change"] = peer["one add-on changed"]  # helmfile upgrades every release either way
    for tool, work, step in product(tools, options.work, peer):
        name = f"{prefix}{tool} {work}, {step}"
        bench.ratios[f"{name} ÷ helmfile"] = bench.median(name) / peer[step]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--work", nargs="+", choices=["manifests", "releases"], default=["manifests", "releases"]
    )
    parser.add_argument(
        "--delays", nargs="+", type=int, default=[0, 50], help="milliseconds for each request"
    )
    parser.add_argument(
        "--concurrency", nargs="+", type=int, default=[4, 16], help="those to try for helmfile"
    )
    options = parser.parse_args()
    with bench_on(SERVERS) as bench:
        run_ours(bench, "warm-up: ", "pulumi", "manifests")
        for delay in options.delays:
            with delayed(bench.sandbox.kubeconfig, delay / 1000) as kubeconfig:
                bench.variables["KUBECONFIG"] = str(kubeconfig if delay else bench.sandbox.kubeconfig)
                compare(bench, f"{delay} ms: ", ["pulumi"] if delay else list(COMMANDS), options)


if __name__ == "__main__":
    main()
