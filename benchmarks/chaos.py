"""Random edits through the real Pulumi, Helm and API servers, with kills, dead clusters and lost states.

It also draws hooks, failing releases, reverts, release renames, `atomic`, `protect`, shards, and a
`helm rollback` by hand after a kill.

    python benchmarks/chaos.py --seed 1 --steps 200

A step is a few edits, one command, and a look at the clusters and the state. The seed fixes the choices,
but not where a kill lands, so two runs part ways sooner or later.
"""

import argparse
import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from properties import edits
from properties.killing import VICTIMS, Aim, kill_when_due, outwait
from properties.oracle import NOT_DELIVERED, ORPHAN, WRONG_DELETE, Fault, Oracle
from properties.world import BULK, CHART_TEMPLATE, PLANES, World

from fleettree import programs
from fleettree.sandbox import Sandbox
from support.planes import Plane
from support.projects import FleetProject

CORRUPT_STATE, STUCK = "corrupt state", "unexplained failure"
FAULTS = (WRONG_DELETE, ORPHAN, CORRUPT_STATE, NOT_DELIVERED, STUCK)

PULUMI_UP = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive")
UP, DESTROY = ("fleettree", "up", "--yes"), ("fleettree", "destroy", "--yes")
RECOVERING = (*[UP] * 7, (*UP, "--refresh"), DESTROY)
COMMANDS = (*RECOVERING, *[PULUMI_UP] * 4, *[(*PULUMI_UP, "--continue-on-error")] * 5)
_RUN_SECONDS = 300


class Chaos:
    def __init__(self, sandbox, folder, seed):
        self.sandbox, self.random = sandbox, random.Random(seed)
        self.fleet = FleetProject(folder, sandbox.kubeconfig)
        self.fleet.chart("maps", CHART_TEMPLATE)
        self.world, self.oracle = World(self.fleet.name), Oracle(sandbox, self.fleet.name)
        for edit in (edits.add_item, edits.add_item, edits.add_release) * 2:
            edit(self.world, self.random.choice)
        self.world.save()
        self.counts = Counter()
        self.settled = False  # the last command was an `up` that succeeded
        self.recovering = False  # after a kill or a lost state, which only `fleettree` can mend
        self.state_lost = False
        self.was_sharded = False  # since the last complete run with one shard

    def step(self):
        if self.settled and len(self.world.clusters) > 1 and self._chance(0.05):
            self._try_a_protected_cluster()
        if self.settled and self._chance(0.04):
            self.fleet.lose_state()
            self.state_lost = self.recovering = True
            self._note("lost states", "the state is lost")
        command = self._next_command()
        desired = {} if command == DESTROY else self.world.desired()
        changes = len(desired.keys() ^ self.oracle.live.keys())
        bulky = changes >= BULK
        if self._chance(0.7 if bulky else 0.4 if changes else 0.1):
            self._attempt(command, desired, aim=self._aim(changes))
        else:
            self._attempt(command, desired, dead=self.random.choice(PLANES) if self._chance(0.06) else None)
        self.counts["steps"] += 1

    def finish(self):
        """Whatever is left after `destroy` is a stranger's or was to be kept."""
        self._attempt(DESTROY, {})

    def _try_a_protected_cluster(self):
        """Protects a cluster, removes its document, and puts that back without the protection."""
        world = self.world
        plane = self.random.choice(list(world.clusters))
        cluster, desired = world.clusters[plane], world.desired()
        self._note("protected clusters", f"protect {cluster.name}, and then remove its document")
        cluster.protect = True
        self._write()
        self._attempt(self._pick((*COMMANDS[-9:], UP)), desired)
        del world.clusters[plane]
        self._write()
        command = self._pick((*COMMANDS[-9:], UP))
        code, output, _ = self._run(command, None)
        faults = [] if code else [Fault(WRONG_DELETE, "the protected cluster's removal was not refused")]
        self._report(faults + self.oracle.after_any_run(desired), output)
        world.clusters[plane], cluster.protect = cluster, False
        self._write()
        self._attempt(UP, desired)
        self.counts["steps"] += 3

    def _pick(self, commands):
        """Only `fleettree` runs all the shards, and a shard that is given up still has to be emptied."""
        return self.random.choice([c for c in commands if c[0] == "fleettree" or not self.was_sharded])

    def _write(self):
        self.fleet.write(*self.world.documents(), maxDeletions=1000, shards=self.world.shards)

    def _next_command(self):
        world, pick = self.world, self.random.choice
        if self.settled and not self.recovering and len(world.clusters) > 1 and self._chance(0.08):
            # Its document is still in the files for this run.
            return ("fleettree", "retire", world.clusters.pop(pick(list(world.clusters))).name, "--yes")
        if world.failing() or (self.recovering and self._chance(0.15)):
            self._note(done := edits.mend_or_revert(world, pick), done)
            world.items = [item for item in world.items if item.shape != "bulk"]
            self._write()
            return self._pick(RECOVERING if self.recovering else COMMANDS)
        world.save()
        if not self.recovering and self._chance(0.25 if world.shards > 1 else 0.05):
            world.shards, self.was_sharded = 3 - world.shards, True
            self._note("changes of shards", f"shards: {world.shards}")
        giving_up = [*(self.oracle.blocked(world.desired())), *(i for i in world.items if i.shape == "bulk")]
        world.items = [item for item in world.items if item not in giving_up]
        for item in giving_up:
            self._note("edits", f"remove {item.name}")
        choices = [
            *edits.EDITS,
            *edits.RELEASE_EDITS,
            self.oracle.stranger_creates,
            self.oracle.stranger_replaces,
        ]
        if self.state_lost:
            choices.remove(edits.remove_cluster)  # nothing would say where that cluster is
        for _ in range(self.random.randint(0, 2) if self.recovering else self.random.randint(2, 5)):
            if done := pick(choices)(world, pick):
                self._note("edits", done)
                self.counts["release renames"] += done.startswith("rename release")
        if bulk := not giving_up and self._chance(0.04):
            self._note("edits", f"add {world.add('bulk', 'cluster', pick(list(world.profiles))).name}")
        self._write()
        if bulk or any(item.shape == "bulk" for item in giving_up):
            return UP
        return self._pick(RECOVERING if self.recovering else COMMANDS)

    def _aim(self, changes):
        victim = self.random.choice(VICTIMS)
        if self._chance(0.1):
            return Aim(victim, 0, self.random.uniform(0.5, 3))
        return Aim(victim, self.random.randint(1, max(changes, 1)), self.random.choice([0, 0, 0.02, 0.1]))

    def _attempt(self, command, desired, aim=None, dead=None):
        if dead:
            self._note("stopped API servers", f"{dead} is stopped")
        with Plane(self.sandbox, dead).stopped() if dead else nullcontext():
            code, output, hit = self._run(command, aim)
        print(f"  $ {' '.join(command)} -> {code}", flush=True)
        self.counts[" ".join(command[:2])] += 1
        releases = [each.item for each in desired.values() if each.item.shape == "release"]
        for feature in ("hooks", "atomic", "fault"):
            self.counts[f"steps with a release's {feature}"] += any(getattr(r, feature) for r in releases)
        self.counts["steps with shards"] += self.was_sharded
        if hit:
            self._note("kills", f"kill -9 hit {hit.victim}{' on the fast path' * hit.fast_path}")
            self.counts.update({f"kills of {hit.victim}": 1, "kills on the fast path": hit.fast_path})
            self._clear_lock()
        faults = self.oracle.after_any_run(desired)
        if hit:
            faults += self._roll_back_by_hand()
        # A run with a dead cluster may succeed by having nothing to do there.
        complete = code == 0 and not (self.recovering and dead)
        if complete:
            faults += self.oracle.after_success(desired)
            self.counts["full comparisons"] += 1
        elif code and not (hit or dead or self.oracle.blocked(desired) or any(r.fault for r in releases)):
            faults.append(Fault(STUCK, f"exit code {code}"))
        if "a bug in fleettree" in output or ("Traceback" in output and not hit):
            faults.append(Fault(STUCK, "a traceback"))
        self._report(faults + self._state_faults(output), output)
        self.settled = complete and command[1] == "up"
        self.recovering = not complete and (self.recovering or bool(hit))
        self.state_lost &= not complete
        self.was_sharded &= not complete or self.world.shards > 1

    def _roll_back_by_hand(self):
        """Helm checks no ownership in a rollback, so a release is passed over if a stranger is in its way."""
        faults = []
        for plane, name, revision in list(self.oracle.pending_upgrades()):
            stable = re.sub(r"-r\d+$", "", name)
            if not any(each.name.startswith(stable) for each in self.oracle.strangers) and self._chance(0.8):
                self._note("rollbacks by hand", f"helm rollback {name} {revision} on {plane}")
                Plane(self.sandbox, plane).helm("rollback", name, revision)
                faults += self.oracle.after_rollback_by_hand(plane, stable)
        return faults

    def _run(self, command, aim):
        run = self.fleet.start(*command)
        with ThreadPoolExecutor(1) as pool:
            logs = [self.sandbox.audit_log(plane) for plane in PLANES]
            streams = pool.submit(run.communicate, timeout=_RUN_SECONDS)
            hit = kill_when_due(run, aim, logs) if aim else None
            run.wait(_RUN_SECONDS)
            for straggler in outwait(run):
                self._note("stragglers", f"outlived its run: {straggler}")
            return run.returncode, "".join(streams.result()), hit

    def _stacks(self):
        files = (self.fleet.root / "state").glob(".pulumi/stacks/*/*.json")
        return sorted(each.stem for each in files)

    def _clear_lock(self):
        for stack in self._stacks():
            cancel = ("cancel", "--yes", f"--stack={stack}")
            if "checkpoint: EOF" in self.fleet.pulumi(*cancel, code=None):
                # Any command of fleettree's that opens the state mends this. If not, it counts as corrupt.
                self._note("torn metadata files", "the kill tore a metadata file of Pulumi's file backend")
                self.fleet.cli("audit", code=None)
                self.fleet.pulumi(*cancel, code=None)

    def _state_faults(self, output):
        """Pulumi checks a state's integrity when it loads it."""
        faults = [Fault(CORRUPT_STATE, "the run said so")] if "integrity" in output else []
        for stack in self._stacks():
            export = self.fleet.start("pulumi", "stack", "export", f"--stack={stack}")
            error = export.communicate()[1]
            faults += [Fault(CORRUPT_STATE, error)] if export.returncode else []
        return faults

    def _report(self, faults, output):
        for fault in faults:
            self._note(fault.kind, f"FAULT, {fault.kind}: {fault.detail}")
        if faults:
            print(output, flush=True)

    def _note(self, count, text):
        self.counts[count] += 1
        print(f"  {text}", flush=True)

    def _chance(self, probability):
        return self.random.random() < probability


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no step after this long")
    options = parser.parse_args()
    programs.install([*programs.RUNTIME, *programs.SANDBOX], print)
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="chaos-") as folder:
        sandbox = Sandbox(Path(folder, "sandbox"))
        try:
            sandbox.up(PLANES)
            chaos = Chaos(sandbox, Path(folder, "fleet"), options.seed)
            for number in range(1, options.steps + 1):
                if (elapsed := time.monotonic() - start) > options.minutes * 60:
                    break
                print(f"step {number}, at {elapsed:.0f} s")
                chaos.step()
                if chaos.counts[CORRUPT_STATE] or chaos.counts["steps"] >= options.steps:
                    break
            chaos.finish()
        finally:
            sandbox.down()
    print(f"\nseed {options.seed}, {time.monotonic() - start:.0f} s")
    for name in [*sorted(chaos.counts.keys() - FAULTS), *FAULTS]:
        print(f"{chaos.counts[name]:6} {name}")
    return int(any(chaos.counts[name] for name in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
