"""What can happen to an object or a release: the same words for a plan and for a run."""

from enum import StrEnum

from fleettree.ownership.facts import Delete, Unclaim, Verdict
from fleettree.ownership.rules.detached import Detached
from fleettree.ownership.rules.gone import ClusterGone
from fleettree.ownership.rules.other_release import InOtherRelease
from fleettree.ownership.rules.other_shard import InOtherShard


class Action(StrEnum):
    """The most important first."""

    DELETE = "deleted"
    DETACH = "detached"
    FORGET = "forgotten"  # with a cluster that is gone
    KEEP = "kept"
    UNCLAIM = "left to another owner"
    ALREADY_GONE = "already gone"
    MOVE = "moved"
    CREATE = "created"
    ADOPT = "adopted"  # it was there, and is claimed now
    BORROW = "borrowed"
    UPDATE = "updated"
    UNFINISH = "left unfinished"  # the change failed after it may have written
    HOLD_BACK = "held back"


def action_for(verdict: Verdict) -> Action:
    if isinstance(verdict, Delete):
        return Action.DELETE
    if not isinstance(verdict, Unclaim):
        return Action.KEEP
    if isinstance(verdict.reason, InOtherShard | InOtherRelease):
        return Action.MOVE
    if isinstance(verdict.reason, ClusterGone):
        return Action.FORGET
    return Action.DETACH if isinstance(verdict.reason, Detached) else Action.UNCLAIM
