"""Deletes one object, waits until it is gone, and explains it if it stays."""

from contextlib import suppress

from fleettree.changes.actions import Action
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating, uid_of
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, wait_for
from fleettree.live.step import Step
from fleettree.objects.kinds import Ref
from fleettree.stack.options import RELEASE_FINALIZERS


def delete_and_wait(step: Step, api: Api, live: Json, deadline: Deadline) -> None:
    """Every delete of an object goes through here, so that what a run reports as deleted is true."""
    if terminating(live) or not api.delete(live):
        await_gone(step, api, live, deadline, ours=True)
    step.run.deleted.add(uid_of(live))
    step.report(Action.DELETE, Ref.of(live))


def await_gone(step: Step, api: Api, doomed: Json, deadline: Deadline, *, ours: bool = False) -> None:
    def why_not_gone() -> str | None:
        live = api.get(Ref.of(doomed), doomed["apiVersion"])
        if live is None or uid_of(live) != uid_of(doomed):
            return None
        finalizers = live["metadata"].get("finalizers", [])
        remaining = [each for each in finalizers if each not in step.run.options.release_finalizers]
        if ours and remaining != finalizers:
            with suppress(ApiError):  # the next look shows whether it worked
                api.patch(live, {"metadata": {"finalizers": remaining}})
        return _why_stuck(step, api, live, ours)

    wait_for(deadline, why_not_gone)


def _why_stuck(step: Step, api: Api, live: Json, ours: bool) -> str:
    finalizers = live["metadata"].get("finalizers", [])
    holders = [f"the finalizer {name} (set by {_setter(live, name)})" for name in finalizers]
    conditions = (live.get("status") or {}).get("conditions") or () if live["kind"] == "Namespace" else ()
    holders += [each["message"] for each in conditions if each.get("status") == "True"]
    held_by = "; ".join(holders) or "its grace period"
    text = f"{Ref.of(live)} on {api.name} is still being deleted, held by: {held_by}."
    if not finalizers:
        return f"{text} Run again once that has passed."
    if not ours:
        return f"{text} Its name is free again once whoever holds it lets go."
    cluster = step.owner.cluster
    retire = f"`fleettree retire {cluster} --release-finalizer {finalizers[0]}` or " if cluster else ""
    return (
        f"{text} Get that controller running and run again. Or, to give up on its clean-up, use "
        f"{retire}{RELEASE_FINALIZERS}={finalizers[0]}."
    )


def _setter(live: Json, finalizer: str) -> str:
    for entry in live["metadata"].get("managedFields", ()):
        if f'v:"{finalizer}"' in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:finalizers", {}):
            return str(entry.get("manager"))
    return "Kubernetes" if finalizer in ("foregroundDeletion", "orphan") else "an unknown writer"
