"""What can be known about a kind without asking a cluster."""

from dataclasses import dataclass, replace
from typing import Self

from fleettree.formats.json_text import Json

Kind = tuple[str, str]

NAMESPACE = ("", "Namespace")
SECRET = ("", "Secret")
SERVICE = ("", "Service")
VOLUME_CLAIM = ("", "PersistentVolumeClaim")
POD = ("", "Pod")
JOB = ("batch", "Job")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
CLUSTER_API_CLUSTER = ("cluster.x-k8s.io", "Cluster")
FLUX_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
FLUX_REPOSITORY = ("source.toolkit.fluxcd.io", "HelmRepository")
FLUX_CHART = ("source.toolkit.fluxcd.io", "HelmChart")
RELEASE = ("helm.sh", "Release")  # not a Kubernetes kind: how a Helm release is named among objects

CASCADING_KINDS = {NAMESPACE, CRD}  # deleting one deletes everything in it
VOLUMES = {VOLUME_CLAIM, ("", "PersistentVolume")}
WORKLOADS = {
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    JOB,
    ("batch", "CronJob"),
}
REGISTRATIONS = {
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
}
SYSTEM_NAMESPACES = {"default", "kube-system", "kube-public", "kube-node-lease"}

# Each built-in API group, with its cluster-scoped kinds.
_CLUSTER_SCOPED = {
    group: frozenset(kinds.split())
    for group, kinds in {
        "": "Namespace Node PersistentVolume",
        "admissionregistration.k8s.io": "MutatingWebhookConfiguration ValidatingWebhookConfiguration "
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
        "apiextensions.k8s.io": "CustomResourceDefinition",
        "apiregistration.k8s.io": "APIService",
        "apps": "",
        "autoscaling": "",
        "batch": "",
        "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
        "coordination.k8s.io": "",
        "discovery.k8s.io": "",
        "events.k8s.io": "",
        "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
        "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
        "node.k8s.io": "RuntimeClass",
        "policy": "PodSecurityPolicy",
        "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
        "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
        "scheduling.k8s.io": "PriorityClass",
        "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    }.items()
}


@dataclass(frozen=True, slots=True, order=True)
class Ref:
    """One object of one cluster, whatever its API version."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, manifest: Json) -> Self:
        metadata = manifest["metadata"]
        group = manifest["apiVersion"].rpartition("/")[0]
        return cls(group, manifest["kind"], metadata.get("namespace") or "", metadata["name"])

    @classmethod
    def release(cls, namespace: str, name: str) -> Self:
        return cls(*RELEASE, namespace, name)

    @property
    def group_kind(self) -> Kind:
        return self.group, self.kind

    @property
    def built_in(self) -> bool:
        return self.group in _CLUSTER_SCOPED

    @property
    def cluster_scoped(self) -> bool:
        """False for every custom kind, whose scope only its cluster knows."""
        return self.kind in _CLUSTER_SCOPED.get(self.group, ())

    @property
    def key(self) -> str:
        """Equal for two spellings of one object: a custom resource may leave `default` out."""
        return f"{self.group}/{self.kind}/{self.namespace or 'default'}/{self.name}"

    def names(self, live: Json) -> bool:
        """A chart gives its namespace to a custom resource, which the server drops if the kind has none."""
        other = self.of(live)
        return self.key == other.key or (not other.namespace and replace(self, namespace="") == other)

    def bare_manifest(self) -> Json:
        """A manifest with nothing but this name, for when no more is known of the object."""
        metadata = {"name": self.name, "namespace": self.namespace}
        return {"apiVersion": f"{self.group}/", "kind": self.kind, "metadata": metadata}

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def served_kind(crd: Json) -> Kind:
    spec = crd.get("spec") or {}
    return spec.get("group", ""), (spec.get("names") or {}).get("kind", "")


def labels_of(manifest: Json) -> dict[str, str]:
    return manifest["metadata"].get("labels") or {}


def annotations_of(manifest: Json) -> dict[str, str]:
    return manifest["metadata"].get("annotations") or {}


def with_metadata(manifest: Json, **fields: object) -> Json:
    """A copy with these metadata fields set, or taken out where they are None."""
    metadata = {key: value for key, value in (manifest["metadata"] | fields).items() if value is not None}
    return manifest | {"metadata": metadata}
