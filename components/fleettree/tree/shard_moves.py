"""A cluster that moves to another shard stays in this stack until the other is seen to hold it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fleettree.changes.cluster_names import ClusterNames
from fleettree.errors import Problem
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.plan import Plan
from fleettree.stack.shards import EnvironmentStates
from fleettree.stack.state import State


@dataclass
class ShardMoves:
    moved: list[LeafId] = field(default_factory=list)  # this stack lets go of these
    waiting: list[LeafId] = field(default_factory=list)  # it keeps these, and all of their clusters
    frozen: set[Owner] = field(default_factory=set)
    warnings: list[Problem] = field(default_factory=list)


def find_shard_moves(
    leaving: Iterable[str], plan: Plan, state: State, states: EnvironmentStates | None
) -> ShardMoves:
    moves, names = ShardMoves(), ClusterNames.of(plan.environment)
    for cluster in leaving:
        wanted = {leaf.id for part in plan.clusters[cluster].parts for leaf in part.leaves}
        leaves = [each.leaf for each in state.leaves if names.leaf_today(each.leaf) in wanted]
        home = states.of_shard(plan.environment.shard_of(cluster)) if states else State()
        if all(home.holds(names.leaf_today(leaf)) for leaf in leaves):
            moves.moved += leaves
            continue
        moves.waiting += leaves
        moves.frozen |= {Owner("cluster", cluster), *(leaf.owner for leaf in leaves)}
        message = "this stack keeps the cluster until the stack of its new shard has taken it"
        moves.warnings.append(Problem(message, cluster=cluster))
    return moves
