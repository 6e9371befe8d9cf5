"""Removes a release by the same rules as manifests. `helm uninstall` would check none of them."""

import json
from collections.abc import Collection
from dataclasses import replace

from fleettree.changes.actions import Action
from fleettree.errors import Refused
from fleettree.kube.api import uid_of
from fleettree.live.hooks import HookFailed
from fleettree.live.pruning import Pruning
from fleettree.live.records import with_status
from fleettree.live.release_history import History
from fleettree.live.release_objects import Members
from fleettree.live.step import Step
from fleettree.ownership.facts import Delete, Keep, NotOurs, Refuse, RemovalFacts, Unclaim
from fleettree.ownership.marks import Claim, keeping, why_kept
from fleettree.ownership.rules.other_shard import InOtherShard
from fleettree.ownership.rules.shared import Shared
from fleettree.ownership.verdicts import decide
from fleettree.stack.options import SKIP_HOOKS
from fleettree.stack.stored import recorded_objects


def delete(step: Step) -> None:
    if (api := step.api_for_removal()) is None:
        return
    with step.run.lock(api, step.leaf.ref):
        history = History(api, step.leaf.ref)
        others = history.claims()
        own = [others.pop(key) for key in step.own_keys(api) if key in others]
        facts = _facts(step, history, own[0] if own else None, others.values())
        verdict = decide(facts)
        if isinstance(verdict, Refuse):
            raise Refused(f"{history.ref} on {api.name} is not removed: {verdict.reason}")
        if isinstance(verdict, Delete):
            hooks = json.loads(step.inputs["release"]).get("hooks", True)
            uninstall(Members(step, history, facts.claim, recorded_objects(step.outputs)), hooks=hooks)
            return
        _leave(step, history, facts.claim, verdict, others.values())
        step.report_staying(history.ref, verdict)


def _facts(step: Step, history: History, own: Claim | None, others: Collection[Claim]) -> RemovalFacts:
    api = history.api
    wanting = step.run.wanting(api, history.ref, step.owner)
    kept_before = why_kept(history.records[-1].secret, api.uid) if history.records else None
    return replace(
        step.facts(history.ref.bare_manifest(), own or step.claim(api)),
        wanted_by=wanting.owner if wanting else None,
        claimed=own is not None or not history.records,  # what a lost record leaves behind is still ours
        claimed_by=min((each.leaf.owner for each in others if each.fleet == step.run.fleet), default=None),
        replaced=not kept_before,
        kept_before=kept_before,
    )


def _leave(
    step: Step, history: History, claim: Claim, verdict: Keep | Unclaim | NotOurs, others: Collection[Claim]
) -> None:
    if isinstance(verdict.reason, InOtherShard):
        return
    if not isinstance(verdict.reason, Shared):
        pruning = Pruning(Members(step, history, claim, recorded_objects(step.outputs)), kept=True)
        if isinstance(verdict, Keep) and history.last_good is None:
            pruning.hand_back()
        pruning.withdraw_claims()
    if isinstance(verdict, Unclaim):
        history.mark(others)
    elif isinstance(verdict, Keep):
        for record in history.records:
            history.api.patch(record.secret, {"metadata": keeping(record.secret, claim, str(verdict.reason))})


def uninstall(members: Members, *, hooks: bool) -> None:
    """The record goes last, so that a run that is killed can start again from it."""
    step, history = members.step, members.history
    hooks = hooks and history.installed and history.ref.name not in step.run.options.skip_hooks
    if history.installed and not history.being_removed:
        if hooks:
            _run_hooks(members, "pre-delete")
        # A rerun must not repeat the hooks once what they need is gone, or take the release for whole.
        history.begin_removal()
    Pruning(members).remove_workloads()
    if hooks:
        _run_hooks(members, "post-delete")
    if history.installed and history.hook_objects():
        # What the install hooks made goes next, so an `up` after a kill must install again.
        history.finish(with_status(history.records[-1].revision.release, "uninstalled"))
    pruning = Pruning(members)
    pruning.remove_the_rest()
    for record in history.records:
        history.api.delete(record.secret)
        step.run.deleted.add(uid_of(record.secret))
    step.report(Action.DELETE if history.records else Action.ALREADY_GONE, history.ref)
    pruning.removal.revisit()


def _run_hooks(members: Members, event: str) -> None:
    history = members.history
    source = history.deployed or history.records[-1]
    hooks = [each for each in source.revision.hooks if event in each.events]
    runner = members.hook_runner(members.step.delete_deadline().duration)
    runner.admit(hooks, [event])
    try:
        runner.run(hooks, event)
    except HookFailed as error:
        raise HookFailed(
            f"{error}. To remove the release without its hooks, set {SKIP_HOOKS}={history.ref.name}."
        ) from None
