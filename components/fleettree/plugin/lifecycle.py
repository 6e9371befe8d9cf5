"""The plugin's logic, apart from gRPC: what each call of the engine does for each type."""

from dataclasses import replace

from fleettree.changes.actions import Action
from fleettree.errors import HeldBack
from fleettree.formats.json_text import Json
from fleettree.live.step import Step, Unfinished
from fleettree.ownership.leaves import LeafId
from fleettree.plugin import bundles, leaves, markers
from fleettree.plugin.delete_guards import refuse_removal
from fleettree.plugin.leftovers import remove_leftovers
from fleettree.stack import stored
from fleettree.stack.bundles import leaves_in
from fleettree.stack.differences import compare_waits

_KINDS = {stored.MANIFEST: leaves, stored.RELEASE: leaves, stored.MANIFESTS: bundles, stored.MARKER: markers}
_FAILURES = (stored.UNFINISHED, stored.UNREADY)


def check(step: Step) -> None:
    """Never contacts a cluster: an error here would stop every cluster."""
    step.run.updating = True
    for cluster, source in step.sources().items() if "kubeconfigs" in step.inputs else ():
        if source.text is not None and not step.run.frozen(step.owner):
            step.run.connections.learn(cluster, source)


def changed_inputs(type_: str, step: Step, old_inputs: Json) -> list[str]:
    if step.frozen:
        return []
    changed: list[str] = _KINDS[type_].changed_inputs(step, old_inputs) + compare_waits(
        old_inputs, step.inputs
    )
    return changed or [key for key in (*stored.UNSETTLED, stored.UNREADY) if step.outputs.get(key)]


def ensure(type_: str, step: Step, old_inputs: Json) -> Json:
    if old_inputs and step.frozen:
        # The engine retries whatever failed last time. That must wait until the cluster is in a run again.
        noted = any(map(step.outputs.get, _FAILURES))
        return step.outputs if noted else step.outputs | {"drift": ["its last change failed"]}
    try:
        outputs: Json = _KINDS[type_].ensure(step, old_inputs)
    except BaseException as error:
        step.run.failed.add(step.owner)
        _note_failure(step, error)
        raise
    outputs = {key: value for key, value in outputs.items() if key != stored.UNREADY}
    markers.await_end_of_part(step, outputs)
    return outputs


def _note_failure(step: Step, error: BaseException) -> None:
    if isinstance(error, HeldBack):
        step.report(Action.HOLD_BACK, None, str(error))
    if isinstance(error, Unfinished):
        # The engine keeps the error too, but a refresh would clear that.
        error.outputs = error.outputs | {stored.UNFINISHED: True}


def read(type_: str, step: Step) -> tuple[Json, Json] | None:
    run = step.run
    unselected = run.options.passes_over(run.today(step.owner)) or run.options.narrowing.passes_over(
        step.settings.part
    )
    if step.frozen or unselected:
        return step.outputs, {}
    found: tuple[Json, Json] | None = _KINDS[type_].read(step)
    return found


def delete(type_: str, step: Step) -> None:
    step = replace(step, removing=True)
    # These two hold nothing in place, and refuse for themselves.
    if step.settings.role not in ("unfinished", "protect"):
        try:
            refuse_removal(step.run, step.owner)
        except HeldBack as error:
            step.report(Action.HOLD_BACK, None, str(error))
            raise
        remove_leftovers(step, _leaves_of(type_, step))
    _KINDS[type_].delete(step)


def _leaves_of(type_: str, step: Step) -> list[LeafId]:
    if type_ == stored.MARKER:
        return []
    return leaves_in(step.inputs) if type_ == stored.MANIFESTS else [step.leaf]
