"""The life of a Marker resource. Most only order other resources; some wait or refuse."""

import json
from functools import partial

from fleettree.changes.refusals import describe_protection
from fleettree.errors import FleetError, HeldBack, Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.errors import ApiError, BadKubeconfig, Unreachable
from fleettree.kube.waiting import Deadline, wait_for
from fleettree.live.health import await_healthy
from fleettree.live.step import Step, Unfinished
from fleettree.objects.kinds import SERVICE, Ref
from fleettree.plugin import identity
from fleettree.stack.differences import compare_terms
from fleettree.stack.stored import UNREADY


def changed_inputs(step: Step, old_inputs: Json) -> list[str]:
    return compare_terms(old_inputs, step.inputs)


def ensure(step: Step, _old_inputs: Json) -> Json:
    if reason := step.inputs.get("refuse"):
        raise HeldBack(reason)
    if step.settings.role == "identity":
        return identity.pin(step)
    deadline = Deadline(step.settings.timeout)
    if step.settings.role == "control-plane" and step.settings.wait:
        wait_for(deadline, partial(_why_silent, step))
        return {"cluster": step.connect(step.owner.name).uid}
    return {}


def await_end_of_part(step: Step, outputs: Json) -> None:
    """A part's last resource does this: the marker `ready`, or else its last bundle or release."""
    awaits = json.loads(step.inputs.get("awaits", "[]"))
    try:
        await_healthy(step.connect, step.owner.name, awaits, Deadline(step.settings.timeout))
    except BaseException as error:
        step.run.failed.add(step.owner)
        if not isinstance(error, FleetError):
            raise
        # In state with its error, so that the next run waits again even if nothing has changed.
        raise Unfinished(error, outputs | {UNREADY: True}) from None


def await_earlier_waves(step: Step) -> None:
    """A leaf of a later wave does this before it writes."""
    for wave in step.run.intent.waves:
        if step.name in wave["leaves"]:
            await_healthy(step.connect, step.owner.name, wave["awaits"], Deadline(step.settings.timeout))


def _why_silent(step: Step) -> str | None:
    try:
        step.connect(step.owner.name, step.outputs.get("cluster", ""), again=True)
    except BadKubeconfig:
        raise
    except (Unreachable, ApiError) as error:
        return f"the control plane of {step.owner} does not answer: {error}"
    return None


def read(step: Step) -> tuple[Json, Json] | None:
    return step.outputs, {}


def delete(step: Step) -> None:
    run, role = step.run, step.settings.role
    if role == "identity":
        identity.confirm(step)
    if role == "protect" and run.retired(step.owner):
        raise Refused(describe_protection(step.owner))
    if role == "unfinished" and not run.options.supervised:
        raise Refused(
            "an earlier `fleettree` run was cut short, so the state may not know all that the fleet has. "
            "Run `fleettree up` or `fleettree destroy` once: they recover it from the clusters."
        )
    if role == "unfinished" and run.options.unsearched:
        raise Refused(f"recovery is not complete, and the next run tries again: {run.options.unsearched}")
    if role == "control-plane" and run.retired(step.owner) and not run.options.detaches(step.owner):
        _name_load_balancers(step)


def _name_load_balancers(step: Step) -> None:
    """They outlive their cluster in the cloud, and can keep its network from being deleted."""
    name = step.owner.name
    if name in {*step.run.options.gone, *step.run.options.handed_over, *step.run.silent}:
        return
    try:
        services = step.connect(name, step.outputs.get("cluster", "")).list_kind(SERVICE, whole=True)
    except FleetError as error:
        if step.outputs:
            step.warn(f"{name} could not be asked for LoadBalancer Services: {error}")
        return
    if left := [str(Ref.of(each)) for each in services if each["spec"].get("type") == "LoadBalancer"]:
        step.warn(
            f"{name} still has {some(left, 20)}, of type LoadBalancer. Their load balancers may outlive it."
        )
