"""Decides which of the claims on the clusters are this state's, after a run that died or a lost state."""

from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass

from fleettree.changes.deployed import DeployedLeaf
from fleettree.errors import FleetError
from fleettree.live.search import Marked
from fleettree.objects.kinds import labels_of
from fleettree.ownership.leaves import LeafId
from fleettree.planning.plan import Plan
from fleettree.runner.claim_scan import ClaimScan, scan_claims
from fleettree.runner.events import describe_leaf
from fleettree.runner.project import Project
from fleettree.runner.state_editing import add_recovered_claims, mark_for_redo
from fleettree.stack.nodes import Key, names_in_recovery
from fleettree.stack.other_environments import find_holders
from fleettree.stack.resources import Stored
from fleettree.stack.state import State
from fleettree.tree.preparing import RunInputs


@dataclass(frozen=True)
class Recovery:
    state: State
    warnings: Sequence[str] = ()
    unsearched: str = ""  # why a cluster that matters could not be searched


def recover(
    project: Project,
    run_inputs: RunInputs,
    plan: Plan | None,
    inherited: Mapping[LeafId, DeployedLeaf],
    *,
    may_delete: Callable[[LeafId], bool],
    must_look: bool = False,
) -> Recovery:
    """`may_delete` picks, of the claims that nothing explains, those that are to be taken all the same."""
    state = run_inputs.state
    expected = [leaf.id for _, leaf in plan.leaves()] if plan else []
    scan = scan_claims(run_inputs, project.fleet, expected)
    unknown = _held_by_no_stack(run_inputs, unknown_to(state, scan.found))
    unexplained = [
        leaf for leaf in _unexplained(run_inputs, list(unknown), expected) if leaf not in inherited
    ]
    left = [leaf for leaf in unexplained if not may_delete(leaf)]
    moving = _held_by_other_environments(project, [unknown[leaf] for leaf in unexplained if may_delete(leaf)])
    for leaf in (*left, *moving):
        del unknown[leaf]
    unsearched = _why_unsearched(scan, state, expected)
    if unknown or state.cut_short or (unsearched and must_look):
        state = add_recovered_claims(project, run_inputs, plan, unknown, inherited)
    if doubted := _in_doubt(run_inputs.state, scan, inherited.keys()):
        state = mark_for_redo(state, doubted)
    return Recovery(state, _warnings(scan, len(unknown), left, moving), unsearched)


def unknown_to(state: State, found: Mapping[LeafId, Marked]) -> dict[LeafId, Marked]:
    known = {each.outputs.get("claim") for each in state.leaves}
    return {
        leaf: each
        for leaf, each in found.items()
        if leaf not in state.by_leaf and each.claim.key not in known
    }


def _in_doubt(state: State, scan: ClaimScan, inherited: Set[LeafId]) -> set[Key]:
    """The leaves whose objects may have been changed or deleted without the state's knowing."""

    def confirmed(each: Stored) -> bool:
        if each.leaf in inherited:
            return False  # the other environment may have written it
        if marked := scan.found.get(each.leaf):
            return not each.leaf.is_release or labels_of(marked.live).get("status") == "deployed"
        return each.leaf.cluster not in scan.searched or "borrowed" in each.outputs

    return {each.holder for each in state.records if state.cut_short or not confirmed(each)}


def _held_by_no_stack(run_inputs: RunInputs, unknown: dict[LeafId, Marked]) -> dict[LeafId, Marked]:
    sharded = run_inputs.shard or run_inputs.environment.fleet.spec.shards > 1
    moving = any(each.claim.shard != run_inputs.shard for each in unknown.values())
    if unknown and run_inputs.states and (sharded or moving):
        for state in run_inputs.states.others():
            unknown = unknown_to(state, unknown)
    return unknown


def _held_by_other_environments(project: Project, found: Sequence[Marked]) -> dict[LeafId, str]:
    """A move rewrites the claims first. If it dies then, only the old state says whose they are."""
    holders = find_holders(project.root, project.environment_name) if found else {}
    places = {each.claim.leaf: (each.claim.cluster_uid, each.claim.leaf.ref) for each in found}
    return {leaf: holders[place] for leaf, place in places.items() if place in holders}


def _unexplained(run_inputs: RunInputs, leaves: list[LeafId], expected: Sequence[LeafId]) -> list[LeafId]:
    """Those that the documents do not want, and that no run of this state set out to create.

    A second checkout with a state of its own has the same fleet label, so the label alone proves nothing.
    """

    def without(explained: set[LeafId]) -> list[LeafId]:
        today = run_inputs.names.leaf_today
        return [each for each in leaves if explained.isdisjoint({each, today(each)})]

    leaves = without(names_in_recovery([*run_inputs.state.announced, *expected]))
    if leaves:
        # The documents of paused and unselected clusters explain their claims too.
        everyone = run_inputs.environment.clusters.keys()
        with suppress(FleetError):
            plan = run_inputs.plan(run_inputs.environment.with_paused(everyone, False), everyone)
            leaves = without(names_in_recovery(leaf.id for _, leaf in plan.leaves()))
    return sorted(leaves)


def _why_unsearched(scan: ClaimScan, state: State, expected: Sequence[LeafId]) -> str:
    used = {
        leaf.cluster for leaf in (*expected, *(each.leaf for each in state.leaves))
    } | state.pending_clusters
    return "; ".join(why for cluster, why in scan.unreachable.items() if cluster in used)


def _warnings(
    scan: ClaimScan, recovered: int, left: Sequence[LeafId], moving: Mapping[LeafId, str]
) -> list[str]:
    warnings = [f"not searched for this fleet's marks: {why}" for why in scan.unseen[:1]]
    if recovered:
        warnings.append(f"recovered {recovered} claims that the state did not know from the clusters' marks")
    if left:
        listed = "".join(f"\n  {leaf.owner}: {describe_leaf(leaf)}" for leaf in left)
        warnings.append(
            "these carry this fleet's label, but neither the documents nor this state know them, so they are "
            "left as they are. Another checkout, with a state of its own, may own them. If they are "
            f"leftovers, run again with --delete-recovered.{listed}"
        )
    if moving:
        listed = "".join(f"\n  in {holder}: {describe_leaf(leaf)}" for leaf, holder in moving.items())
        warnings.append(
            "these carry this fleet's label, but another environment's state has them, so they are left as "
            f"they are. Finish the `fleettree move` that was cut short, or move the cluster back.{listed}"
        )
    return warnings
