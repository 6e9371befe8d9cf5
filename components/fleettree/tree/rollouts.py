"""The gate between the waves of a rollout. It asks the earlier clusters, and trusts no earlier run."""

import threading
import time
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import cached_property

from fleettree.changes.change_set import ChangeSet
from fleettree.documents.environment import Environment
from fleettree.errors import FleetError, Problem, some
from fleettree.kube.connections import Connections
from fleettree.kube.waiting import Deadline
from fleettree.live.health import await_healthy, why_not_current
from fleettree.planning.plan import Part, Plan
from fleettree.planning.selection import group_by_wave
from fleettree.stack.options import RunOptions
from fleettree.tree.inputs import awaits_of

# A rollout in many small batches would otherwise ask each cluster once for each later one.
_TRUSTED_SECONDS = 20
_PATIENCE = "3s"


class Gates:
    def __init__(
        self,
        changes: ChangeSet,
        connections: Connections,
        options: RunOptions,
        plan_for: Callable[[Environment, Set[str]], Plan],
    ) -> None:
        self._changes, self._plan = changes, changes.plan
        self._connections, self._options, self._plan_for = connections, options, plan_for
        self._healthy_until: dict[tuple[str, str], float] = {}
        self._asking = threading.Lock()
        # Paused and unselected clusters count too: a canary that is left out has proven nothing.
        environment = self._plan.environment
        present = [each for name, each in environment.clusters.items() if name not in options.gone]
        self._groups = {
            name: group_by_wave(profile.spec.rollout, filter(profile.picks, present))
            for name, profile in environment.profiles.items()
            if profile.spec.rollout
        }

    @cached_property
    def gated(self) -> set[tuple[str, str]]:
        """Each cluster and profile that has other clusters before it."""
        found = set()
        for profile, groups in self._groups.items():
            later = [*list(filter(None, groups))[1:], *self._plan.waves[profile][1:]]
            found |= {(cluster, profile) for wave in later for cluster in wave}
        return found

    def warnings(self) -> Iterator[Problem]:
        for cluster, profile in sorted(self.gated & self._pending):
            if cluster in self._options.named:
                message = f"{profile} goes out ahead of its rollout, because the cluster was named"
                yield Problem(message, cluster=cluster)

    def why_held(self, cluster: str, profile: str) -> str | None:
        """Only a cluster that has something to receive is held."""
        if cluster in self._options.named or (cluster, profile) not in self._pending:
            return None
        with self._asking:
            now, earlier = time.monotonic(), self._earlier(cluster, profile)
            doubted = [name for name in earlier if self._healthy_until.get((name, profile), 0) < now]
            parts = self._parts_on(set(doubted), profile) if doubted else {}
            answers = self._connections.each(doubted, lambda name: self._why_unhealthy(parts[name]))
            for name in (name for name, answer in answers.items() if answer is None):
                self._healthy_until[name, profile] = now + _TRUSTED_SECONDS
        stopped = {name: answer for name, answer in answers.items() if answer}
        if not stopped:
            return None
        return (
            f"held back: the rollout has stopped at {some(stopped)}: {next(iter(stopped.values()))}. "
            "If that was changed by hand, `up --refresh` puts the wanted version back"
        )

    @cached_property
    def _pending(self) -> set[tuple[str, str]]:
        changes = self._changes
        if not self._groups:
            return set()
        titles = {each.leaf.id: each.leaf.part for each in changes.removals}
        titles |= {leaf.id: part.title for part, leaf in self._plan.leaves()}
        return {
            (changes.scope.names.today(each.leaf.owner.name), titles[each.leaf].removeprefix("Profile "))
            for each in changes.entries()
        }

    def _earlier(self, cluster: str, profile: str) -> list[str]:
        found: dict[str, None] = {}
        for waves in (self._groups[profile], self._plan.waves[profile]):
            for wave in waves:
                if cluster in wave:
                    break
                found |= dict.fromkeys(wave)
        return list(found)

    def _parts_on(self, clusters: Set[str], profile: str) -> dict[str, Part]:
        """Planned anew, since the run may have left these clusters out, or have just brought them up."""
        for name in clusters - self._connections.cluster_uids.keys():
            with suppress(FleetError):  # the check says why
                self._connections.connect(name, again=True)
        plan = self._plan_for(self._plan.environment.with_paused(clusters, False), clusters)
        return {
            part.owner.name: part for part in plan.parts() if part.role == "profile" and part.name == profile
        }

    def _why_unhealthy(self, part: Part) -> str | None:
        cluster, connect = part.owner.name, self._connections.connect
        for leaf in part.leaves:
            if reason := why_not_current(connect(leaf.id.cluster), self._plan.environment.root, leaf):
                return reason
        await_healthy(connect, cluster, awaits_of(part, at_end_only=False), Deadline(_PATIENCE))
        return None
