"""Random edits through the real Pulumi, Helm and API servers, with kills, dead clusters and lost states.

It draws manifests, waves, hooks, releases that fail, reverts, renames, `atomic`, `protect`, shards, and a
`helm rollback` by hand after a kill.

    python benchmarks/chaos.py --seed 1 2 --steps 500 --kills 75 --granularity both

A step is a few edits, one command, and a look at the clusters and the state. The seeds run side by side,
each on its own clusters, and share the steps. A seed fixes the choices, but not where a kill lands, so two
runs part ways sooner or later.
"""

import argparse
import math
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from properties.chaos_steps import CORRUPT_STATE, FAULTS, Chaos
from properties.world import PLANES

from fleettree import programs
from fleettree.sandbox import Sandbox


def run_seed(options, seed):
    share, start = len(options.seed), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder:
        sandbox = Sandbox(Path(folder, "sandbox"))
        try:
            sandbox.up(PLANES)
            chaos = Chaos(sandbox, Path(folder, "fleet"), seed, options.granularity)
            counts = chaos.counts
            while counts["steps"] * share < options.steps or counts["kills"] * share < options.kills:
                elapsed = time.monotonic() - start
                if counts[CORRUPT_STATE] or elapsed > options.minutes * 60:
                    break
                chaos.say(f"step {counts['steps'] + 1}, at {elapsed:.0f} s")
                chaos.step()
            chaos.finish()
        finally:
            sandbox.down()
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, nargs="+", required=True)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--kills", type=int, default=0, help="go on until there have been this many")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no step after this long")
    parser.add_argument(
        "--granularity",
        choices=("object", "profile", "both"),
        default="object",
        help="the Fleet's; with both, changing it is one of the edits",
    )
    options = parser.parse_args()
    programs.install([*programs.RUNTIME, *programs.SANDBOX], print)
    start = time.monotonic()
    with ProcessPoolExecutor(len(options.seed)) as pool:
        counts = sum(pool.map(partial(run_seed, options), options.seed), Counter())
    print(f"\nseed {' '.join(map(str, options.seed))}, {time.monotonic() - start:.0f} s")
    for name in [*sorted(counts.keys() - FAULTS), *FAULTS]:
        print(f"{counts[name]:6} {name}")
    return int(any(counts[name] for name in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
