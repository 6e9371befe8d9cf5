"""The life of a Manifest resource."""

import json

from fleettree.changes.actions import Action
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.api import Api, terminating, uid_of
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.applier import Applier
from fleettree.live.awaiting import await_ready
from fleettree.live.claiming import Claimed, report_arrival
from fleettree.live.drift import changed_paths, drift_of
from fleettree.live.fingerprints import fingerprint_of
from fleettree.live.flux_admission import ClaimedHelmRelease
from fleettree.live.flux_drift import release_drift
from fleettree.live.flux_removal import HelmReleaseRemoval
from fleettree.live.flux_waiting import ask_to_reconcile, await_release
from fleettree.live.removal import Removal
from fleettree.live.step import Step, Unfinished
from fleettree.objects.flux_releases import is_via_flux
from fleettree.objects.kinds import FLUX_RELEASE
from fleettree.objects.readiness import removes_itself
from fleettree.ownership.marks import claims_on
from fleettree.stack.bundles import DIGEST, IS_SECRET, SEEN
from fleettree.stack.differences import same_manifest


def manifest_in(inputs: Json) -> Json:
    return dict(json.loads(inputs["manifest"]))


def ensure(step: Step, old_inputs: Json) -> Json:
    api, manifest, settings = step.api(), manifest_in(step.inputs), step.settings
    deadline, wanted = Deadline(settings.timeout), wanted_for(step, api, manifest)
    wanted.vacant = not step.outputs and step.run.vacancies.take(api, step.leaf)
    unchanged = same_manifest(old_inputs, step.inputs)
    if step.known_uid and removes_itself(manifest) and unchanged and api.get(step.leaf.ref) is None:
        return step.outputs | outputs_of(wanted)  # it has run
    try:
        Applier(step, api, deadline).apply([wanted])
        if isinstance(wanted, ClaimedHelmRelease):
            _hand_to_flux(step, wanted, deadline)
        elif settings.wait and not wanted.borrowed:
            await_ready(api, [manifest], deadline)
    except FleetError as error:
        if not wanted.maybe_written:
            raise
        raise Unfinished(error, outputs_of(wanted) | ({} if wanted.written else step.outputs)) from None
    if not wanted.borrowed:
        report_arrival(step, wanted.arrival)
    return outputs_of(wanted)


def _hand_to_flux(step: Step, wanted: ClaimedHelmRelease, deadline: Deadline) -> None:
    api, before, live = wanted.api, wanted.before, wanted.live
    if before and live and not live["spec"].get("suspend"):
        drifted = bool(step.outputs.get("drift") and release_drift(api, live, step.owner.name))
        ask_to_reconcile(api, before, live, force=drifted)
    if step.settings.wait:
        await_release(api, wanted.manifest, deadline)


def wanted_for(step: Step, api: Api, manifest: Json) -> Claimed:
    kind = ClaimedHelmRelease if is_via_flux(manifest) else Claimed
    return kind(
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
        outputs |= _fingerprint(wanted.step, wanted.live)
    return outputs


def _fingerprint(step: Step, live: Json) -> Json:
    if DIGEST not in step.inputs:
        return {}
    return {SEEN: fingerprint_of(live, step.settings.ignore, secret=step.inputs[IS_SECRET])}


def confirm(step: Step) -> Json | None:
    """Gives a leaf's outputs without a write. None if its object is gone, or has lost the claim."""
    if step.outputs.get("borrowed"):
        return step.outputs
    api, manifest = step.api(), manifest_in(step.inputs)
    live = retry(Deadline("30s"), lambda: api.get(step.leaf.ref, manifest["apiVersion"]))
    if live is None:
        return step.outputs if removes_itself(manifest) else None
    if terminating(live) or not _is_claimed(step, api, live):
        return None
    lacks_fingerprint = DIGEST in step.inputs and SEEN not in step.outputs
    if not lacks_fingerprint or changed_paths(api, manifest, step.settings.ignore):
        return step.outputs
    return step.outputs | _fingerprint(step, live)


def _is_claimed(step: Step, api: Api, live: Json) -> bool:
    return not step.own_keys(api).isdisjoint(claims_on(live, api.uid, step.known_uid))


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
        claimed = _is_claimed(step, api, live)
        if not claimed and uid_of(live) != step.known_uid:
            step.report(Action.KEEP, ref, "someone else's object now has this name")
            return None
        seen, drift = _compare(step, api, manifest, live)
        outputs["uid"] = uid_of(live)
        if not drift and claimed:
            return outputs | _drift_under_flux(step, api, live), {}
        return outputs | {"drift": drift or ["its claim"]}, {"manifest": to_json(seen)} if drift else {}

    return retry(Deadline("30s"), attempt)


def _drift_under_flux(step: Step, api: Api, live: Json) -> Json:
    looks = is_via_flux(live) and step.owner.name not in step.run.options.gone
    drift = release_drift(api, live, step.owner.name) if looks else []
    return {"drift": drift} if drift else {}


def _compare(step: Step, api: Api, manifest: Json, live: Json) -> tuple[Json, list[str]]:
    if DIGEST not in step.inputs:
        return drift_of(api, manifest, live, step.settings.ignore)
    same = _fingerprint(step, live)[SEEN] == step.outputs.get(SEEN)
    return manifest, [] if same else ["the fields that fleettree sets"]


def delete(step: Step) -> None:
    if (api := step.api_for_removal()) is None:
        return
    manifest, deadline = manifest_in(step.inputs), step.delete_deadline()
    if step.leaf.ref.group_kind == FLUX_RELEASE:
        HelmReleaseRemoval(step=step, api=api, deadline=deadline).remove(manifest)
    else:
        removal = Removal(step=step, api=api, deadline=deadline)
        removal.withdraw(step.leaf.ref, step.own_keys(api), manifest["apiVersion"], step.known_uid)
