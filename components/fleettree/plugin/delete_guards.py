"""What the plugin checks before each delete. `pulumi destroy` runs no program that could check earlier."""

from dataclasses import replace

from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare_without
from fleettree.changes.deployed import Deployed, DeployedOwner
from fleettree.changes.refusals import Allowances, refusals
from fleettree.errors import FleetError, HeldBack, Refused, describe
from fleettree.live.gone import refuse_gone_that_answer
from fleettree.live.run import Run
from fleettree.ownership.leaves import Owner
from fleettree.stack.state import State


def refuse_removal(run: Run, owner: Owner) -> None:
    today = run.today(owner)
    # What failed or was skipped still depends, in state, on what this would remove.
    culprits = sorted(each for each in run.failed if each == today or not (each.cluster and today.cluster))
    if culprits:
        raise HeldBack(
            f"not removed, because a change to {culprits[0]} failed in this run. The next run goes on."
        )
    if not run.updating and (reason := _why_not_destroyed(run, owner)):
        raise Refused(reason)
    if run.frozen(owner):
        raise Refused(f"{today} is left as it is in this run, so nothing of it is removed")


def _why_not_destroyed(run: Run, owner: Owner) -> str:
    with run.judging:
        if owner not in run.destroy_refusals:
            try:
                run.destroy_refusals[owner] = _ask_guards(run, owner)
            except Refused as refusal:
                run.destroy_refusals[owner] = str(refusal)
            except FleetError as error:
                run.destroy_refusals[owner] = (
                    f"not removed, because the state that guards it cannot be read: {error}"
                )
        return run.destroy_refusals[owner]


def _ask_guards(run: Run, owner: Owner) -> str:
    """The engine orders this stack's clusters before their providers, but knows nothing of other shards."""
    state, environment = run.states.own(), run.documents
    others = run.states.others() if owner.kind == "provider" else []
    own = Deployed(owners={owner: _record_of(owner, state)})
    deployed = Deployed.together([own, *(Deployed(owners=each.deployed_owners) for each in others)])
    scope = run.options.scope(ClusterNames.of(environment), deployed)
    refuse_gone_that_answer(run.options.gone & {owner.name, run.today(owner).name}, state, environment)
    changes = compare_without(deployed, environment, {owner}, scope)
    changes = replace(changes, unfinished_moves=run.unfinished_moves)
    return "\n".join(describe(refusals(changes, Allowances(destroying=True))))


def _record_of(owner: Owner, state: State) -> DeployedOwner:
    """After a rename that failed, resources with the old name are in the component of the new one."""
    if owner in state.deployed_owners:
        return state.deployed_owners[owner]
    for each in state.records:
        if each.leaf.owner == owner and each.node.owner:
            return state.deployed_owners[each.node.owner]
    return DeployedOwner()
