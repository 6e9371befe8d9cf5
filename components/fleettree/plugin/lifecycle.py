"""The plugin's logic, apart from gRPC: what each call of the engine does for each type."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from fleettree.changes.actions import Action
from fleettree.errors import HeldBack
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
from fleettree.plugin import markers
from fleettree.plugin.delete_guards import refuse_removal
from fleettree.stack import stored
from fleettree.stack.stored import ResourceSettings

_CONTENT = ("manifest", "release", "values", "awaits", "digest", "refuse")
# The other terms are only remembered, which the engine does without an Update.
_ACTED_ON = ("keep_when", "implicit", "adopt", "wait")


class _Kind(Protocol):
    @property
    def ensure(self) -> Callable[[Step, Json], Json]: ...
    @property
    def read(self) -> Callable[[Step], tuple[Json, Json] | None]: ...
    @property
    def delete(self) -> Callable[[Step], None]: ...


_KINDS: dict[str, _Kind] = {stored.MANIFEST: manifests, stored.RELEASE: releases, stored.MARKER: markers}


def _kind_of(type_: str, step: Step) -> _Kind:
    return manifest_hooks if type_ == stored.MANIFEST and manifest_hooks.is_hook_step(step) else _KINDS[type_]


def check(step: Step) -> None:
    """Never contacts a cluster: an error here would stop every cluster."""
    step.run.updating = True
    for cluster, source in step.sources().items() if "kubeconfigs" in step.inputs else ():
        if source.text is not None and not step.run.frozen(step.owner):
            step.run.connections.learn(cluster, source)


def changed_inputs(type_: str, step: Step, old_inputs: Json) -> list[str]:
    if step.run.frozen(step.owner):
        return []
    changed = [key for key in _CONTENT if _content(step.inputs, key) != _content(old_inputs, key)]
    # The first release ran no hooks, and stored nothing for them.
    if old_inputs.get(stored.HOOK) not in (None, step.inputs.get(stored.HOOK)):
        changed.append(stored.HOOK)
    old = ResourceSettings.parse(old_inputs["terms"])
    renamed = type_ != stored.MARKER and step.outputs.get("claim") != claim_key(step.run.fleet, step.leaf)
    if renamed or any(getattr(old, name) != getattr(step.settings, name) for name in _ACTED_ON):
        changed.append("terms")
    return changed or [key for key in stored.UNSETTLED if step.outputs.get(key)]


def _content(inputs: Json, key: str) -> object:
    """Leaves out the flag on an awaited hook, which the first release did not store."""
    value = inputs.get(key)
    return value.replace(f'"{stored.HOOK}":true,', "") if value and key == "awaits" else value


def ensure(type_: str, step: Step, old_inputs: Json) -> Json:
    if old_inputs and step.run.frozen(step.owner):
        # The engine retries whatever failed last time. That must wait until the cluster is in a run again.
        return step.outputs | {"drift": ["its last change failed"]}
    try:
        markers.await_earlier_waves(step)
        outputs = _kind_of(type_, step).ensure(step, old_inputs)
    except BaseException as error:
        step.run.failed.add(step.owner)
        _note_failure(type_, step, error)
        raise
    has_object = type_ != stored.MARKER and not outputs.get(stored.HOOK_ONLY)
    if has_object and all(each.subject != str(step.leaf.ref) for each in step.reported):
        step.report(_action_taken(step, outputs), step.leaf.ref)
    return {key: value for key, value in outputs.items() if key != stored.UNFINISHED}


def _note_failure(type_: str, step: Step, error: BaseException) -> None:
    if isinstance(error, HeldBack):
        step.report(Action.HOLD_BACK, None, str(error))
    if isinstance(error, Unfinished):
        # The engine keeps the error too, but a refresh would clear that.
        error.outputs = error.outputs | {stored.UNFINISHED: True}
        if type_ != stored.MARKER:
            step.report(Action.UNFINISH, step.leaf.ref)


def _action_taken(step: Step, outputs: Json) -> Action:
    if outputs.get("borrowed"):
        return Action.BORROW
    if str(step.leaf) in step.run.intent.arriving:
        return Action.MOVE
    if step.outputs:
        return Action.UPDATE
    return Action.ADOPT if outputs.get("adopted") else Action.CREATE


def read(type_: str, step: Step) -> tuple[Json, Json] | None:
    run = step.run
    unseen = type_ != stored.MARKER and step.leaf.cluster in run.options.gone
    if unseen or run.frozen(step.owner) or run.options.passes_over(run.today(step.owner)):
        return step.outputs, {}
    try:
        return _kind_of(type_, step).read(step)
    except Unreachable as error:
        if not run.options.skip_unreachable:
            raise
        # A failed Read would end the whole run.
        step.warn(f"not refreshed: {error}")
        return step.outputs, {}


def delete(type_: str, step: Step) -> None:
    step = replace(step, removing=True)
    is_leaf = type_ != stored.MARKER
    if is_leaf and step.run.lives_on(step.leaf):
        return
    try:
        # These two hold nothing in place, and refuse for themselves.
        if step.settings.role not in ("unfinished", "protect"):
            refuse_removal(step.run, step.owner)
    except HeldBack as error:
        step.report(Action.HOLD_BACK, None, str(error))
        raise
    if not (is_leaf and _lets_go_unseen(step)):
        _kind_of(type_, step).delete(step)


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
