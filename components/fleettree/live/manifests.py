"""The life of a Manifest resource."""

import json

from fleettree.changes.actions import Action
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.api import Api, uid_of
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.applier import Applier
from fleettree.live.awaiting import await_ready
from fleettree.live.claiming import Claimed
from fleettree.live.drift import drift_of
from fleettree.live.flux_removal import await_contents
from fleettree.live.removal import Removal
from fleettree.live.step import Step, Unfinished
from fleettree.objects.kinds import FLUX_RELEASE
from fleettree.objects.readiness import removes_itself
from fleettree.ownership.facts import Delete
from fleettree.ownership.marks import claims_on
from fleettree.ownership.verdicts import decide


def manifest_in(inputs: Json) -> Json:
    return dict(json.loads(inputs["manifest"]))


def ensure(step: Step, old_inputs: Json) -> Json:
    api, manifest, settings = step.api(), manifest_in(step.inputs), step.settings
    deadline, wanted = Deadline(settings.timeout), wanted_for(step, api, manifest)
    wanted.vacant = not step.outputs and step.run.vacancies.take(api, step.leaf)
    unchanged = old_inputs.get("manifest") == step.inputs["manifest"]
    if step.known_uid and removes_itself(manifest) and unchanged and api.get(step.leaf.ref) is None:
        return step.outputs | outputs_of(wanted)  # it has run
    try:
        Applier(step, api, deadline).apply([wanted])
        if settings.wait and not wanted.borrowed:
            await_ready(api, [manifest], deadline)
    except FleetError as error:
        if not wanted.maybe_written:
            raise
        raise Unfinished(error, outputs_of(wanted) | ({} if wanted.written else step.outputs)) from None
    if not wanted.borrowed:
        report_arrival(step, wanted.arrival)
    return outputs_of(wanted)


def report_arrival(step: Step, found: Action) -> None:
    """A resource that is new to the state may have found its object there, even with its claim on it."""
    if not step.outputs:
        step.report(Action.MOVE if step.name in step.run.intent.arriving else found, step.leaf.ref)


def wanted_for(step: Step, api: Api, manifest: Json) -> Claimed:
    return Claimed(
        step=step,
        api=api,
        manifest=manifest,
        claim=step.claim(api),
        known_uid=step.known_uid,
        ignore=step.settings.ignore,
        borrow=step.settings.implicit,
        overwrite=not step.settings.implicit,
    )


def outputs_of(wanted: Claimed) -> Json:
    outputs: Json = {"cluster": wanted.api.uid, "claim": wanted.claim.key}
    if wanted.borrowed:
        outputs["borrowed"] = True
    elif wanted.written and wanted.live:
        outputs["uid"] = uid_of(wanted.live)
        outputs |= {"adopted": wanted.claim.adopted} if wanted.claim.adopted else {}
    return outputs


def read(step: Step) -> tuple[Json, Json] | None:
    """The outputs, and the inputs that differ from state's. None if the object is ours no more."""
    api, manifest, ref = step.api(), manifest_in(step.inputs), step.leaf.ref

    def attempt() -> tuple[Json, Json] | None:
        outputs = {key: value for key, value in step.outputs.items() if key != "drift"}
        live = api.get(ref, manifest["apiVersion"])
        if live is None:
            return (outputs, {}) if removes_itself(manifest) else None
        if outputs.get("borrowed"):
            return outputs, {}
        claimed = not step.own_keys(api).isdisjoint(claims_on(live, api.uid, step.known_uid))
        if not claimed and uid_of(live) != step.known_uid:
            step.report(Action.KEEP, ref, "someone else's object now has this name")
            return None
        seen, drift = drift_of(api, manifest, live, step.settings.ignore)
        outputs["uid"] = uid_of(live)
        if not drift and claimed:
            return outputs, {}
        return outputs | {"drift": drift or ["its claim"]}, {"manifest": to_json(seen)} if drift else {}

    return retry(Deadline("30s"), attempt)


def delete(step: Step) -> None:
    if (api := step.api_for_removal()) is None:
        return
    manifest, deadline = manifest_in(step.inputs), step.delete_deadline()
    removal = Removal(step=step, api=api, deadline=deadline)
    gone = removal.withdraw(step.leaf.ref, step.own_keys(api), manifest["apiVersion"], step.known_uid)
    if not (gone and step.leaf.ref.group_kind == FLUX_RELEASE and "spec" in manifest):
        return
    # Someone else may have deleted a HelmRelease that was meant to stay.
    if isinstance(decide(step.facts(manifest, step.claim(api))), Delete):
        await_contents(step, api, manifest, deadline)
