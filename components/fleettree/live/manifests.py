"""The life of a Manifest resource."""

import json

from fleettree.changes.actions import Action
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.api import Api, uid_of
from fleettree.kube.waiting import Deadline, retry, wait_for
from fleettree.live.claiming import Claiming
from fleettree.live.drift import drift_of
from fleettree.live.flux_removal import await_contents
from fleettree.live.removal import Removal
from fleettree.live.step import Step, Unfinished
from fleettree.objects.kinds import CRD, FLUX_RELEASE, Ref
from fleettree.objects.readiness import removes_itself, why_not_ready
from fleettree.ownership.facts import Delete
from fleettree.ownership.marks import claims_on
from fleettree.ownership.verdicts import decide


def manifest_in(inputs: Json) -> Json:
    return dict(json.loads(inputs["manifest"]))


def ensure(step: Step, old_inputs: Json) -> Json:
    api, manifest, settings = step.api(), manifest_in(step.inputs), step.settings
    deadline = Deadline(settings.timeout)
    claiming = Claiming(
        step=step,
        api=api,
        manifest=manifest,
        claim=step.claim(api),
        known_uid=step.known_uid,
        ignore=settings.ignore,
        borrow=settings.implicit,
        overwrite=not settings.implicit,
        vacant=not step.outputs and step.run.vacancies.take(api, step.leaf),
    )
    outputs = {"cluster": api.uid, "claim": claiming.claim.key}
    has_run = (
        step.known_uid and removes_itself(manifest) and old_inputs.get("manifest") == step.inputs["manifest"]
    )
    if has_run and api.get(step.leaf.ref) is None:
        return step.outputs | outputs
    try:
        live = claiming.run(deadline)
    except FleetError as error:
        if not claiming.maybe_written:
            raise
        raise Unfinished(error, outputs | step.outputs) from None
    if live is None:
        return outputs | {"borrowed": True}
    outputs |= {"uid": uid_of(live)} | ({"adopted": claiming.claim.adopted} if claiming.claim.adopted else {})
    if settings.wait or step.leaf.ref.group_kind == CRD:
        try:
            wait_for(deadline, lambda: why_not_ready_on(api, manifest))
        except FleetError as error:
            raise Unfinished(error, outputs) from None
    return outputs


def why_not_ready_on(api: Api, manifest: Json) -> str | None:
    """Why the object is not ready."""
    if live := api.get(Ref.of(manifest), manifest["apiVersion"]):
        return (reason := why_not_ready(live)) and f"on {api.name}, {reason}"
    if removes_itself(manifest):
        return None
    raise FleetError(
        f"{Ref.of(manifest)} is missing from {api.name}. To create it again, run `up --refresh`."
    )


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
