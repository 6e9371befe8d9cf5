"""A stand-in for Cluster API's controllers. A running sandbox cluster plays the one they would create."""

import base64
import json
from collections.abc import Mapping

from fleettree.sandbox.api import Object
from fleettree.sandbox.authority import LOOPBACK
from fleettree.sandbox.lifecycle import Sandbox
from fleettree.sandbox.stand_ins import objects
from fleettree.sandbox.stand_ins.controller import Controller, Reconcilers
from fleettree.sandbox.stand_ins.definitions import Definition

_CLUSTER = Definition("cluster.x-k8s.io", "Cluster", "clusters", ("v1beta2", "v1beta1"))
_FINALIZER = "cluster.cluster.x-k8s.io"
_INITIALIZED = "ControlPlaneInitialized"


class ClusterApiStandIn(Controller):
    """`backing` maps a Cluster's name to a sandbox cluster. Any other Cluster never comes up."""

    def __init__(self, sandbox: Sandbox, management: str, backing: Mapping[str, str]) -> None:
        super().__init__(sandbox, management)
        self._backing = {name: sandbox.control_plane(backer) for name, backer in backing.items()}

    def prepare(self) -> Reconcilers:
        return {(_CLUSTER.ensure_served(self.api), _CLUSTER.kind): self._reconcile, ("v1", "Secret"): None}

    def _reconcile(self, cluster: Object) -> None:
        if not objects.is_deleting(cluster):
            self._bring_up(objects.add_finalizer(self.api, cluster, _FINALIZER))
        elif _FINALIZER in cluster["metadata"].get("finalizers", []):
            self._delete_secret(cluster)
            objects.remove_finalizer(self.api, cluster, _FINALIZER)

    def _bring_up(self, cluster: Object) -> None:
        plane = self._backing.get(cluster["metadata"]["name"])
        if plane is None:
            return
        endpoint = {"host": LOOPBACK, "port": plane.port}
        if cluster.get("spec", {}).get("controlPlaneEndpoint") != endpoint:
            cluster = objects.update(self.api, cluster, {"spec": {"controlPlaneEndpoint": endpoint}})
        if not self.api.get("v1", "Secret", *_secret_name(cluster)):
            self.api.create(_secret(cluster, self.sandbox.kubeconfig_for(plane.name)))
        # Compared by generation, since the real v1beta1 schema drops parts of the condition.
        if cluster.get("status", {}).get("observedGeneration") != cluster["metadata"]["generation"]:
            status = objects.condition_status(cluster, _INITIALIZED, True, "Initialized")
            status |= {"phase": "Provisioned", "initialization": {"controlPlaneInitialized": True}}
            objects.set_status(self.api, cluster, status)

    def _delete_secret(self, cluster: Object) -> None:
        secret = self.api.get("v1", "Secret", *_secret_name(cluster))
        owners = secret["metadata"].get("ownerReferences", []) if secret else []
        if any(owner["uid"] == cluster["metadata"]["uid"] for owner in owners):
            self.api.delete("v1", "Secret", *_secret_name(cluster))


def _secret_name(cluster: Object) -> tuple[str, str]:
    return f"{cluster['metadata']['name']}-kubeconfig", cluster["metadata"]["namespace"]


def _secret(cluster: Object, kubeconfig: Object) -> Object:
    name, namespace = _secret_name(cluster)
    owner = {field: cluster[field] for field in ("apiVersion", "kind")}
    owner |= {field: cluster["metadata"][field] for field in ("name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "cluster.x-k8s.io/secret",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": {"cluster.x-k8s.io/cluster-name": owner["name"]},
            "ownerReferences": [owner],
        },
        "data": {"value": base64.b64encode(json.dumps(kubeconfig).encode()).decode()},
    }
