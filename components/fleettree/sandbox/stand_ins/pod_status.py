"""What the kubelet stand-in says of a Pod. No container runs: the image names decide."""

from ipaddress import IPv4Network
from uuid import UUID

from fleettree.sandbox.api import Object
from fleettree.sandbox.stand_ins.objects import now

_POD_NETWORK = IPv4Network("198.18.0.0/15")  # Reserved for testing.


def pod_status(pod: Object) -> Object:
    spec = pod["spec"]
    time = pod["status"].get("startTime") or now()
    phase, state = _outcome(spec, time)
    ready = "running" in state
    conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    source = str(_POD_NETWORK[UUID(pod["metadata"]["uid"]).int % _POD_NETWORK.num_addresses])
    return {
        "phase": phase,
        "startTime": time,
        "podIP": source,
        "podIPs": [{"ip": source}],
        "conditions": [
            {"type": name, "status": str(holds), "lastTransitionTime": time}
            for name, holds in conditions.items()
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": ready,
                "started": ready,
                "restartCount": 0,
                "state": state,
            }
            for container in spec["containers"]
        ],
    }


def _outcome(spec: Object, time: str) -> tuple[str, Object]:
    """The Pod's phase and its containers' state."""
    images = " ".join(container["image"] for container in spec["containers"] + spec.get("initContainers", []))
    fails = "always-fails" in images
    if "never-ready" in images:
        return "Pending", {"waiting": {"reason": "ContainerCreating"}}
    if spec["restartPolicy"] == "Always":
        return "Running", {"waiting": {"reason": "CrashLoopBackOff"}} if fails else {
            "running": {"startedAt": time}
        }
    phase, reason = ("Failed", "Error") if fails else ("Succeeded", "Completed")
    return phase, {
        "terminated": {"exitCode": int(fails), "reason": reason, "startedAt": time, "finishedAt": time}
    }
