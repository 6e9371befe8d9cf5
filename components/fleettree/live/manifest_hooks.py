"""The life of a Manifest resource whose object is a hook."""

import json
from contextlib import suppress
from dataclasses import replace

from fleettree.changes.actions import Action
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline
from fleettree.live import manifests
from fleettree.live.applier import Applier
from fleettree.live.claiming import Claimed
from fleettree.live.hooks import HookFailed, HookRunner
from fleettree.live.step import Step, Unfinished
from fleettree.objects.hooks import Hook
from fleettree.objects.kinds import Ref
from fleettree.objects.phases import hook_of, is_hook
from fleettree.objects.stages import stage_of, tier_of
from fleettree.ownership.facts import Delete
from fleettree.ownership.marks import claims_on
from fleettree.ownership.verdicts import decide
from fleettree.stack import stored
from fleettree.stack.options import SKIP_HOOKS


def is_hook_step(step: Step) -> bool:
    manifest = manifests.manifest_in(step.inputs)
    with suppress(FleetError):  # state may hold one that is refused today, and was applied as an object
        return is_hook(manifest) and bool(hook_of(manifest))
    return False


def ensure(step: Step, old_inputs: Json) -> Json:
    api, hook = step.api(), hook_of(manifests.manifest_in(step.inputs))
    runner, event = _runner(step, api, step.settings.timeout), _due_event(step, hook, old_inputs)
    if event is None:
        return _claim_leftover(step, api, hook)
    try:
        runner.run([hook], event)
    except FleetError as error:
        if not any(each.maybe_written for each in runner.made):
            raise
        raise Unfinished(error, _outputs(step, api)) from None
    step.report(Action.CREATE, step.leaf.ref, f"as a {event} hook")
    return _outputs(step, api)


def _due_event(step: Step, hook: Hook, old_inputs: Json) -> str | None:
    changed = any(step.inputs.get(key) != old_inputs.get(key) for key in ("manifest", stored.HOOK))
    if not (changed or step.outputs.get(stored.UNFINISHED)):
        return None
    verb = "install" if str(step.leaf) in step.run.intent.installing else "upgrade"
    return next((event for event in hook.events if event.endswith(verb)), None)


def _claim_leftover(step: Step, api: Api, hook: Hook) -> Json:
    """The claim on what an earlier run left follows a renamed cluster, and today's terms."""
    live = api.get(step.leaf.ref, hook.manifest["apiVersion"]) if step.outputs else None
    if live and not step.own_keys(api).isdisjoint(claims_on(live, api.uid, step.known_uid)):
        wanted = replace(manifests.wanted_for(step, api, hook.manifest), overwrite=False)
        Applier(step, api, Deadline(step.settings.timeout)).apply([wanted])
    return _outputs(step, api)


def _outputs(step: Step, api: Api) -> Json:
    """There is no UID, since the object comes and goes."""
    return {"cluster": api.uid, "claim": step.claim(api).key, stored.HOOK_ONLY: True}


def read(step: Step) -> tuple[Json, Json] | None:
    return step.outputs, {}


def delete(step: Step) -> None:
    if (api := step.api_for_removal()) is None:
        return
    own = hook_of(manifests.manifest_in(step.inputs))
    event = next((each for each in own.events if each.endswith("-delete")), None)
    if event and _is_removal(step, api):
        listed = json.loads(step.inputs[stored.HOOK]) if stored.HOOK in step.inputs else [own.manifest]
        try:
            _runner(step, api, step.delete_deadline().duration).run(_in_order(listed), event)
        except HookFailed as error:
            way_out = f"To go on without its hooks, set {SKIP_HOOKS}={_part_name(step)}."
            raise HookFailed(f"{error}. {way_out}") from None
    manifests.delete(step)


def _in_order(listed: list[Json]) -> list[Hook]:
    """Within a wave, a Job comes after its ServiceAccount, whatever their names."""
    ordered = sorted(map(hook_of, listed), key=lambda hook: (hook.weight, *_place(Ref.of(hook.manifest))))
    return [replace(hook, weight=index) for index, hook in enumerate(ordered)]


def _place(ref: Ref) -> tuple[int, int, str]:
    return stage_of(ref), tier_of(ref), ref.name


def _is_removal(step: Step, api: Api) -> bool:
    """Whether the hook's profile is taken off the cluster, and not just the hook out of the files."""
    run = step.run
    if run.has_part(step.owner, step.settings.part) or _part_name(step) in run.options.skip_hooks:
        return False
    if run.wanting(api, step.leaf.ref, step.owner):
        return False  # the cluster goes on under another name
    return isinstance(decide(step.facts(step.leaf.ref.bare_manifest(), step.claim(api))), Delete)


def _runner(step: Step, api: Api, timeout: str) -> HookRunner:
    def wanted_for(manifest: Json) -> Claimed:
        wanted = manifests.wanted_for(step, api, manifest)
        wanted.claim = replace(wanted.claim, leaf=replace(step.leaf, ref=Ref.of(manifest)))
        return wanted

    of = f"{step.settings.part} on {api.name}"
    return HookRunner(step=step, api=api, of=of, timeout=timeout, wanted_for=wanted_for)


def _part_name(step: Step) -> str:
    return step.settings.part.partition(" ")[2]
