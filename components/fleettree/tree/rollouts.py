"""The gate between the waves of a rollout. It asks the earlier clusters, and trusts no earlier run."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

from fleettree.changes.change_set import ChangeSet
from fleettree.documents.environment import Environment
from fleettree.documents.specs import Rollout
from fleettree.errors import FleetError, Problem, some
from fleettree.kube.connections import Connections
from fleettree.kube.waiting import Deadline
from fleettree.live.health import await_healthy, why_not_current
from fleettree.ownership.leaves import Owner
from fleettree.planning.plan import Part, Plan
from fleettree.planning.selection import group_by_wave
from fleettree.stack.options import RunOptions
from fleettree.tree.inputs import awaits_of

# A rollout in many small batches would otherwise ask each cluster once for each later one.
_TRUSTED_SECONDS = 20
_PATIENCE = "3s"
_WAY_OUT = "If that was changed by hand, `up --refresh` puts the wanted version back"
_SOAK_LOOKS_EVERY = 5  # seconds

Failures = dict[str, str]  # by cluster, why; empty where the run has said so already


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
        self._answers: dict[tuple[str, tuple[str, ...]], str | None] = {}  # by profile and earlier clusters
        self._planning = threading.Lock()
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

    def why_held(self, cluster: str, profile: str, failed: Sequence[str] = ()) -> str | None:
        """`failed` are the earlier clusters whose change has failed in this run. It returns after the soak.

        Callers take turns for each profile.
        """
        failures = dict.fromkeys(failed, "")
        if reason := self._why_stopped(profile, failures):
            return reason
        if cluster in self._options.named or (cluster, profile) not in self._pending:
            return None  # only a cluster that has something to receive is held
        earlier = tuple(self._earlier(cluster, profile))
        if (profile, earlier) not in self._answers:
            self._answers[profile, earlier] = self._examine(profile, earlier, failures)
        return self._answers[profile, earlier]

    def _examine(self, profile: str, earlier: Sequence[str], failures: Failures) -> str | None:
        doubted = [
            name
            for name in earlier
            if name not in failures and self._healthy_until.get((name, profile), 0) < time.monotonic()
        ]
        parts = self._parts_on(set(doubted), profile) if doubted else {}
        failures |= self._failures_among(parts, self._why_unfit)
        fresh = {name: part for name, part in parts.items() if (name, profile) not in self._healthy_until}
        if fresh and (soak := self._rollout(profile).soak):
            self._soak(profile, fresh, Deadline(soak), failures)
        if reason := self._why_stopped(profile, failures):
            return reason
        for name in parts.keys() - failures.keys():
            self._healthy_until[name, profile] = time.monotonic() + _TRUSTED_SECONDS
        return None

    def _soak(self, profile: str, parts: Mapping[str, Part], end: Deadline, failures: Failures) -> None:
        """Adds to `failures`. A cluster that fails once has failed, even if it recovers."""
        while end.remaining and not self._why_stopped(profile, failures):
            watched = {name: part for name, part in parts.items() if name not in failures}
            time.sleep(min(end.remaining, _SOAK_LOOKS_EVERY))
            end.tell(f"{profile} must stay healthy on {some(watched)}")
            failures |= self._failures_among(
                watched, self._why_unhealthy if end.remaining else self._why_unfit
            )

    def _failures_among(self, parts: Mapping[str, Part], why: Callable[[Part], str | None]) -> Failures:
        answers = self._connections.each(parts, lambda name: why(parts[name]))
        return {name: str(answer) for name, answer in answers.items() if answer}

    def _why_stopped(self, profile: str, failures: Failures) -> str | None:
        """Names the first wave that has more failures than the rollout allows."""
        for wave in self._groups[profile]:
            failed = [name for name in wave if name in failures]
            if len(failed) <= self._rollout(profile).failures_allowed(len(wave)):
                continue
            stopped = f"held back: the rollout has stopped at {some(failed)}"
            if not (reason := failures[failed[0]]):
                return stopped
            return f"{stopped}: {reason}. {_WAY_OUT}"
        return None

    def _rollout(self, profile: str) -> Rollout:
        return self._plan.environment.profiles[profile].spec.rollout or Rollout()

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
        """All of the earlier waves, and of its own wave's earlier batches those that the run is for."""
        batched = [
            name
            for name in _before(cluster, self._plan.waves[profile])
            if not (name in self._options.gone or self._options.passes_over(Owner("cluster", name)))
        ]
        return list(dict.fromkeys([*_before(cluster, self._groups[profile]), *batched]))

    def _parts_on(self, clusters: Set[str], profile: str) -> dict[str, Part]:
        """Planned anew, since the run may have left these clusters out, or have just brought them up."""
        for name in clusters - self._connections.cluster_uids.keys():
            with suppress(FleetError):  # the check says why
                self._connections.connect(name, again=True)
        with self._planning:
            plan = self._plan_for(self._plan.environment.with_paused(clusters, False), clusters)
        return {
            part.owner.name: part for part in plan.parts() if part.role == "profile" and part.name == profile
        }

    def _why_unfit(self, part: Part) -> str | None:
        """Why it is not the wanted version, or is not healthy."""
        for leaf in part.leaves:
            api = self._connections.connect(leaf.id.cluster)
            if reason := why_not_current(api, self._plan.environment.root, leaf):
                return reason
        return self._why_unhealthy(part)

    def _why_unhealthy(self, part: Part) -> str | None:
        awaits = awaits_of(part, at_end_only=False)
        try:
            await_healthy(self._connections.connect, part.owner.name, awaits, Deadline(_PATIENCE))
        except FleetError as error:
            return str(error)
        return None


def _before(cluster: str, waves: Iterable[Sequence[str]]) -> list[str]:
    return [name for wave in takewhile(lambda wave: cluster not in wave, waves) for name in wave]
