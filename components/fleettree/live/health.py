"""Whether a profile's objects on a cluster are the wanted ones, and are healthy."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline, wait_for
from fleettree.live.awaiting import await_ready, awaited_in_release, binds_on_first_use
from fleettree.live.chart_rendering import content_digest
from fleettree.live.drift import changed_paths
from fleettree.live.pod_trouble import trouble_of
from fleettree.live.records import records_of
from fleettree.live.release_history import History
from fleettree.live.releases import object_drift
from fleettree.objects.hooks import runs_once
from fleettree.objects.kinds import CLUSTER_API_CLUSTER, RELEASE, Ref
from fleettree.objects.phases import Phase, is_hook, phase_of
from fleettree.objects.readiness import Failed, condition, removes_itself, why_not_done, why_not_ready
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.planning.plan import Leaf
from fleettree.stack.stored import HOOK

_REPLICATED = {("apps", "Deployment"), ("apps", "StatefulSet")}
_DAEMON_SET = ("apps", "DaemonSet")


def await_healthy(
    connect: Callable[[str], Api], cluster: str, awaits: list[Json], deadline: Deadline
) -> None:
    """Waits for a part's objects and releases, and then for its health checks."""
    for target in sorted({each["target"] for each in awaits}):
        api = connect(cluster if target == "cluster" else MANAGEMENT)
        here = [each for each in awaits if each["target"] == target]
        await_ready(api, [each for awaited in here for each in _objects_of(api, awaited)], deadline)
        for check in (each for each in here if "jsonPath" in each):
            wait_for(deadline, partial(why_check_fails, api, check))


def _objects_of(api: Api, awaited: Json) -> list[Json]:
    if "object" not in awaited or awaited.get(HOOK):
        return []
    if (ref := Ref.of(awaited["object"])).group_kind != RELEASE:
        return [awaited["object"]]
    listed = (each for record in records_of(api, ref)[-1:] for each in record.revision.objects)
    return awaited_in_release(listed, jobs=awaited.get("jobs", False))


def why_not_current(api: Api, root: Path, leaf: Leaf) -> str | None:
    """Why what is live is not what the leaf wants."""
    ref = leaf.id.ref
    if leaf.id.is_release:
        history = History(api, ref)
        if not (history.records and history.has_deployed(content_digest(root, leaf.body))):
            return f"{ref} is not at the wanted version"
        return next(object_drift(api, leaf.body, history.records[-1].revision.objects), None)
    if is_hook(leaf.body):
        return _why_hook_not_done(api, leaf.body)
    paths = changed_paths(api, leaf.body, leaf.ignore)
    if paths is None and not removes_itself(leaf.body):
        return f"{ref} is missing"
    return f"{ref} differs in {some(paths)}" if paths else None


def _why_hook_not_done(api: Api, manifest: Json) -> str | None:
    """Its object comes and goes. One that is there tells of a run in another shard, or of an earlier run."""
    if not runs_once(manifest) or phase_of(manifest) in (Phase.PRE_DELETE, Phase.POST_DELETE):
        return None
    live = api.get(Ref.of(manifest), manifest["apiVersion"])
    try:
        return why_not_done(live) if live else None
    except Failed as error:
        return str(error)


def why_unhealthy(api: Api, live: Json) -> str | None:
    """Whether it works now. That asks more than a run waits for, and gives the Pods' own words."""
    try:
        reason = why_not_ready(live) or _why_not_working(live)
    except Failed as error:
        reason = str(error)
    if reason is None or binds_on_first_use(api, live):
        return None
    trouble = trouble_of(api, live)
    return f"{reason}: {trouble.text}" if trouble and trouble.text not in reason else reason


def _why_not_working(live: Json) -> str | None:
    """A run does not wait for these, since it could not hurry them."""
    ref, status = Ref.of(live), live.get("status") or {}
    if ref.group_kind in _REPLICATED:  # paused, or updated by hand
        ready, wanted = status.get("readyReplicas", 0), live["spec"].get("replicas", 1)
        return f"{ref} is not ready: readyReplicas is {ready} of {wanted}" if ready < wanted else None
    if ref.group_kind == CLUSTER_API_CLUSTER:
        found = condition(live, "Available") or condition(live, "Ready")
        if found.get("status") != "True":
            return (
                f"{ref} is not ready: {found.get('message') or found.get('reason') or 'it does not say why'}"
            )
    return None


def why_idle(live: Json) -> str | None:
    """A workload that wants no Pod counts as healthy, since that may be meant. It is still worth saying."""
    ref = Ref.of(live)
    if ref.group_kind == _DAEMON_SET and (live.get("status") or {}).get("desiredNumberScheduled") == 0:
        return f"{ref} has no Pods: no node matches it"
    if ref.group_kind in _REPLICATED and live["spec"].get("replicas") == 0:
        return f"{ref} has no Pods: it is scaled to zero"
    return None


def why_check_fails(api: Api, check: Json) -> str | None:
    import jsonpath  # slow to import, and few fleets have health checks

    ref = Ref(
        check["apiVersion"].rpartition("/")[0], check["kind"], check.get("namespace", ""), check["name"]
    )
    if (live := api.get(ref, check["apiVersion"])) is None:
        return f"the health check finds no {ref} on {api.name}"
    found = jsonpath.findall(check["jsonPath"], live)
    # YAML reads a condition's True as a boolean.
    if found and all(str(each) == str(check.get("equals", each)) for each in found):
        return None
    wanted = f", not {check['equals']!r}" if "equals" in check else ""
    shown = "another value" if found and ref.kind == "Secret" else some(map(repr, found)) or "nothing"
    return f"the health check {check['jsonPath']} of {ref} on {api.name} finds {shown}{wanted}"
