"""A chart's hooks: whose their objects are, and running those for deletion."""

import hashlib
from collections.abc import Iterable
from datetime import datetime, timedelta

from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.helm.charts import HOOK
from fleettree.helm.output import objects_in_chart_output
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline
from fleettree.live.records import packed, record_name, records_of
from fleettree.live.release_history import History
from fleettree.objects.kinds import JOB, NAMESPACE, VOLUMES, Ref, annotations_of
from fleettree.ownership.marks import ON_REMOVAL, writers_of
from fleettree.sources.helm_program import HelmError, run_helm
from fleettree.stack.options import SKIP_HOOKS

_RUN_ONCE = {JOB, ("", "Pod")}


def is_hook_of(history: History, live: Json) -> bool:
    """Hooks have no marks, so: the release lists it, Helm wrote it, and not before the release."""
    if not any(Ref.of(each).names(live) for each in history.hooks().values()):
        return False
    first_deployed = history.records[-1].release["info"].get("first_deployed", "")
    written_by_helm = any("helm" in writer.lower() for writer in writers_of(live, HOOK))
    return written_by_helm and not _clearly_before(live["metadata"]["creationTimestamp"], first_deployed)


def _clearly_before(server_time: str, client_time: str) -> bool:
    skew = timedelta(minutes=5)
    return bool(client_time) and datetime.fromisoformat(server_time) + skew < datetime.fromisoformat(
        client_time
    )


def is_lasting_hook(live: Json) -> bool:
    """Such as a Secret that only the first install makes. The release needs it for as long as it lives."""
    return HOOK in annotations_of(live) and Ref.of(live).group_kind not in _RUN_ONCE


def refuse_hook_collisions(history: History, hooks: Iterable[Json], action: str) -> None:
    """Helm deletes whatever has a hook's name before it runs the hook. `action` is such as "upgrade"."""
    for hook in hooks:
        if (live := history.api.get(Ref.of(hook), hook["apiVersion"])) is None:
            continue
        if not is_hook_of(history, live):
            why = "that release did not make. Remove or rename that object"
        elif _holds_data(live) and _is_made_anew(hook, action):
            why = f"would lose all that it holds. Annotate it {ON_REMOVAL}: delete"
        else:
            continue
        raise Refused(
            f"a hook of {history.ref} would replace {Ref.of(live)} on {history.api.name}, which {why}, "
            f"or go without hooks: `hooks: false`, or {SKIP_HOOKS}={history.ref.name} for a removal."
        )


def _holds_data(live: Json) -> bool:
    return (
        Ref.of(live).group_kind in {NAMESPACE, *VOLUMES} and annotations_of(live).get(ON_REMOVAL) != "delete"
    )


def _is_made_anew(hook: Json, action: str) -> bool:
    annotations = annotations_of(hook)
    policy = annotations.get("helm.sh/hook-delete-policy", "before-hook-creation")
    return f"-{action}" in annotations[HOOK].lower() and policy.strip() != "hook-failed"


def run_hooks(history: History, event: str, deadline: Deadline) -> None:
    """Has Helm uninstall a scratch release that holds only these hooks, so that it deletes nothing else."""
    api, ref = history.api, history.ref
    source = history.deployed or history.records[-1]
    hooks: list[Json] = [
        hook | {"events": [event]} for hook in source.hooks if event in hook.get("events", ())
    ]
    if not hooks:
        return
    refuse_hook_collisions(
        history, (o for h in hooks for o in objects_in_chart_output(h["manifest"], ref.namespace)), "delete"
    )
    name = scratch_release(ref).name
    discard_scratch(api, ref)
    info = source.release["info"] | {"status": "deployed"}
    release = source.release | {"name": name, "version": 1, "manifest": "", "hooks": hooks, "info": info}
    labels = {"owner": "helm", "name": name, "status": "deployed", "version": "1"}
    metadata = {"name": record_name(name, 1), "namespace": ref.namespace, "labels": labels}
    api.create(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": metadata,
            "data": packed(release),
        }
    )
    limit = max(deadline.remaining, 1)
    arguments = ["uninstall", f"--namespace={ref.namespace}", f"--timeout={limit:.0f}s", "--", name]
    try:
        run_helm(arguments, kubeconfig=api.transport.kubeconfig, seconds=limit + 10, waits=True)
    except HelmError as error:
        raise HelmError(
            f"the {event} hook {', '.join(hook['name'] for hook in hooks)} of {ref} on {api.name} "
            f"failed: {error}. "
            f"To remove the release without its hooks, set {SKIP_HOOKS}={ref.name}."
        ) from None
    finally:
        discard_scratch(api, ref)


def scratch_release(ref: Ref) -> Ref:
    return Ref.release(ref.namespace, f"fleettree-hooks-{hashlib.sha256(ref.name.encode()).hexdigest()[:16]}")


def discard_scratch(api: Api, ref: Ref) -> None:
    for record in records_of(api, scratch_release(ref)):
        api.delete(record.secret)
