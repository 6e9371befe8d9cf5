"""When a cluster moves to another shard, the stack that it leaves only lets go."""

from dataclasses import dataclass

from fleettree.ownership.facts import Reason, RemovalFacts, Unclaim


@dataclass(frozen=True)
class InOtherShard(Reason):
    words = "the stack {stack} has it now"
    stack: str


def check(facts: RemovalFacts) -> Unclaim | None:
    return Unclaim(InOtherShard(facts.held_by_stack)) if facts.held_by_stack else None
