"""What one step of benchmarks/chaos.py draws, and how it is judged."""

import random
import re
from collections import Counter
from contextlib import nullcontext

from properties import edits
from properties.killing import VICTIMS, Aim
from properties.oracle import NOT_DELIVERED, ORPHAN, WRONG_DELETE, Fault, Oracle
from properties.real_runs import RealRuns
from properties.world import BULK, CHART_TEMPLATE, PLANES, World

from support.planes import Plane
from support.projects import FleetProject

CORRUPT_STATE, STUCK = "corrupt state", "unexplained failure"
FAULTS = (WRONG_DELETE, ORPHAN, CORRUPT_STATE, NOT_DELIVERED, STUCK)

_AT_ONCE = ("--yes", "--skip-preview", "--non-interactive")
UP = ("fleettree", "up", "--yes")
# Each with its weight.
_UPS = {("pulumi", "up", *_AT_ONCE): 10, ("pulumi", "up", *_AT_ONCE, "--continue-on-error"): 12, UP: 5}
_COMMANDS = _UPS | {
    (*UP, "--refresh"): 1,
    ("pulumi", "destroy", *_AT_ONCE): 1,
    ("fleettree", "destroy", "--yes"): 1,
}
_OTHER = {"object": "profile", "profile": "object"}


class Chaos:
    def __init__(self, sandbox, folder, seed, granularity):
        self.sandbox, self.seed, self.random, self.counts = sandbox, seed, random.Random(seed), Counter()
        self.fleet = FleetProject(folder, sandbox.kubeconfig)
        self.fleet.chart("maps", CHART_TEMPLATE)
        self.runs = RealRuns(sandbox, self.fleet, self._note)
        self.world, self.oracle = World(self.fleet.name), Oracle(sandbox, self.fleet.name)
        for edit in (edits.add_item, edits.add_item, edits.add_release) * 2:
            edit(self.world, self.random.choice)
        self.world.save()
        self.flips = granularity == "both"
        self.granularity = "profile" if self.flips else granularity
        self.settled = False  # the last command was an `up` that succeeded
        # Each of these lasts until a run is complete.
        self.killed = self.state_lost = False
        self.needs_fleettree = False  # plain Pulumi does not run all the shards, or rebuild a state

    def step(self):
        if self.settled and len(self.world.clusters) > 1 and self._chance(0.04):
            self._try_a_protected_cluster()
        if self.settled and self._chance(0.03):
            self.fleet.lose_state()
            self.state_lost = self.needs_fleettree = True
            self._note("lost states", "the state is lost")
        command = self._next_command()
        desired = {} if command[1] == "destroy" else self.world.desired()
        changes = len(desired.keys() ^ self.oracle.live.keys())
        if self.oracle.upgrades_to(desired) and self._chance(0.5):
            self._attempt(command, desired, aim=Aim(self.random.choice(VICTIMS), 1, 0, only_upgrades=True))
        elif self._chance(0.7 if changes >= BULK else 0.25 if changes else 0.1):
            self._attempt(command, desired, aim=self._aim(changes))
        else:
            self._attempt(command, desired, dead=self.random.choice(PLANES) if self._chance(0.04) else None)

    def finish(self):
        """Whatever is left after `destroy` is a stranger's or was to be kept."""
        self._attempt(self._pick({("fleettree", "destroy", "--yes"): 1}), {})

    def say(self, text):
        print("\n".join(f"[{self.seed}] {line}" for line in text.splitlines()), flush=True)

    def _try_a_protected_cluster(self):
        """Protects a cluster, removes its document, and puts that back without the protection."""
        world = self.world
        plane = self.random.choice(list(world.clusters))
        cluster, desired = world.clusters[plane], world.desired()
        self._note("protected clusters", f"protect {cluster.name}, and then remove its document")
        cluster.protect = True
        self._write()
        self._attempt(self._pick(_UPS), desired)
        del world.clusters[plane]
        self._write()
        code, output, _ = self.runs.run(self._pick(_UPS))
        faults = [] if code else [Fault(WRONG_DELETE, "the protected cluster's removal was not refused")]
        self._report(faults + self.oracle.after_any_run(desired), output)
        self.counts["steps"] += 1
        world.clusters[plane], cluster.protect = cluster, False
        self._write()
        self._attempt(self._pick(_UPS), desired)

    def _pick(self, commands):
        able = [each for each in commands if each[0] == "fleettree" or not self.needs_fleettree]
        [command] = self.random.choices(able, [commands[each] for each in able])
        return (*command, "--delete-recovered") if self.state_lost else command

    def _write(self):
        fleet = {"maxDeletions": 1000, "shards": self.world.shards, "granularity": self.granularity}
        self.fleet.write(*self.world.documents(), **fleet)

    def _next_command(self):
        world, pick = self.world, self.random.choice
        if self.settled and not self.state_lost and len(world.clusters) > 1 and self._chance(0.05):
            # Its document is still in the files for this run.
            return ("fleettree", "retire", world.clusters.pop(pick(list(world.clusters))).name, "--yes")
        if world.failing() or (self.killed and self._chance(0.2)):
            self._note(f"{(done := edits.mend_or_revert(world, pick))}s", done)
        else:
            world.save()
            self._change_the_fleet()
            self._edit()
        bulky = self._add_or_remove_bulk()
        self._write()
        return self._pick({UP: 1} if bulky and self.granularity == "object" else _COMMANDS)

    def _change_the_fleet(self):
        world = self.world
        if not (self.killed or self.state_lost) and self._chance(0.4 if world.shards > 1 else 0.03):
            world.shards, self.needs_fleettree = 3 - world.shards, True
            self._note("changes of shards", f"shards: {world.shards}")
        if self.flips and self._chance(0.2 if self.granularity == "object" else 0.1):
            self.granularity = _OTHER[self.granularity]
            self._note("changes of granularity", f"granularity: {self.granularity}")

    def _edit(self):
        world, oracle, pick = self.world, self.oracle, self.random.choice
        for item in oracle.blocked(world.desired()):
            if item in world.items:
                world.items.remove(item)
                self._note("edits", f"leave {item.name} to the stranger")
        choices = [*edits.EDITS, *edits.RELEASE_EDITS, oracle.stranger_creates, oracle.stranger_replaces]
        if self.state_lost:
            choices.remove(edits.remove_cluster)  # nothing would say where that cluster is
        fewest, most = (0, 2) if self.killed or self.state_lost else (2, 5)
        for _ in range(self.random.randint(fewest, most)):
            if done := pick(choices)(world, pick):
                self._note("edits", done)
                self.counts["release renames"] += done.startswith("rename release")

    def _add_or_remove_bulk(self):
        """Many objects slow every step down, so they stay for one only."""
        world = self.world
        if bulk := next((item for item in world.items if item.shape == "bulk"), None):
            world.items.remove(bulk)
            self._note("edits", f"remove {bulk.name}")
        elif self._chance(0.015):
            bulk = world.add("bulk", "cluster", self.random.choice(list(world.profiles)))
            self._note("edits", f"add {bulk.name}")
        return bulk is not None

    def _aim(self, changes):
        victim = self.random.choice(VICTIMS)
        if self._chance(0.1):
            return Aim(victim, 0, self.random.uniform(0.5, 3))
        return Aim(victim, self.random.randint(1, max(changes, 1)), self.random.choice([0, 0, 0.02, 0.1]))

    def _attempt(self, command, desired, aim=None, dead=None):
        if dead:
            self._note("stopped API servers", f"{dead} is stopped")
        with Plane(self.sandbox, dead).stopped() if dead else nullcontext():
            code, output, hit = self.runs.run(command, aim)
        self.say(f"  $ {' '.join(command)} -> {code}")
        self._count(command, desired, hit)
        faults = self.oracle.after_any_run(desired)
        if hit:
            faults += self._roll_back_by_hand()
        # A run with a dead cluster may succeed by having nothing to do there.
        complete = code == 0 and not hit and not (dead and (self.killed or self.state_lost))
        if complete:
            faults += self.oracle.after_success(desired)
            self.counts["full comparisons"] += 1
        elif command[0] == "pulumi" and "`fleettree` run was cut short" in " ".join(output.split()):
            self.needs_fleettree = True
        elif code and not (hit or dead or self._must_fail(desired)):
            faults.append(Fault(STUCK, f"exit code {code}"))
        self._report(faults + self._faults_of_run(code, output, hit), output)
        self.settled = complete and command[1] == "up"
        self._remember(complete, hit)

    def _must_fail(self, desired):
        return self.oracle.blocked(desired) or any(each.item.fault for each in desired.values())

    def _remember(self, complete, hit):
        if complete:
            self.killed = self.state_lost = False
            self.needs_fleettree = self.world.shards > 1
        elif hit:
            self.killed = True
            self.needs_fleettree |= hit.fast_path

    def _count(self, command, desired, hit):
        counts, name = self.counts, " ".join(command[:2])
        counts.update(["steps", name, f"steps with granularity {self.granularity}"])
        counts[f"{name} after a kill"] += self.killed
        counts["steps with shards"] += self.world.shards > 1
        for feature in ("hooks", "atomic", "fault"):
            counts[f"steps with a release's {feature}"] += any(
                getattr(each.item, feature) for each in desired.values()
            )
        if hit:
            self._note("kills", f"kill -9 hit {hit.victim}{' on the fast path' * hit.fast_path}")
            counts.update({f"kills of {hit.victim}": 1, "kills on the fast path": hit.fast_path})

    def _faults_of_run(self, code, output, hit):
        faults = [Fault(CORRUPT_STATE, "the run said so")] if "integrity" in output else []
        if "a bug in fleettree" in output or ("Traceback" in output and not hit):
            faults.append(Fault(STUCK, "a traceback"))
        # After any other run, the next step's own load is the check.
        if hit or code:
            faults += [Fault(CORRUPT_STATE, each) for each in self.runs.why_unloadable()]
        return faults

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

    def _report(self, faults, output):
        for fault in faults:
            self._note(fault.kind, f"FAULT, {fault.kind}: {fault.detail}")
        if faults:
            self.say(output)

    def _note(self, count, text):
        self.counts[count] += 1
        self.say(f"  {text}")

    def _chance(self, probability):
        return self.random.random() < probability
