"""What one run does, object by object. `changes/comparing.py` works it out."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fleettree.changes.actions import Action, action_for
from fleettree.changes.cluster_names import ClusterNames, ObjectKey
from fleettree.changes.deployed import Deployed, DeployedLeaf
from fleettree.changes.narrowing import ALL_PARTS, Narrowing, PartId
from fleettree.errors import Problem
from fleettree.formats.json_text import Json, to_json
from fleettree.ownership.facts import Delete, Verdict
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.plan import Leaf, Part, Plan
from fleettree.planning.texts import Texts


@dataclass(frozen=True, kw_only=True)
class RunScope:
    names: ClusterNames
    frozen: Set[Owner] = frozenset()  # left exactly as they are: paused, or not selected
    elsewhere: Set[Owner] = frozenset()  # in another stack, whose run may never come
    detached: Set[Owner] = frozenset()
    gone: Set[str] = frozenset()
    narrowing: Narrowing = ALL_PARTS
    frozen_parts: Set[PartId] = frozenset()  # of owners that are not frozen; `compare` fills it in

    def leaves_alone(self, owner: Owner, part: str) -> bool:
        return owner in self.frozen or PartId(owner, part) in self.frozen_parts


class Planned(NamedTuple):
    part: Part
    leaf: Leaf


class Pair(NamedTuple):
    """A leaf that stays, or one that hands its object to a new leaf."""

    before: DeployedLeaf
    after: Planned


class Removal(NamedTuple):
    leaf: DeployedLeaf
    verdict: Verdict


class NewHome(NamedTuple):
    """Where a cluster that leaves this environment is declared now."""

    environment: str
    cluster: str
    certain: bool = True  # else only a file that cannot be read has its name


class UnfinishedMove(NamedTuple):
    """Of a cluster whose objects are in the states of two environments."""

    source: str  # the one that no longer declares it
    home: NewHome


class Entry(NamedTuple):
    action: Action
    leaf: LeafId
    remark: str = ""  # why it stays, or on what condition it goes


@dataclass(frozen=True, kw_only=True)
class ChangeSet:
    deployed: Deployed
    plan: Plan
    scope: RunScope
    retired: Set[Owner]  # by their deployed names
    removals: list[Removal]
    pairs: list[Pair]
    creations: list[Planned]
    wanted: Mapping[ObjectKey, Planned]  # of several leaves that want an object, one that is new
    adoptions: Set[LeafId] = frozenset()  # the new releases that a cluster was seen to have already
    unsplittable: Sequence[Problem] = ()  # why the run cannot be for only some parts
    warnings: Sequence[Problem] = ()
    new_homes: Mapping[str, NewHome] = field(default_factory=dict)  # of retired clusters, by deployed name
    unfinished_moves: Mapping[str, UnfinishedMove] = field(default_factory=dict)  # by deployed name

    @cached_property
    def deletions(self) -> list[DeployedLeaf]:
        return [each.leaf for each in self.removals if isinstance(each.verdict, Delete)]

    @property
    def losses(self) -> list[LeafId]:
        """What adopted releases drop. These are among the removals, though no state has them."""
        return [each.leaf.id for each in self.removals if each.leaf.id not in self.deployed.leaves]

    def entries(self) -> Iterator[Entry]:
        for leaf, verdict in self.removals:
            yield Entry(action_for(verdict), leaf.id, remark_on(verdict))
        for before, after in self.pairs:
            if before.id != after.leaf.id:
                yield Entry(Action.MOVE, after.leaf.id)
            elif _is_edited(before, after, self.plan.texts):
                yield Entry(Action.UPDATE, before.id)
        for _, new in self.creations:
            action = Action.ADOPT if new.id in self.adoptions else Action.CREATE
            yield Entry(action, new.id, "if missing" if new.implicit else "")


def remark_on(verdict: Verdict) -> str:
    if not isinstance(verdict, Delete):
        return str(verdict.reason)
    return f"only if {' and '.join(verdict.conditions)}" if verdict.conditions else ""


def _is_edited(before: DeployedLeaf, after: Planned, texts: Texts) -> bool:
    """New rules count too, since they are written into the claim."""
    part, leaf = after
    same_rules = (before.adopt, before.keep_when, before.implicit) == (
        part.adopt,
        leaf.keep_when,
        leaf.implicit,
    )
    return not (before.settled and same_rules and _has_body(before, leaf.body, texts))


def _has_body(leaf: DeployedLeaf, body: Json, texts: Texts) -> bool:
    if leaf.digest:
        return leaf.digest == texts.digest(body)
    # As text, because to Python true is 1.
    return leaf.body is body or to_json(leaf.body) == to_json(body)
