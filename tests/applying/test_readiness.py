"""The expected answers are kstatus's, but where the docs name a difference."""

import pytest

from fleettree.objects.readiness import Failed, why_not_ready

READY, WAITING, FAILED = "ready", "waiting", "failed"


def live(kind, spec=None, api_version="apps/v1", metadata=None, **status):
    metadata = {"name": "it", "generation": 2} | (metadata or {})
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata,
        "spec": spec or {},
        "status": status,
    }


def conditions(**given):
    """Each is a status, or a status and a reason."""
    pairs = {name: each if isinstance(each, tuple) else (each, "") for name, each in given.items()}
    return [{"type": name, "status": status, "reason": reason} for name, (status, reason) in pairs.items()]


def custom(**given):
    return live("Widget", api_version="example.com/v1", conditions=conditions(**given))


def deployment(spec=None, progress="NewReplicaSetAvailable", available="True", **status):
    counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)
    listed = conditions(Progressing=("True", progress), Available=available)
    spec = {"replicas": 2, "progressDeadlineSeconds": 600} | (spec or {})
    return live("Deployment", spec, **{"observedGeneration": 2, "conditions": listed} | counts | status)


def stateful_set(strategy=None, **status):
    counts = dict.fromkeys(("replicas", "readyReplicas", "currentReplicas", "updatedReplicas"), 3)
    revisions = {"currentRevision": "a", "updateRevision": "a"}
    return live(
        "StatefulSet", {"replicas": 3, "updateStrategy": strategy or {}}, **counts | revisions | status
    )


def daemon_set(**status):
    fields = ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled")
    counts = dict.fromkeys((*fields, "numberAvailable", "numberReady"), 2)
    return live("DaemonSet", **{"observedGeneration": 2} | counts | status)


def definition(**given):
    return live("CustomResourceDefinition", None, "apiextensions.k8s.io/v1", conditions=conditions(**given))


PARTITION = {"rollingUpdate": {"partition": 2}}
CASES = {
    "a custom kind with no conditions": (custom(), READY),
    "Ready is False": (custom(Ready="False"), WAITING),
    "Ready is Unknown": (custom(Ready="Unknown"), WAITING),
    "Reconciling, though Ready": (custom(Ready="True", Reconciling="True"), WAITING),
    "Stalled": (custom(Stalled="True"), FAILED),
    "no longer Stalled": (custom(Stalled="False", Ready="True"), READY),
    "being deleted": (live("Widget", None, "example.com/v1", {"deletionTimestamp": "now"}), WAITING),
    "a Deployment that is rolled out": (deployment(), READY),
    "a generation not seen": (deployment(observedGeneration=1), WAITING),
    "old Pods remain": (deployment(replicas=3), WAITING),
    "too few updated": (deployment(updatedReplicas=1), WAITING),
    "too few available": (deployment(availableReplicas=1), WAITING),
    "still progressing": (deployment(progress="ReplicaSetUpdated"), WAITING),
    "not Available": (deployment(available="False"), WAITING),
    "past its deadline": (deployment(progress="ProgressDeadlineExceeded"), FAILED),
    "past the deadline of the version before": (
        deployment(progress="ProgressDeadlineExceeded", observedGeneration=1),
        WAITING,
    ),
    "paused": (deployment({"paused": True}, updatedReplicas=0), READY),
    "a StatefulSet that is rolled out": (stateful_set(), READY),
    "a StatefulSet with too few ready": (stateful_set(readyReplicas=2), WAITING),
    "a StatefulSet that is scaling down": (stateful_set(replicas=4), WAITING),
    "a StatefulSet between revisions": (stateful_set(updateRevision="b"), WAITING),
    "a partition that is updated": (stateful_set(PARTITION, updatedReplicas=1, updateRevision="b"), READY),
    "a partition that is not": (stateful_set(PARTITION, updatedReplicas=0), WAITING),
    "OnDelete": (stateful_set({"type": "OnDelete"}, readyReplicas=0), READY),
    "a DaemonSet that is rolled out": (daemon_set(), READY),
    "a DaemonSet with no status": (live("DaemonSet"), WAITING),
    "a DaemonSet with too few updated": (daemon_set(updatedNumberScheduled=1), WAITING),
    "a ReplicaSet with no Pods": (live("ReplicaSet"), WAITING),
    "a Job that runs": (live("Job", None, "batch/v1", startTime="now"), WAITING),
    "a Job that failed": (live("Job", None, "batch/v1", conditions=conditions(Failed="True")), FAILED),
    "a failed Job that is being deleted": (
        live("Job", None, "batch/v1", {"deletionTimestamp": "now"}, conditions=conditions(Failed="True")),
        FAILED,
    ),
    "a Pod that has ended": (live("Pod", None, "v1", phase="Succeeded"), READY),
    "a claim that is Pending": (live("PersistentVolumeClaim", None, "v1", phase="Pending"), WAITING),
    "a claim that is Bound": (live("PersistentVolumeClaim", None, "v1", phase="Bound"), READY),
    "a load balancer": (live("Service", {"type": "LoadBalancer", "clusterIP": "10.0.0.1"}, "v1"), READY),
    "a CRD being installed": (definition(Established=("False", "Installing")), WAITING),
    "a CRD whose names are taken": (definition(NamesAccepted=("False", "KindConflict")), FAILED),
    "a CRD that is established": (definition(Established="True"), READY),
}


@pytest.mark.parametrize("case", CASES)
def test_readiness(case):
    found, expected = CASES[case]
    try:
        answer = WAITING if why_not_ready(found) else READY
    except Failed:
        answer = FAILED
    assert answer == expected
