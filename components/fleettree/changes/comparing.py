"""Compares what is deployed with a plan. `plan`, `why`, `up` and `destroy` all get their changes here."""

from collections.abc import Set
from dataclasses import replace

from fleettree.changes.change_set import ChangeSet, Pair, Planned, Removal, RunScope
from fleettree.changes.cluster_names import ObjectKey
from fleettree.changes.deployed import Deployed, DeployedLeaf
from fleettree.changes.narrowing import narrow
from fleettree.documents.environment import Environment
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref
from fleettree.ownership.facts import RemovalFacts, Verdict
from fleettree.ownership.leaves import Owner
from fleettree.ownership.marks import Claim, KeepWhen
from fleettree.ownership.verdicts import decide
from fleettree.planning.parts import keep_when_by_part
from fleettree.planning.plan import Plan


def compare(deployed: Deployed, plan: Plan, scope: RunScope) -> ChangeSet:
    """The plan must have every cluster that is deployed, declared and not frozen."""
    names = scope.names
    narrowed = narrow(deployed, plan, scope.narrowing, names, _frozen(deployed, plan, scope))
    plan, scope = narrowed.plan, replace(scope, frozen={*scope.frozen, *narrowed.owners})
    scope = replace(scope, frozen=_frozen(deployed, plan, scope), frozen_parts=narrowed.parts)
    changing = (part for part in plan.parts() if not scope.leaves_alone(part.owner, part.title))
    new = {leaf.id: Planned(part, leaf) for part in changing for leaf in part.leaves}
    holders = {names.object_of(leaf): leaf.owner for leaf in new}
    pairs, missing = [], []
    for old in deployed.leaves.values():
        if scope.leaves_alone(old.id.owner, old.part):
            holders.setdefault(names.object_of(old.id), old.id.owner)
        elif successor := new.pop(names.leaf_today(old.id), None):
            pairs.append(Pair(old, successor))
        else:
            missing.append(old)
    heirs = {names.object_of(leaf): each for leaf, each in new.items()}
    wanted = {names.object_of(each.after.leaf.id): each.after for each in pairs} | heirs
    retired = _retired(deployed, plan, scope)
    judge = _Judge(plan, scope, retired, holders)
    removals = []
    for old in sorted(missing, key=lambda each: each.id):
        if heir := heirs.pop(names.object_of(old.id), None):
            pairs.append(Pair(old, new.pop(heir.leaf.id)))
        else:
            removals.append(Removal(old, judge.decide(old)))
    return ChangeSet(
        deployed=deployed,
        plan=plan,
        scope=scope,
        retired=retired,
        removals=removals,
        pairs=pairs,
        creations=list(new.values()),
        wanted=wanted,
        unsplittable=narrowed.refusals,
        warnings=narrowed.warnings,
    )


def compare_without(
    deployed: Deployed, environment: Environment, owners: Set[Owner], scope: RunScope
) -> ChangeSet:
    """For `destroy` and `retire`: these owners go, whatever the documents say, and all others stay."""
    nothing = Plan(environment=environment, clusters={}, providers={}, families={}, waves={})
    return compare(deployed, nothing, replace(scope, frozen=deployed.owners.keys() - owners))


def decide_inside(
    changes: ChangeSet, release: DeployedLeaf, manifest: Json, *, from_crds_folder: bool = False
) -> Verdict:
    """About an object of a release that is uninstalled, or whose upgrade drops the object."""
    holder = changes.wanted.get((changes.scope.names.identity(release.id.cluster), Ref.of(manifest).key))
    keep_when = release.keep_when if from_crds_folder else release.keep_when - {KeepWhen.FOLDER_CRDS}
    facts = RemovalFacts(
        manifest=manifest,
        claim=Claim("", release.id, "", release.adopted or "", keep_when),
        wanted_by=holder.part.owner if holder else None,
        borrowed=None if from_crds_folder else False,
        may_be_adopted=_may_be_adopted(release) and not from_crds_folder,
    )
    return decide(facts)


def _frozen(deployed: Deployed, plan: Plan, scope: RunScope) -> set[Owner]:
    """A paused cluster is frozen in every plan that has it, under its deployed name and under today's."""
    paused = {Owner("cluster", name) for name, each in plan.clusters.items() if each.document.spec.paused}
    frozen = {*scope.frozen, *paused}
    return frozen | {owner for owner in deployed.all_names if scope.names.owner_today(owner) in frozen}


def _retired(deployed: Deployed, plan: Plan, scope: RunScope) -> set[Owner]:
    planned = {part.owner for part in plan.parts()} | {Owner("cluster", name) for name in plan.clusters}
    return {
        owner
        for owner in deployed.owners.keys() - scope.frozen
        if scope.names.owner_today(owner) not in planned
    }


def _may_be_adopted(leaf: DeployedLeaf) -> bool:
    return leaf.adopted is None and leaf.adopt == "keep" and not leaf.implicit


class _Judge:
    """Tells the verdict what the plan knows about a leaf that goes."""

    def __init__(
        self, plan: Plan, scope: RunScope, retired: Set[Owner], holders: dict[ObjectKey, Owner]
    ) -> None:
        self._scope, self._retired, self._holders = scope, retired, holders
        self._parts = {(part.owner, part.title) for part in plan.parts()}
        self._asked_today = keep_when_by_part(plan.environment)

    def decide(self, leaf: DeployedLeaf) -> Verdict:
        scope, owner = self._scope, leaf.id.owner
        keep_when = leaf.keep_when | self._asked_today.get(leaf.part, frozenset())
        facts = RemovalFacts(
            manifest=leaf.manifest,
            claim=Claim("", leaf.id, "", leaf.adopted or "", keep_when),
            cluster_gone=leaf.id.cluster in scope.gone,
            detaching=owner in scope.detached,
            retired=owner in self._retired,
            still_matches=(scope.names.owner_today(owner), leaf.part) in self._parts,
            claimed_by=self._holders.get(scope.names.object_of(leaf.id)),
            borrowed=leaf.borrowed if leaf.implicit else False,
            may_be_adopted=_may_be_adopted(leaf),
        )
        return decide(facts)
