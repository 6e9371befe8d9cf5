"""The order in which kinds are created. Removal is the reverse."""

from enum import IntEnum

from fleettree.objects.kinds import CASCADING_KINDS, CLUSTER_API_CLUSTER, REGISTRATIONS, RELEASE, Ref


class Stage(IntEnum):
    NAMESPACES_AND_CRDS = 0
    BUILT_IN = 1
    RELEASES = 2
    # After whatever serves them, so that a webhook is unregistered while its backend still answers.
    REGISTRATIONS = 3
    CUSTOM = 4
    # Last in, first out: its controllers need the other objects to tear the machines down.
    CLUSTER = 5


# Among the built-in kinds, each row needs those above it to exist. Workloads and all others come after.
_TIERS = (
    "ServiceAccount PriorityClass RuntimeClass StorageClass IngressClass ResourceQuota LimitRange "
    "NetworkPolicy PodDisruptionBudget ClusterRole Role",
    "Secret ConfigMap PersistentVolume ClusterRoleBinding RoleBinding",
    "PersistentVolumeClaim Service",
)
_TIER_OF = {kind: tier for tier, kinds in enumerate(_TIERS) for kind in kinds.split()}


def tier_of(ref: Ref) -> int:
    """Orders the objects within a stage."""
    return _TIER_OF.get(ref.kind, len(_TIERS)) if stage_of(ref) is Stage.BUILT_IN else 0


def stage_of(ref: Ref) -> Stage:
    if ref.group_kind in CASCADING_KINDS:
        return Stage.NAMESPACES_AND_CRDS
    if ref.group_kind in REGISTRATIONS:
        return Stage.REGISTRATIONS
    if ref.group_kind == RELEASE:
        return Stage.RELEASES
    if ref.group_kind == CLUSTER_API_CLUSTER:
        return Stage.CLUSTER
    return Stage.BUILT_IN if ref.built_in else Stage.CUSTOM
