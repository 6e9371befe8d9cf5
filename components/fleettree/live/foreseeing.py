"""Asks the applier's own admission what it would refuse or adopt, without the writes that follow it."""

from collections.abc import Callable
from functools import cached_property

from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating
from fleettree.live.manifests import wanted_for
from fleettree.live.records import Revision
from fleettree.live.release_history import History
from fleettree.live.release_install import admitted_claim
from fleettree.live.release_objects import Members
from fleettree.live.statuses import LeafStatus, ObjectStatus
from fleettree.live.step import Step
from fleettree.live.wanted import Wanted
from fleettree.objects.kinds import Ref
from fleettree.planning.plan import Leaf, Part
from fleettree.stack.stored import recorded_objects

StepFor = Callable[[Part, Leaf], Step]


def admit_manifest(step: Step, api: Api, manifest: Json, live: Json, status: ObjectStatus) -> None:
    _admit(wanted_for(step, api, manifest), live, status)


def admit_flux_release(step: Step, api: Api, manifest: Json, live: Json | None, status: ObjectStatus) -> None:
    """Its release may be a stranger's, though the HelmRelease is new or ours."""
    try:
        wanted_for(step, api, manifest).admit(live)
    except Refused as error:
        status.refusal = str(error)


def _admit(wanted: Wanted, live: Json, status: ObjectStatus) -> None:
    if terminating(live):
        return  # `up` waits until it is gone
    try:
        wanted.admit(live)
    except Refused as error:
        status.refusal = str(error)
    else:
        status.adoption = wanted.claim.adopted


class ReleaseAdmission:
    def __init__(self, step: Step, history: History, status: LeafStatus) -> None:
        self._step, self._history, self._status = step, history, status
        self._claim = step.claim(history.api)
        try:
            self._claim = admitted_claim(step, history)
        except Refused as error:
            status.refusal = str(error)
        status.adoption = "" if status.claimed else self._claim.adopted

    @cached_property
    def _members(self) -> Members:
        return Members(self._step, self._history, self._claim, recorded_objects(self._step.outputs))

    def admit_object(self, manifest: Json, live: Json, status: ObjectStatus) -> None:
        if not (self._status.refusal or self._members.has(live)):
            _admit(self._members.wanted(manifest), live, status)

    def admit_hooks(self, revision: Revision) -> None:
        api, verb = self._history.api, "upgrade" if self._history.last_good else "install"
        if self._status.refusal or not self._status.leaf.body.get("hooks", True):
            return
        wanted_for_hook = self._members.hook_runner(self._step.settings.timeout).wanted_for
        for hook in (each for each in revision.hooks if each.events & {f"pre-{verb}", f"post-{verb}"}):
            try:
                wanted_for_hook(hook.manifest).admit(
                    api.get(Ref.of(hook.manifest), hook.manifest["apiVersion"])
                )
            except Refused as error:
                self._status.refusal = str(error)
