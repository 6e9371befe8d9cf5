"""Why a workload's Pods do not come up, in the cluster's own words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, uid_of
from fleettree.kube.errors import ApiError
from fleettree.objects.kinds import JOB, POD, WORKLOADS, Ref, annotations_of, labels_of
from fleettree.objects.readiness import condition

_MOMENT = 3  # in which a controller clears what was true of the version before
# For how many seconds a container may wait for this reason. Any other may pass, and lasts to the timeout.
_PATIENCE = {
    "CrashLoopBackOff": _MOMENT,
    "InvalidImageName": 0,
    "ErrImageNeverPull": 0,
    "ImagePullBackOff": 30,  # a registry may be throttling
}
_DENIALS = ("exceeded quota", "failed quota", "violates PodSecurity", "denied the request", "denied request")
_REVISION = "deployment.kubernetes.io/revision"


@dataclass(frozen=True)
class Trouble:
    text: str
    patience: float = math.inf  # the seconds after which waiting is given up


def trouble_of(api: Api, live: Json) -> Trouble | None:
    """Finds the most hopeless one."""
    if Ref.of(live).group_kind not in {POD, *WORKLOADS}:
        return None
    try:
        return min(_troubles(api, live), key=lambda each: each.patience, default=None)
    except ApiError:
        return None  # a user may be allowed to write workloads, but not to list Pods


def _troubles(api: Api, live: Json) -> Iterator[Trouble]:
    if Ref.of(live).group_kind == POD:
        yield from _of_pod(live)
        return
    maker = _newest_replica_set(api, live) if live["kind"] == "Deployment" else live
    if maker is None:
        return
    pods = [pod for pod in _children(api, POD, maker) if _is_current(pod, maker)]
    for pod in pods:
        for trouble in _of_pod(pod):
            retried = Ref.of(live).group_kind == JOB and "CrashLoopBackOff" in trouble.text
            yield Trouble(trouble.text) if retried else trouble  # a Job has its own limit for retries
    if denial := _denial(api, maker, has_pods=bool(pods)):
        # While old Pods remain, the quota that they use may yet come free.
        hopeless = any(words in denial for words in _DENIALS) and not _is_freeing_quota(live)
        yield Trouble(denial, _MOMENT if hopeless else math.inf)


def _of_pod(pod: Json) -> Iterator[Trouble]:
    status = pod.get("status") or {}
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        if reason := (waiting := container.get("state", {}).get("waiting", {})).get("reason"):
            words = ": ".join(filter(None, (reason, waiting.get("message"))))
            # One or two crashes often mean no more than that something it needs started later.
            young = reason == "CrashLoopBackOff" and container.get("restartCount") in (1, 2)
            patience = math.inf if young else _PATIENCE.get(reason, math.inf)
            yield Trouble(f"container {container['name']} of {Ref.of(pod)} is in {words}", patience)
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        yield Trouble(f"{Ref.of(pod)} is {scheduled.get('reason')}: {scheduled.get('message')}")


def _newest_replica_set(api: Api, deployment: Json) -> Json | None:
    revision = annotations_of(deployment).get(_REVISION)
    sets = _children(api, ("apps", "ReplicaSet"), deployment)
    return next((each for each in sets if annotations_of(each).get(_REVISION) == revision), None)


def _children(api: Api, kind: tuple[str, str], owner: Json) -> list[Json]:
    labels = owner["spec"].get("selector", {}).get("matchLabels", {})
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return [
        each
        for each in api.list_kind(kind, Ref.of(owner).namespace, selector, whole=True)
        if any(parent["uid"] == uid_of(owner) for parent in each["metadata"].get("ownerReferences", ()))
        and not each["metadata"].get("deletionTimestamp")
    ]


def _is_current(pod: Json, owner: Json) -> bool:
    """A crashing Pod of the version before must not fail the change that mends it."""
    if owner["kind"] == "StatefulSet":
        return bool(labels_of(pod).get("controller-revision-hash") == owner["status"].get("updateRevision"))
    if owner["kind"] == "DaemonSet":
        generation = annotations_of(owner).get("deprecated.daemonset.template.generation")
        return labels_of(pod).get("pod-template-generation") == generation
    return True


def _denial(api: Api, owner: Json, *, has_pods: bool) -> str | None:
    """Only a ReplicaSet has a condition for Pods that it may not create. The others write an Event."""
    if owner["kind"] == "ReplicaSet":
        return condition(owner, "ReplicaFailure").get("message")
    if has_pods:
        return None
    events = api.transport.request(
        "GET",
        f"/api/v1/namespaces/{Ref.of(owner).namespace}/events",
        "list events",
        query={"fieldSelector": f"involvedObject.uid={uid_of(owner)}"},
    )
    newest = max(events.get("items") or [{}], key=lambda each: each.get("lastTimestamp") or "")
    return newest.get("message") if newest.get("reason") == "FailedCreate" else None


def _is_freeing_quota(live: Json) -> bool:
    status = live.get("status") or {}
    return bool(
        status.get("terminatingReplicas") or 0 < status.get("updatedReplicas", 0) < status.get("replicas", 0)
    )
