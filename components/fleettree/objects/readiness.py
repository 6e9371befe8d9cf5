"""Whether an object is ready, and if not, why."""

from collections.abc import Callable

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CLUSTER_API_CLUSTER, CRD, FLUX_RELEASE, JOB, SERVICE, Kind, Ref

_FLUX_REPOSITORY: Kind = ("source.toolkit.fluxcd.io", "HelmRepository")


def has_readiness(ref: Ref) -> bool:
    return ref.group_kind in _RULES or not ref.built_in


def why_not_ready(live: Json) -> str | None:
    """Raises FleetError when waiting longer cannot help."""
    ref, status = Ref.of(live), _status(live)
    if ref.group_kind == _FLUX_REPOSITORY and live["spec"].get("type") == "oci":
        return None  # Flux never looks at it, so its status keeps the CRD's default of "not seen yet"
    observed, generation = status.get("observedGeneration"), live["metadata"].get("generation", 0)
    if isinstance(observed, int) and observed < generation:
        return f"{ref} is not ready: its controller has not seen the change yet"
    reason = _RULES.get(ref.group_kind, _ready_condition)(live)
    return reason and f"{ref} is not ready: {reason}"


def removes_itself(manifest: Json) -> bool:
    return Ref.of(manifest).group_kind == JOB and "ttlSecondsAfterFinished" in (manifest.get("spec") or {})


def _status(live: Json) -> Json:
    return status if isinstance(status := live.get("status"), dict) else {}


def _condition(live: Json, name: str) -> Json:
    listed = _status(live).get("conditions") or ()
    return next((each for each in listed if isinstance(each, dict) and each.get("type") == name), {})


def _explained(condition: Json) -> str:
    return str(
        condition.get("message") or condition.get("reason") or f"{condition['type']} is {condition['status']}"
    )


def _true(name: str) -> Callable[[Json], str | None]:
    def rule(live: Json) -> str | None:
        condition = _condition(live, name)
        if condition.get("status") == "True":
            return None
        return _explained(condition) if condition else f"it has no {name} condition yet"

    return rule


def _ready_condition(live: Json) -> str | None:
    """Most custom kinds have no Ready condition, and count as ready."""
    return _true("Ready")(live) if _condition(live, "Ready") else None


def _counts(live: Json, wanted: int, *fields: str) -> str | None:
    status = _status(live)
    if "observedGeneration" not in status:
        return "its controller has not seen it yet"
    short = [
        f"{field} is {status.get(field, 0)} of {wanted}" for field in fields if status.get(field, 0) < wanted
    ]
    return ", ".join(short) or None


def _deployment(live: Json) -> str | None:
    wanted, status = live["spec"].get("replicas", 1), _status(live)
    if (failure := _condition(live, "ReplicaFailure")).get("status") == "True":
        return _explained(failure)
    old = status.get("replicas", 0) - status.get("updatedReplicas", 0)
    return _counts(live, wanted, "updatedReplicas", "availableReplicas") or (
        f"{old} old Pods remain" if old else None
    )


def _stateful_set(live: Json) -> str | None:
    wanted, strategy = live["spec"].get("replicas", 1), live["spec"].get("updateStrategy", {})
    held = (
        wanted
        if strategy.get("type") == "OnDelete"
        else strategy.get("rollingUpdate", {}).get("partition", 0)
    )
    return _counts(live, wanted, "readyReplicas") or _counts(live, wanted - held, "updatedReplicas")


def _daemon_set(live: Json) -> str | None:
    rolling = live["spec"].get("updateStrategy", {}).get("type") != "OnDelete"
    fields = ("numberAvailable", "updatedNumberScheduled") if rolling else ("numberAvailable",)
    return _counts(live, _status(live).get("desiredNumberScheduled", 0), *fields)


def _job(live: Json) -> str | None:
    if (failed := _condition(live, "Failed")).get("status") == "True":
        raise FleetError(f"{Ref.of(live)} failed: {_explained(failed)}")
    return None if live["spec"].get("suspend") else _true("Complete")(live)


def _pod(live: Json) -> str | None:
    phase = _status(live).get("phase")
    if phase == "Failed":
        raise FleetError(f"{Ref.of(live)} failed")
    return None if phase == "Succeeded" else _true("Ready")(live)


def _service(live: Json) -> str | None:
    pending = live["spec"].get("type") == "LoadBalancer" and not _status(live).get("loadBalancer", {}).get(
        "ingress"
    )
    return "its load balancer has no address" if pending else None


def _flux_release(live: Json) -> str | None:
    if live["spec"].get("suspend"):
        return None  # nothing is coming
    generation = live["metadata"]["generation"]
    if _condition(live, "Ready").get("observedGeneration", generation) < generation:
        return "Flux has not seen the change yet"
    if live["spec"].get("valuesFrom"):
        live = _without_messages(live)
    if (stalled := _condition(live, "Stalled")).get("status") == "True":
        raise FleetError(f"{Ref.of(live)} is stalled: {_explained(stalled)}")
    return _true("Ready")(live)


def _without_messages(live: Json) -> Json:
    """Helm's errors quote values, and these come from a Secret."""
    conditions = [
        each | {"message": f"{each.get('reason')}. Its status has Flux's message, which may quote a secret"}
        for each in _status(live).get("conditions") or ()
    ]
    return live | {"status": {"conditions": conditions}}


_RULES: dict[Kind, Callable[[Json], str | None]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): lambda live: _counts(live, live["spec"].get("replicas", 1), "availableReplicas"),
    ("", "Pod"): _pod,
    ("apiregistration.k8s.io", "APIService"): _true("Available"),
    JOB: _job,
    SERVICE: _service,
    CRD: _true("Established"),
    FLUX_RELEASE: _flux_release,
    CLUSTER_API_CLUSTER: lambda _: None,  # it is Ready only after its add-ons
}
