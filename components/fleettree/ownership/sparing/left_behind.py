"""A profile can ask for its objects to stay when it stops matching, drops them, or its cluster is retired."""

from collections.abc import Set

from fleettree.ownership.marks import KeepWhen


def left_behind(keep_when: Set[KeepWhen], *, still_matches: bool, retired: bool) -> str | None:
    if KeepWhen.ON_RETIREMENT in keep_when and retired:
        return "its profile has onRetirement: leave"
    if KeepWhen.ON_MISMATCH in keep_when and not still_matches:
        return "its profile has stopMatchingBehavior: LeavePolicies"
    if KeepWhen.DROPPED in keep_when and still_matches and not retired:
        return "its profile has keep: dropped"
    return None
