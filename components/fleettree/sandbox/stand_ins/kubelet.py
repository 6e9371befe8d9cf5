"""A stand-in for the kubelet, and for the scheduler, load balancer and storage around it.

It runs nothing. It writes the status that those would write, and the real controllers do the rest.
One process serves the clusters whose directories are its arguments.
"""

import sys
import threading
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path

from fleettree.sandbox.api import Api, ApiError, Object
from fleettree.sandbox.control_plane import SYSTEM_USER, ControlPlane
from fleettree.sandbox.stand_ins.objects import is_deleting, set_status, update
from fleettree.sandbox.stand_ins.pod_status import pod_status
from fleettree.sandbox.stand_ins.watch import Watch

NODE = "kubelet-stand-in"
_LOAD_BALANCER_ADDRESS = "192.0.2.1"  # Reserved for documentation.
_FINISHED = ("Succeeded", "Failed")


def _register_node(api: Api, namespace: Object) -> None:
    """DaemonSets need a node. The first namespace to appear shows that the server takes writes."""
    if namespace["metadata"]["name"] != "default" or api.get("v1", "Node", NODE):
        return
    labels = {
        "kubernetes.io/hostname": NODE,
        "kubernetes.io/os": "linux",
        "node-role.kubernetes.io/control-plane": "",
    }
    status = {"conditions": [{"type": "Ready", "status": "True", "reason": "StandIn"}]}
    api.create(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}, "status": status}
    )


def _tend_pod(api: Api, pod: Object) -> None:
    if is_deleting(pod):
        _finish_pod(api, pod)
    elif not pod["spec"].get("nodeName"):
        _schedule_pod(api, pod)
    elif pod["status"]["phase"] not in _FINISHED:
        status = pod_status(pod)
        if _container_states(status) != _container_states(pod["status"]):
            update(api, pod, {"status": status}, "status")


def _container_states(status: Object) -> list[tuple[str, Object]]:
    return [(container["image"], container["state"]) for container in status.get("containerStatuses", [])]


def _schedule_pod(api: Api, pod: Object) -> None:
    if not pod["spec"].get("schedulingGates"):
        metadata = {field: pod["metadata"][field] for field in ("name", "namespace", "uid")}
        api.create({"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": NODE}})


def _finish_pod(api: Api, pod: Object) -> None:
    metadata = pod["metadata"]
    if metadata.get("deletionGracePeriodSeconds"):
        options = {
            "gracePeriodSeconds": 0,
            "preconditions": {"uid": metadata["uid"]},
            "propagationPolicy": None,
        }
        api.delete("v1", "Pod", metadata["name"], metadata["namespace"], options)
    elif metadata.get("finalizers") and pod["status"]["phase"] not in _FINISHED:
        set_status(api, pod, {"phase": "Failed"})  # A Job may hold its Pod until that has ended.


def _tend_service(api: Api, service: Object) -> None:
    if service["spec"]["type"] == "LoadBalancer" and not service["status"]["loadBalancer"]:
        set_status(api, service, {"loadBalancer": {"ingress": [{"ip": _LOAD_BALANCER_ADDRESS}]}})


def _tend_claim(api: Api, claim: Object) -> None:
    spec = claim["spec"]
    if claim["status"]["phase"] == "Pending":
        bound = {
            "phase": "Bound",
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
        }
        set_status(api, claim, bound)


_HANDLERS = {
    "Namespace": _register_node,
    "Pod": _tend_pod,
    "Service": _tend_service,
    "PersistentVolumeClaim": _tend_claim,
}


def _handle(handler: Callable[[Api, Object], None], api: Api, obj: Object) -> None:
    try:
        handler(api, obj)
    except ApiError as error:
        if error.status is None or error.status >= HTTPStatus.TOO_MANY_REQUESTS:
            raise  # The watch starts over, which tries again.
        # After a conflict or a deletion another event follows. A refusal must not hold up other objects.
        if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
            print(error, file=sys.stderr)


def main(directories: list[str]) -> None:
    for directory in directories:
        api = ControlPlane(Path(directory)).api(SYSTEM_USER)
        for kind, handler in _HANDLERS.items():
            Watch(api, "v1", kind, partial(_handle, handler, api)).start()
    threading.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1:])
