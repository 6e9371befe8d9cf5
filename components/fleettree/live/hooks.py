"""Runs hooks as Helm does, but replaces and deletes only what is provably ours and may go."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from fleettree.errors import FleetError, Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, uid_of
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.applier import Applier
from fleettree.live.awaiting import await_ready
from fleettree.live.deleting import delete_and_wait
from fleettree.live.removal import why_irreplaceable
from fleettree.live.side_by_side import side_by_side
from fleettree.live.step import Step
from fleettree.live.wanted import Wanted
from fleettree.objects.hooks import BEFORE_CREATION, FAILED, SUCCEEDED, Hook, hooks_for, runs_once
from fleettree.objects.kinds import CRD, NAMESPACE, VOLUMES, Ref, annotations_of, with_metadata
from fleettree.objects.readiness import has_failed, removes_itself, why_not_done
from fleettree.ownership.marks import ON_REMOVAL, claims_on

_EXPIRY = "ttlSecondsAfterFinished"


class HookFailed(FleetError):
    pass


@dataclass(kw_only=True)
class HookRunner:
    step: Step
    api: Api
    of: str  # whose hooks these are, for messages
    timeout: str  # for each hook
    wanted_for: Callable[[Json], Wanted]
    last_runs: dict[Hook, Json] = field(default_factory=dict)  # as Helm's record has them
    made: list[Wanted] = field(default_factory=list)

    def admit(self, hooks: Sequence[Hook], events: Sequence[str]) -> None:
        """Refuses if a hook has a stranger's name, or would lose data at these events. It writes nothing."""

        def admit_one(hook: Hook) -> None:
            wanted = self.wanted_for(hook.manifest)
            if live := self.api.get(wanted.ref, hook.manifest["apiVersion"]):
                wanted.admit(live)
                if not hook.events.isdisjoint(events) and _is_made_anew(hook, live):
                    self._refuse_loss(wanted, self._why_it_stays(wanted, live))

        side_by_side(admit_one, hooks)

    def run(self, hooks: Sequence[Hook], event: str) -> None:
        done: list[Hook] = []
        for hook in hooks_for(event, hooks):
            try:
                self._run(hook)
            except Refused:
                raise
            except FleetError as error:
                with suppress(FleetError):  # the hook's own error is the one to show
                    self._clean_up([hook], FAILED)
                    self._clean_up(done, SUCCEEDED)
                name = Ref.of(hook.manifest).name
                raise HookFailed(f"the {event} hook {name} of {self.of} failed: {error}") from None
            done.append(hook)
        # Not sooner: a later hook may need an earlier one, such as its ServiceAccount.
        self._clean_up(done[::-1], SUCCEEDED)

    def _run(self, hook: Hook) -> None:
        deadline, wanted = Deadline(self.timeout), self.wanted_for(hook.manifest)
        self.last_runs[hook] = run = {"started_at": _now(), "phase": "Failed"}
        self.made.append(wanted)
        try:
            self._refuse_loss(wanted, self._delete(wanted, deadline, lambda live: _is_made_anew(hook, live)))
            with self._expiry_put_off(wanted):
                Applier(self.step, self.api, deadline).write([wanted])
                if runs_once(hook.manifest):
                    await_ready(self.api, [wanted.manifest], deadline, why_not_done)
            run["phase"] = "Succeeded"
        finally:
            run["completed_at"] = _now()

    @contextmanager
    def _expiry_put_off(self, wanted: Wanted) -> Iterator[None]:
        """A Job that removes itself could be gone before anyone has seen that it failed."""
        if not removes_itself(wanted.manifest):
            yield
            return
        spec = dict(wanted.manifest["spec"])
        expiry = {"spec": {_EXPIRY: spec.pop(_EXPIRY)}}
        wanted.manifest = wanted.manifest | {"spec": spec}

        def restore() -> None:
            live = self.api.get(wanted.ref)
            if live and wanted.live and uid_of(live) == uid_of(wanted.live):
                self.api.patch(live, expiry, wanted.manager)

        try:
            yield
        finally:
            with suppress(FleetError):  # it then goes with its release or profile
                retry(Deadline("30s"), restore)

    def _clean_up(self, hooks: Sequence[Hook], when: str) -> None:
        for hook in hooks:
            if hook.is_deleted(when) and Ref.of(hook.manifest).group_kind != CRD:
                self._delete(self.wanted_for(hook.manifest), self.step.delete_deadline(), lambda _: True)

    def _delete(self, wanted: Wanted, deadline: Deadline, is_due: Callable[[Json], bool]) -> str | None:
        """Returns the reason, if the object was due to go and stays."""

        def attempt() -> str | None:
            live = self.api.get(wanted.ref, wanted.manifest["apiVersion"])
            if live is None or not is_due(live):
                return None
            wanted.admit(live)
            if (reason := self._why_it_stays(wanted, live)) is None:
                delete_and_wait(self.step, self.api, live, deadline)
            return reason

        with self.step.run.lock(self.api, wanted.ref):
            return retry(deadline, attempt)

    def _why_it_stays(self, wanted: Wanted, live: Json) -> str | None:
        others = claims_on(live, self.api.uid).keys() - {wanted.claim.key, *self.step.own_keys(self.api)}
        manifest = wanted.manifest
        if runs_once(manifest):
            # It holds no data, so its delete policy counts for more than other tools' marks.
            manifest = with_metadata(manifest, annotations={ON_REMOVAL: "delete"} | annotations_of(manifest))
        if others:
            return "another owner claims it"
        return why_irreplaceable(self.api, live, manifest, wanted.claim)

    def _refuse_loss(self, wanted: Wanted, reason: str | None) -> None:
        """An object of any other kind that must stay is updated in place."""
        if reason and (runs_once(wanted.manifest) or wanted.ref.group_kind in {NAMESPACE, *VOLUMES}):
            raise Refused(
                f"a hook of {self.of} would replace {wanted.ref}, but {reason}. "
                f"To allow that, annotate it {ON_REMOVAL}: delete."
            )


def _is_made_anew(hook: Hook, live: Json) -> bool:
    """Helm would apply over a Job that failed earlier, and so fail for ever."""
    return Ref.of(live).group_kind != CRD and (hook.is_deleted(BEFORE_CREATION) or has_failed(live))


def _now() -> str:
    return datetime.now(UTC).isoformat()
