"""Times `fleettree status` against `helmfile status`, for 90 releases on 10 API servers. Linux only."""

import argparse

from bench import SERVERS, Bench, bench_on
from workloads import write_fleet, write_helmfile

ROUNDS = 3


def compare_status(bench: Bench, concurrencies: list[int]) -> None:
    """Both read the same releases, which fleettree has installed. Each tool's best time counts."""
    ours, theirs = bench.folder / "fleet", bench.folder / "helmfile"
    write_fleet(ours, SERVERS, releases=True)
    write_helmfile(theirs, SERVERS)
    bench.run("", ours, "fleettree", "up", "--yes", "--stack=work", objects=900)
    peer = min(
        bench.run(
            f"helmfile status, concurrency {count}", theirs, "helmfile", "status", f"--concurrency={count}"
        )
        for count in concurrencies
    )
    for format in ("text", "html"):
        command = "fleettree", "status", "--exit-code", "--stack=work", f"--format={format}"
        seconds = min(
            bench.run(f"fleettree status, {format}, round {each + 1}", ours, *command)
            for each in range(ROUNDS)
        )
        bench.ratios[f"fleettree status, {format} ÷ helmfile status"] = seconds / peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--concurrency", nargs="+", type=int, default=[2, 4, 16], help="those to try for helmfile"
    )
    arguments = parser.parse_args()
    with bench_on(SERVERS) as bench:
        compare_status(bench, arguments.concurrency)


if __name__ == "__main__":
    main()
