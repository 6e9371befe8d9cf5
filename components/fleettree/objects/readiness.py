"""Whether an object is ready, and if not, why. The rules are those of Kubernetes' kstatus library.

They differ in these: a Job must complete, a failed Pod is a failure, and a paused Deployment is ready.
"""

from collections.abc import Callable

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.objects.flux_releases import REQUESTED_AT
from fleettree.objects.kinds import (
    CLUSTER_API_CLUSTER,
    CRD,
    FLUX_CHART,
    FLUX_RELEASE,
    FLUX_REPOSITORY,
    JOB,
    POD,
    SERVICE,
    VOLUME_CLAIM,
    Kind,
    Ref,
    annotations_of,
)

_NO_PROGRESS_DEADLINE = 2**31 - 1


class Failed(FleetError):
    """Waiting longer cannot help."""


def has_readiness(ref: Ref) -> bool:
    return ref.group_kind in _RULES or not ref.built_in


def why_not_ready(live: Json) -> str | None:
    """Raises Failed when waiting longer cannot help."""
    ref = Ref.of(live)
    if ref.group_kind == FLUX_REPOSITORY and live["spec"].get("type") == "oci":
        return None  # Flux never looks at it, so its status keeps the CRD's default of "not seen yet"
    rule = _RULES.get(ref.group_kind, _conventional)
    # A Job that has failed may be removing itself, and would count as done once it is gone.
    reason = rule(live) if has_failed(live) else _unseen(live) or rule(live)
    return reason and f"{ref} is not ready: {reason}"


def why_not_done(live: Json) -> str | None:
    """A Job or Pod that is a hook must run to its end."""
    if has_failed(live):
        return why_not_ready(live)
    done = _status(live).get("phase") == "Succeeded" or _while_true(live, "Complete")
    return None if done else f"{Ref.of(live)} has not completed"


def has_failed(live: Json) -> bool:
    kind = Ref.of(live).group_kind
    if kind == JOB:
        return _while_true(live, "Failed") is not None
    return kind == POD and _status(live).get("phase") == "Failed"


def removes_itself(manifest: Json) -> bool:
    return Ref.of(manifest).group_kind == JOB and "ttlSecondsAfterFinished" in (manifest.get("spec") or {})


def _status(live: Json) -> Json:
    return status if isinstance(status := live.get("status"), dict) else {}


def condition(live: Json, name: str) -> Json:
    listed = _status(live).get("conditions") or ()
    return next((each for each in listed if isinstance(each, dict) and each.get("type") == name), {})


def _explained(found: Json) -> str:
    return str(found.get("message") or found.get("reason") or f"{found['type']} is {found.get('status')}")


def _while_true(live: Json, name: str) -> str | None:
    found = condition(live, name)
    return _explained(found) if found.get("status") == "True" else None


def _until_true(live: Json, name: str) -> str | None:
    found = condition(live, name)
    if found.get("status") == "True":
        return None
    return _explained(found) if found else f"it has no {name} condition yet"


def _unseen(live: Json) -> str | None:
    if live["metadata"].get("deletionTimestamp"):
        return "it is being deleted"
    observed, generation = _status(live).get("observedGeneration"), live["metadata"].get("generation")
    # Flux's controllers advance it only when they stop trying, and say meanwhile what is wrong.
    ready = condition(live, "Ready")
    trying = ready.get("observedGeneration") == generation and ready.get("status") != "True"
    if isinstance(observed, int) and generation and observed != generation and not trying:
        return "its controller has not seen the change yet"
    return None


def _conventional(live: Json) -> str | None:
    """Most custom kinds have none of these conditions, and count as ready."""
    if stalled := _while_true(live, "Stalled"):
        raise Failed(f"{Ref.of(live)} is stalled: {stalled}")
    if reconciling := _while_true(live, "Reconciling"):
        return reconciling
    ready = condition(live, "Ready")
    return _explained(ready) if ready.get("status") in ("False", "Unknown") else None


def _short(live: Json, wanted: int, *fields: str) -> str | None:
    status = _status(live)
    short = [
        f"{field} is {status.get(field, 0)} of {wanted}" for field in fields if status.get(field, 0) < wanted
    ]
    return ", ".join(short) or None


def _replicas(live: Json, *fields: str) -> str | None:
    wanted = live["spec"].get("replicas", 1)
    extra = _status(live).get("replicas", 0) - wanted
    return _short(live, wanted, *fields) or (f"{extra} old Pods remain" if extra > 0 else None)


def _deployment(live: Json) -> str | None:
    if live["spec"].get("paused"):
        return None  # nothing is coming
    progress = condition(live, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        raise Failed(f"{Ref.of(live)} failed: ProgressDeadlineExceeded: {_explained(progress)}")
    if short := _replicas(live, "updatedReplicas", "availableReplicas", "readyReplicas"):
        return _while_true(live, "ReplicaFailure") or short
    has_deadline = live["spec"].get("progressDeadlineSeconds", _NO_PROGRESS_DEADLINE) != _NO_PROGRESS_DEADLINE
    if has_deadline and progress.get("reason") != "NewReplicaSetAvailable":
        return "its new ReplicaSet is not available yet"
    return _until_true(live, "Available")


def _stateful_set(live: Json) -> str | None:
    strategy, status = live["spec"].get("updateStrategy", {}), _status(live)
    if strategy.get("type") == "OnDelete":
        return None
    if short := _replicas(live, "readyReplicas"):
        return short
    wanted = live["spec"].get("replicas", 1)
    if (partition := strategy.get("rollingUpdate", {}).get("partition")) is not None:
        return _short(live, wanted - partition, "updatedReplicas")
    updating = status.get("currentRevision") != status.get("updateRevision")
    return _short(live, wanted, "currentReplicas") or ("its Pods are being updated" if updating else None)


def _daemon_set(live: Json) -> str | None:
    status = _status(live)
    if "observedGeneration" not in status:
        return "its controller has not seen it yet"
    fields = ["currentNumberScheduled", "numberAvailable", "numberReady"]
    if live["spec"].get("updateStrategy", {}).get("type") != "OnDelete":
        fields.append("updatedNumberScheduled")
    return _short(live, status.get("desiredNumberScheduled", 0), *fields)


def _replica_set(live: Json) -> str | None:
    failure = _while_true(live, "ReplicaFailure")
    return failure or _replicas(live, "fullyLabeledReplicas", "availableReplicas", "readyReplicas")


def _job(live: Json) -> str | None:
    if failure := _while_true(live, "Failed"):
        raise Failed(f"{Ref.of(live)} failed: {failure}")
    return None if live["spec"].get("suspend") else _until_true(live, "Complete")


def _pod(live: Json) -> str | None:
    phase = _status(live).get("phase")
    if phase == "Failed":
        raise Failed(f"{Ref.of(live)} failed")
    return None if phase == "Succeeded" else _until_true(live, "Ready")


def _service(live: Json) -> str | None:
    unassigned = live["spec"].get("type") == "LoadBalancer" and not live["spec"].get("clusterIP")
    return "it has no cluster IP" if unassigned else None


def _volume_claim(live: Json) -> str | None:
    phase = _status(live).get("phase", "Pending")
    return None if phase == "Bound" else f"it is {phase}, not Bound"


def _definition(live: Json) -> str | None:
    for found in (condition(live, "NamesAccepted"), condition(live, "Established")):
        if found.get("status") == "False" and found.get("reason") != "Installing":
            raise Failed(f"{Ref.of(live)} failed: {_explained(found)}")
    return _until_true(live, "Established")


def _flux_release(live: Json) -> str | None:
    if live["spec"].get("suspend"):
        return None  # nothing is coming
    generation = live["metadata"]["generation"]
    if condition(live, "Ready").get("observedGeneration", generation) < generation:
        return "Flux has not seen the change yet"
    if asked := _unanswered_request(live):
        return asked
    if live["spec"].get("valuesFrom"):
        live = _without_messages(live)
    if _has_given_up(live):
        released = condition(live, "Released")  # after a rollback, Ready only says that it worked
        cause = released if released.get("status") == "False" else condition(live, "Ready")
        raise Failed(f"{Ref.of(live)} is not ready: {_explained(cause or condition(live, 'Stalled'))}")
    return _until_true(live, "Ready") or _while_true(live, "Reconciling")


def _has_given_up(live: Json) -> bool:
    """Flux repeats for ever, and does not count, a failure before Helm's record, as of a bad template."""
    counted = _status(live).get("installFailures") or _status(live).get("upgradeFailures")
    failed = condition(live, "Ready").get("reason") in ("InstallFailed", "UpgradeFailed")
    return bool(_while_true(live, "Stalled")) or (failed and not counted)


def _flux_source(live: Json) -> str | None:
    if asked := _unanswered_request(live):
        return asked
    fetch = condition(live, "FetchFailed")
    current = fetch.get("observedGeneration") == live["metadata"]["generation"]
    if current and fetch.get("status") == "True" and fetch.get("reason") != "NoSourceArtifact":
        raise Failed(f"{Ref.of(live)} is not ready: {_explained(fetch)}")
    return _conventional(live)


def _unanswered_request(live: Json) -> str | None:
    asked = annotations_of(live).get(REQUESTED_AT)
    if live["spec"].get("suspend") or asked in (None, _status(live).get("lastHandledReconcileAt")):
        return None
    return "Flux has not tried again yet"


def _without_messages(live: Json) -> Json:
    """Helm's errors quote values, and these come from a Secret."""
    conditions = [
        each | {"message": f"{each.get('reason')}. Its status has Flux's message, which may quote a secret"}
        for each in _status(live).get("conditions") or ()
    ]
    return live | {"status": _status(live) | {"conditions": conditions}}


_RULES: dict[Kind, Callable[[Json], str | None]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("apiregistration.k8s.io", "APIService"): lambda live: _until_true(live, "Available"),
    POD: _pod,
    JOB: _job,
    SERVICE: _service,
    VOLUME_CLAIM: _volume_claim,
    CRD: _definition,
    FLUX_RELEASE: _flux_release,
    FLUX_REPOSITORY: _flux_source,
    FLUX_CHART: _flux_source,
    CLUSTER_API_CLUSTER: lambda _: None,  # it is Ready only after its add-ons
}
