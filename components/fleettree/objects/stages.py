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
