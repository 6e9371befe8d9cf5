"""Installs or upgrades one release: Helm renders, the applier writes, and the record follows each step."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from fleettree.changes.actions import Action
from fleettree.errors import FleetError, Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.adoption import is_strangers, losses
from fleettree.live.applier import Applier
from fleettree.live.awaiting import await_ready, awaited_in_release
from fleettree.live.chart_rendering import chart_crds, content_digest, next_revision
from fleettree.live.claiming import Claimed, report_arrival
from fleettree.live.pruning import Pruning
from fleettree.live.records import Record, Revision, with_status
from fleettree.live.records_elsewhere import bring_records_home
from fleettree.live.release_history import History
from fleettree.live.release_objects import Members, ignored_paths
from fleettree.live.release_removal import uninstall
from fleettree.live.removal import why_irreplaceable
from fleettree.live.side_by_side import side_by_side
from fleettree.live.step import Step, Unfinished
from fleettree.objects.kinds import CASCADING_KINDS, Ref, labels_of
from fleettree.ownership.admission import Existing, admit
from fleettree.ownership.marks import Claim, claims_on, kept_by
from fleettree.ownership.release_marks import DIGEST_LABEL, container_claim
from fleettree.stack.stored import recorded_objects, release_in


class _Operation(NamedTuple):
    """The descriptions are Helm's, as `helm history` shows them."""

    name: str
    begun: str
    done: str
    failed: str


_INSTALL = _Operation("install", "Initial install underway", "Install complete", "Release")
_UPGRADE = _Operation("upgrade", "Preparing upgrade", "Upgrade complete", "Upgrade")


class _RevisionFailed(FleetError):
    """A revision was recorded, and did not succeed."""


def ensure(step: Step, _old_inputs: Json) -> Json:
    api = step.api()
    with step.run.lock(api, step.leaf.ref):
        return _Installation(step, api).run()


def _history_of(step: Step, api: Api) -> History:
    history = History(api, step.leaf.ref)
    may_adopt = step.settings.adopt != "never" and not history.claims()
    if may_adopt and bring_records_home(api, history.ref):
        step.warn(f"the records of {history.ref} on {api.name} were moved into its own namespace")
        return History(api, history.ref)
    return history


def admitted_claim(step: Step, history: History) -> Claim:
    """Raises Refused unless the release may be claimed."""
    api, claim, settings = history.api, step.claim(history.api), step.settings
    if not history.installed:
        return claim
    found = Existing(
        description=f"{history.ref} on {api.name}",
        claims=history.claims().values(),
        last_claim=kept_by(history.records[-1].secret, api.uid),
    )
    return replace(claim, adopted=admit(found, claim.fleet, settings.adopt, settings.part))


class _Installation:
    def __init__(self, step: Step, api: Api) -> None:
        self._step, self._api, self._release = step, api, release_in(step.inputs)
        self._history = _history_of(step, api)
        self._others = [each for key, each in self._history.claims().items() if key not in step.own_keys(api)]
        self._members = Members(
            step, self._history, admitted_claim(step, self._history), recorded_objects(step.outputs)
        )
        self._timeout = self._release.get("timeout") or step.settings.timeout
        self._crds: list[Claimed] = []
        self._found: list[Json] = []  # the objects that were there before the last attempt
        self._maybe_written = False

    def run(self) -> Json:
        arrival = Action.ADOPT if self._history.installed else Action.CREATE
        if self._members.claim.key in self._history.claims():
            arrival = Action.MOVE
        try:
            self._bring_up_to_date()
        except FleetError as error:
            if not (self._maybe_written or any(each.maybe_written for each in self._crds)):
                raise
            raise Unfinished(error, self._outputs()) from None
        report_arrival(self._step, arrival)
        return self._outputs()

    @property
    def _claims(self) -> list[Claim]:
        return [*self._others, self._members.claim]

    def _bring_up_to_date(self) -> None:
        history, root = self._history, self._step.run.root
        digest = content_digest(root, self._release)
        current = history.claims() and history.has_deployed(digest) and not self._step.outputs.get("drift")
        if history.claims():
            history.repair(self._timeout)
            self._mark()
        self._crds = [self._wanted_crd(each) for each in chart_crds(self._api, root, self._release)]
        if current:
            self._note_what_runs()
        else:
            self._change(digest)
        history.supersede()
        self._prune()

    def _mark(self) -> None:
        self._maybe_written = True
        self._history.mark(self._claims)

    def _wanted_crd(self, manifest: Json) -> Claimed:
        return Claimed(
            step=self._step,
            api=self._api,
            manifest=manifest,
            claim=container_claim(self._members.claim),
            ignore=ignored_paths(self._release, manifest),
            borrow=self._step.settings.adopt == "never",
            overwrite=self._release.get("crds") != "Create",
        )

    def _applier(self) -> Applier:
        return Applier(self._step, self._api, Deadline(self._timeout))

    def _change(self, digest: str) -> None:
        history = self._history
        if history.records:
            history.repair(self._timeout)
        self._apply_crds()  # first, since templates ask for them in `.Capabilities`
        revision = next_revision(history, self._step.run.root, self._release)
        if is_strangers(history) and self._step.settings.adopt == "own":
            self._refuse_unforeseen_losses(revision)
        try:
            self._deploy(revision, _UPGRADE if history.last_good else _INSTALL, digest)
        except _RevisionFailed as error:
            undone = self._undo() if self._release.get("atomic") else ""
            raise FleetError(f"{error}{undone}") from None

    def _refuse_unforeseen_losses(self, revision: Revision) -> None:
        step = self._step
        lost = map(Ref.of, losses(self._history, revision, (each.manifest for each in self._crds)))
        named = step.run.intent.losses
        if unforeseen := [str(ref) for ref in lost if str(replace(step.leaf, ref=ref)) not in named]:
            raise Refused(
                f"adopting {step.leaf.ref} on {self._api.name} would drop {some(unforeseen)}, which could "
                "not be seen when this run began. Run again, and it lists that before it starts."
            )

    def _apply_crds(self) -> None:
        self._applier().apply(self._crds)
        for each in self._crds:
            if each.borrowed:
                self._step.warn(f"{each.ref} on {self._api.name} is not this fleet's, so it is used as it is")
            elif each.arrival is Action.ADOPT and each.claim.adopted:
                self._step.report(Action.ADOPT, each.ref, f"as part of {self._history.ref}")

    def _deploy(self, revision: Revision, operation: _Operation, digest: str) -> None:
        history, members = self._history, self._members
        objects = [members.wanted(each) for each in revision.objects]
        hooks = [
            each for each in revision.hooks if each.events - {"test"} and self._release.get("hooks", True)
        ]
        before, after = f"pre-{operation.name}", f"post-{operation.name}"
        runner = members.hook_runner(self._timeout)
        self._applier().admit(objects)
        self._found = [each.live for each in objects if each.live]
        runner.admit(hooks, [before, after])
        self._mark()
        pending = with_status(revision.release, f"pending-{operation.name}", operation.begun)
        history.begin(pending, self._claims, digest)
        try:
            runner.run(hooks, before)
            self._applier().write(objects)
            self._await(revision)
            runner.run(hooks, after)
        except FleetError as error:
            description = f'{operation.failed} "{history.ref.name}" failed: {error}'
            with suppress(FleetError):  # the first error is the one to show, and the next run repairs this
                history.finish(with_status(revision.with_last_runs(runner.last_runs), "failed", description))
                history.mark(self._claims)
                history.trim(pruned=False)
            named = str(history.ref) in str(error)
            raise _RevisionFailed(error if named else f"{history.ref}: {error}") from None
        history.mark(self._claims)
        history.finish(with_status(revision.with_last_runs(runner.last_runs), "deployed", operation.done))

    def _await(self, revision: Revision) -> None:
        if self._step.settings.wait or self._release.get("atomic"):
            awaited = awaited_in_release(revision.objects, jobs=self._release.get("waitForJobs", False))
            await_ready(self._api, awaited, Deadline(self._timeout))

    def _undo(self) -> str:
        """Returns what to add to the error."""
        try:
            earlier = [Ref.of(each) for each in self._found if self._would_be_lost(each)]
            if good := self._history.last_good:
                self._roll_back(good, earlier)
                return f". It was rolled back to revision {good.number}"
            if earlier or self._members.claim.adopted:
                return ""  # removing it would delete what was there before
            uninstall(self._members, hooks=False)
        except FleetError as error:
            return f". Undoing that failed too: {error}"
        return ". It was removed again"

    def _would_be_lost(self, live: Json) -> bool:
        """What another release or a manifest had goes back to that one."""
        if claims_on(live, self._api.uid) or self._members.givers_of(live):
            return False
        return why_irreplaceable(self._api, live, live, self._members.claim) is None

    def _roll_back(self, good: Record, sparing: list[Ref]) -> None:
        earlier, description = good.revision.release, f"Rollback to {good.number}"
        info = earlier["info"] | {"last_deployed": datetime.now(UTC).isoformat()}
        revision = Revision(earlier | {"version": self._history.records[-1].number + 1, "info": info})
        digest = labels_of(good.secret).get(DIGEST_LABEL, "") if good.made_by_fleettree else ""
        self._deploy(revision, _Operation("rollback", description, description, "Rollback"), digest)
        self._history.supersede()
        Pruning(self._members).prune(self._crds, keep_claimed=True, sparing=sparing)
        self._history.trim(pruned=True)

    def _note_what_runs(self) -> None:
        """Nothing is applied, but the state may lack the UIDs, and the claims may have other terms now."""
        api, members, deadline = self._api, self._members, Deadline(self._timeout)

        def note_object(manifest: Json) -> None:
            live = api.get(Ref.of(manifest), manifest["apiVersion"])
            if live and members.has(live):
                wanted = members.wanted(manifest)
                wanted.admit(live)
                wanted.settle(live)

        def note_crd(wanted: Claimed) -> None:
            live = api.get(wanted.ref, wanted.manifest["apiVersion"])
            if live and wanted.claim.key in claims_on(live, api.uid) and wanted.admit(live):
                wanted.settle(live)

        objects = self._history.records[-1].revision.objects
        side_by_side(lambda each: retry(deadline, lambda: note_object(each)), objects)
        side_by_side(lambda each: retry(deadline, lambda: note_crd(each)), self._crds)

    def _prune(self) -> None:
        if self._step.outputs or len(self._history.records) > 1:
            Pruning(self._members).prune(self._crds)
            self._history.trim(pruned=True)

    def _outputs(self) -> Json:
        members = self._members
        for each in self._crds:
            # A listing finds the release's CRDs. Other kinds are noted, with no UID: the claim is the proof.
            if each.ref.group_kind not in CASCADING_KINDS and not each.borrowed:
                members.recorded[each.ref] = each.manifest["apiVersion"], ""
        adopted = {"adopted": members.claim.adopted} if members.claim.adopted else {}
        return {"cluster": self._api.uid, "claim": members.claim.key, "objects": members.output()} | adopted
