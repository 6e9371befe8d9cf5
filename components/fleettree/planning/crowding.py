"""Refuses an object that has more owners than its annotations can name."""

from collections import defaultdict

from fleettree.errors import Problems
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.ownership.marks import Claim, encode
from fleettree.planning.plan import Leaf, Plan

# What the API server allows for the keys and values of all an object's annotations.
_ANNOTATION_BYTES = 256 * 1024
# Stand-ins of the usual length, for what planning does not know.
_FLEET, _UID = "f" * 20, "u" * 36
_SURELY_FIT = 100


def check_room_for_claims(plan: Plan, problems: Problems) -> None:
    """Only on the management cluster do the owners of one object grow with the fleet."""
    claimants: defaultdict[str, list[Leaf]] = defaultdict(list)
    for _, leaf in plan.leaves():
        if leaf.id.cluster == MANAGEMENT and not leaf.implicit:
            claimants[leaf.id.ref.key].append(leaf)
    for leaves in claimants.values():
        if len(leaves) <= _SURELY_FIT:
            continue
        size = sum(map(_claim_size, leaves))
        if size > _ANNOTATION_BYTES:
            problems.add(
                f"{leaves[0].id.ref} on the management cluster has {len(leaves):,} owners. Each is named in "
                f"its annotations, which Kubernetes limits to 256 KiB: about "
                f"{len(leaves) * _ANNOTATION_BYTES // size:,} owners. Declare it once, in a Provider that "
                "these clusters list",
                leaves[0].origin,
            )


def _claim_size(leaf: Leaf) -> int:
    claim = Claim(_FLEET, leaf.id, _UID, keep_when=leaf.keep_when)
    return len(claim.key) + len(encode(claim, leaf.id.ref))
