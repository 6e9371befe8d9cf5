"""The order in which kinds are created. Removal is the reverse."""

from enum import IntEnum

from fleettree.model.kinds import CLUSTER_API_CLUSTER, CONTAINERS, REGISTRATIONS, RELEASE, Ref


class Stage(IntEnum):
    CONTAINERS = 0
    BUILT_IN = 1
    RELEASES = 2
    # After whatever serves them, so that a webhook is unregistered while its backend still answers.
    REGISTRATIONS = 3
    CUSTOM = 4
    # Last in, first out: its controllers need the other objects to tear the machines down.
    CLUSTER = 5


def stage_of(ref: Ref) -> Stage:
    if ref.group_kind in CONTAINERS:
        return Stage.CONTAINERS
    if ref.group_kind in REGISTRATIONS:
        return Stage.REGISTRATIONS
    if ref.group_kind == RELEASE:
        return Stage.RELEASES
    if ref.group_kind == CLUSTER_API_CLUSTER:
        return Stage.CLUSTER
    return Stage.BUILT_IN if ref.built_in else Stage.CUSTOM
