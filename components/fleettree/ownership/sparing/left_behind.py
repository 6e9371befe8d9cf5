"""A profile can ask for its objects to stay when it stops matching, or when the cluster is retired."""

from collections.abc import Set

from fleettree.ownership.marks import Spare


def left_behind(spare: Set[Spare], *, still_matches: bool, retired: bool) -> str | None:
    if Spare.ON_RETIREMENT in spare and retired:
        return "its profile has onRetirement: leave"
    if Spare.ON_MISMATCH in spare and not still_matches:
        return "its profile has stopMatchingBehavior: LeavePolicies"
    return None
