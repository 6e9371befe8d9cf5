"""The life of one leaf, whether it is a resource of its own or a member of a bundle."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from fleettree.changes.actions import Action
from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable
from fleettree.live import manifest_hooks, manifests, releases
from fleettree.live.step import Step, Unfinished
from fleettree.ownership.facts import NotOurs, Unclaim
from fleettree.ownership.marks import Claim, claim_key
from fleettree.ownership.rules.borrowed import Borrowed
from fleettree.ownership.rules.gone import ClusterGone
from fleettree.ownership.rules.other_shard import InOtherShard
from fleettree.ownership.verdicts import decide
from fleettree.plugin.markers import await_earlier_waves
from fleettree.stack import stored
from fleettree.stack.bundles import DIGEST, SEEN
from fleettree.stack.differences import compare_leaf_inputs

_SETTLED_BY_A_WRITE = (stored.UNFINISHED, stored.REDO, stored.STALE)


class _Kind(Protocol):
    @property
    def ensure(self) -> Callable[[Step, Json], Json]: ...
    @property
    def read(self) -> Callable[[Step], tuple[Json, Json] | None]: ...
    @property
    def delete(self) -> Callable[[Step], None]: ...


def _kind_of(step: Step) -> _Kind:
    if step.leaf.is_release:
        return releases
    return manifest_hooks if DIGEST not in step.inputs and manifest_hooks.is_hook_step(step) else manifests


def changed_inputs(step: Step, old_inputs: Json) -> list[str]:
    changed = reasons_to_write(step, old_inputs) or (["uid"] if _needs_a_look(step) else [])
    if not changed and step.run.lives_on(step.leaf):  # a refresh asks this too, of leaves that will go
        step.run.recorded.add(step.leaf)
    return changed


def reasons_to_write(step: Step, old_inputs: Json) -> list[str]:
    if not old_inputs:
        return ["manifest"]
    changed = compare_leaf_inputs(old_inputs, step.inputs)
    if step.outputs.get("claim") != claim_key(step.run.fleet, step.leaf) and "terms" not in changed:
        changed.append("terms")
    unsettled = [key for key in stored.UNSETTLED if step.outputs.get(key)]
    return changed or unsettled or (["claim"] if step.name in step.run.doubted else [])


def _needs_a_look(step: Step) -> bool:
    return step.name in step.run.maybe_removed and not step.outputs.get(stored.HOOK_ONLY)


def with_inherited(step: Step, old_inputs: Json) -> tuple[Step, Json]:
    """A leaf that is new to this resource goes on from the record that another resource has of it."""
    record = None if old_inputs else step.run.intent.inherited.get(step.name)
    if record is None:
        return step, old_inputs
    # The program may have read that record before this run's refresh.
    drift = {"drift": step.run.drift[step.name]} if step.name in step.run.drift else {}
    return replace(step, outputs=record["outputs"] | drift), record["inputs"]


def ensure(step: Step, old_inputs: Json) -> Json:
    handed_over = not old_inputs
    step, old_inputs = with_inherited(step, old_inputs)
    outputs = None if reasons_to_write(step, old_inputs) else step.outputs
    lacks_fingerprint = handed_over and DIGEST in step.inputs and SEEN not in step.outputs
    if outputs and (lacks_fingerprint or _needs_a_look(step)):
        outputs = releases.confirm(step) if step.leaf.is_release else manifests.confirm(_with_text(step))
    if outputs is None:
        outputs = _write(_with_text(step), old_inputs)
    step.run.recorded.add(step.leaf)
    return {key: value for key, value in outputs.items() if key != SEEN or DIGEST in step.inputs}


def _with_text(step: Step) -> Step:
    return replace(step, inputs=inputs_with_text(step))


def inputs_with_text(step: Step) -> Json:
    if DIGEST not in step.inputs:
        return step.inputs
    if (text := step.run.texts.get(step.inputs[DIGEST])) is None:
        raise Refused(f"the program has not given the manifest of {step.leaf.ref}. Run `up` again")
    return step.inputs | {"manifest": text}


def _write(step: Step, old_inputs: Json) -> Json:
    if step.outputs.get(stored.STALE):
        old_inputs = old_inputs | {DIGEST: ""}  # what the state has was never written
    try:
        await_earlier_waves(step)
        outputs = _kind_of(step).ensure(step, old_inputs)
    except Unfinished as error:
        # After a cluster's rename, the object may still carry the claim under the old name.
        earlier = {"claim": step.outputs["claim"]} if "claim" in step.outputs else {}
        error.outputs = error.outputs | earlier | {stored.UNFINISHED: True}
        step.report(Action.UNFINISH, step.leaf.ref)
        raise
    if not outputs.get(stored.HOOK_ONLY) and (step.leaf.cluster, str(step.leaf.ref)) not in step.reported:
        step.report(_action_taken(step, outputs), step.leaf.ref)
    if digest := step.run.intent.pending_creates.get(step.name):
        outputs = outputs | {stored.WRITTEN_AFTER: digest}
    return {key: value for key, value in outputs.items() if key not in _SETTLED_BY_A_WRITE}


def _action_taken(step: Step, outputs: Json) -> Action:
    if outputs.get("borrowed"):
        return Action.BORROW
    if str(step.leaf) in step.run.intent.arriving:
        return Action.MOVE
    if step.outputs:
        return Action.UPDATE
    return Action.ADOPT if outputs.get("adopted") else Action.CREATE


def read(step: Step) -> tuple[Json, Json] | None:
    if step.leaf.cluster in step.run.options.gone:
        return step.outputs, {}
    try:
        found = _kind_of(step).read(step)
    except Unreachable as error:
        if not step.run.options.skip_unreachable:
            raise
        # A failed Read would end the whole run.
        step.warn(f"not refreshed: {error}")
        return step.outputs, {}
    if drift := found[0].get("drift") if found else ["it is missing"]:
        step.run.drift[step.name] = drift
    return found


def delete(step: Step) -> None:
    step = replace(step, removing=True)
    if not (_is_handed_over(step) or _lets_go_unseen(step)):
        _kind_of(step).delete(step)


def _is_handed_over(step: Step) -> bool:
    """Whether another resource of this stack has the leaf now. Raises if one should, and does not."""
    run = step.run
    if step.leaf in run.recorded:
        return True
    if not run.updating:
        newest = run.states.own().by_leaf.get(step.leaf)
        if newest and newest.holder != step.resource:
            return True
    # Under `up --target` the engine may check no resource, so that the run looks like a destroy.
    if run.lives_on(step.leaf) or step.name in run.intent.inherited:
        raise Refused(
            f"{step.leaf.ref} is still wanted, and the resource that takes it over has not run. "
            "Run again without --target or --run-program."
        )
    return False


def _lets_go_unseen(step: Step) -> bool:
    """Some verdicts need no look at the cluster, which may not answer."""
    claim = Claim(step.run.fleet, step.leaf, "", shard=step.run.shard)
    verdict = decide(step.facts(step.leaf.ref.bare_manifest(), claim))
    if isinstance(verdict, Unclaim | NotOurs) and isinstance(
        verdict.reason, ClusterGone | Borrowed | InOtherShard
    ):
        step.report_staying(step.leaf.ref, verdict)
        return True
    return False
