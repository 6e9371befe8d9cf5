"""Preview, update and removal of one stack: the engine, with recovery before it."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from fleettree.changes.actions import Action
from fleettree.changes.change_set import ChangeSet
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare_without
from fleettree.changes.deployed import Deployed, DeployedLeaf
from fleettree.changes.refusals import Allowances, refusals
from fleettree.documents.environment import Environment
from fleettree.errors import BadInput, FleetError, Problems, describe, some
from fleettree.live.gone import refuse_gone_that_answer
from fleettree.live.unfinished_moves import find_unfinished_moves
from fleettree.loading.environments import load_what_can_be_read
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan
from fleettree.runner.events import FLEET_WIDE, Progress, Report, run_engine
from fleettree.runner.project import Project
from fleettree.runner.recovery import Recovery, recover
from fleettree.runner.shortcuts import (
    NO_CHECKPOINTS,
    are_checkpoints_costly,
    count_differences,
    why_no_shortcuts,
)
from fleettree.runner.stacks import last_run_failed, open_state, stack_secrets
from fleettree.runner.state_editing import add_recovered_claims, replace_state
from fleettree.stack.nodes import Node, owner_key
from fleettree.stack.options import SHARDS_CHECKED, SUPERVISED, UNSEARCHED, RunOptions
from fleettree.stack.outcomes import Outcome, planned_outcome
from fleettree.stack.shards import EnvironmentStates
from fleettree.stack.state import State
from fleettree.tree.preparing import PreparedRun, RunInputs

_GO_ON = ("--yes", "--skip-preview", "--continue-on-error")

_STATE_ONLY = Outcome(Action.UPDATE, FLEET_WIDE, "the stack's record of order, waits and guards")

# Shown what is about to change. Raises to call the run off.
Confirm = Callable[[Sequence[Outcome]], None]


@dataclass(kw_only=True)
class Operation:
    project: Project
    variables: Mapping[str, str]  # the options of this run
    progress: Progress
    confirm: Confirm | None = None
    checkpoints: bool = False
    delete_recovered: bool = False
    # The claims that another environment has handed over, as its state has them.
    inherited: Mapping[LeafId, DeployedLeaf] = field(default_factory=dict)

    @cached_property
    def state(self) -> State:
        return open_state(self.project)

    def run_inputs(self, environment: Environment, recovery: Recovery | None = None) -> RunInputs:
        return RunInputs(
            environment=environment,
            state=recovery.state if recovery else self.state,
            secret=stack_secrets(self.project),
            options=RunOptions.read(self._variables(recovery)),
            fleet=self.project.fleet,
            shard=self.project.shard,
            states=EnvironmentStates(self.project.root, self.project.stack),
        )

    def preview(self, *, refresh: bool) -> Report:
        recovering = self._has_documents and self._needs_recovery
        report = self._preview(refresh=refresh)
        if recovering and report.succeeded:
            _, prepared, recovery = self._prepare()
            report.warnings += recovery.warnings
            deletions = [each for each in prepared.forecast() if each.action is Action.DELETE]
            report.outcomes += deletions  # a repeat is counted once
        if self.state.cut_short:
            report.warnings.append(
                "an earlier run was cut short: `up` will first recover what it did from the clusters"
            )
        return report

    def up(self, *, refresh: bool) -> Report:
        arguments = ["up", *_GO_ON, *(["--refresh"] if refresh else [])]
        if not self._has_documents:
            self._ask_after_preview(refresh=refresh)
            return self._run(arguments, Recovery(self.state))
        run_inputs, prepared, recovery = self._prepare()
        differing = count_differences(prepared, recovery.state)
        if refresh or why_no_shortcuts(self.project, run_inputs):
            self._ask_after_preview(refresh=refresh, also=prepared.forecast() if differing else ())
        elif differing:
            self._ask(prepared.forecast())
        else:
            unchanged = Counter(str(node.owner) for node in prepared.nodes for _ in node.leaves)
            return Report(unchanged=unchanged, warnings=[*describe(prepared.warnings), *recovery.warnings])
        steps = len(prepared.nodes) if refresh else differing
        return self._run(arguments, *self._start_state(run_inputs, recovery, prepared.nodes, steps))

    def destroy(self, clusters: Sequence[str] | None) -> Report:
        """Removes everything, or only these clusters."""
        environment = load_what_can_be_read(self.project.root, self.project.environment_name)
        recovery = self._recover_for_destroy(environment, clusters)
        run_inputs, state = self.run_inputs(environment, recovery), recovery.state
        owners = state.owners if clusters is None else _owners_named(clusters, environment, recovery)
        if not (owners if clusters else state.resources):
            return Report(warnings=list(recovery.warnings))
        changes = self.check_destroy(run_inputs, [state], None if clusters is None else owners)
        self._ask([planned_outcome(each) for each in changes.entries()])
        arguments = ["destroy", *_GO_ON]
        if clusters:
            targets = (f"--target={state.nodes[owner_key(each)].resource['urn']}" for each in owners)
            arguments += ["--target-dependents", *targets]
            return self._run(arguments, recovery)
        return self._run(arguments, *self._start_state(run_inputs, recovery, (), len(state.nodes)))

    def check_destroy(
        self, run_inputs: RunInputs, states: Sequence[State], owners: Set[Owner] | None
    ) -> ChangeSet:
        """Raises if a guard refuses to remove these owners, or all."""
        deployed = Deployed.together(each.deployed for each in states)
        environment, scope = run_inputs.environment, run_inputs.options.scope(run_inputs.names, deployed)
        changes = compare_without(
            deployed, environment, deployed.owners.keys() if owners is None else owners, scope
        )
        moves = find_unfinished_moves(self.project.environment_name, environment, states, run_inputs.options)
        if refused := refusals(replace(changes, unfinished_moves=moves), Allowances(destroying=True)):
            raise BadInput(*refused)
        refuse_gone_that_answer(run_inputs.options.gone, run_inputs.state, environment)
        return changes

    def _prepare(self) -> tuple[RunInputs, PreparedRun, Recovery]:
        problems = Problems()
        run_inputs = self.run_inputs(self.project.load(problems))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: self._needs_recovery)  # it asks Pulumi, which can go on beside the planning
            prepared = run_inputs.prepare(problems)
        plan = prepared.plan
        if self._needs_recovery and run_inputs.options.narrowing.withdrawing:
            # The run's plan lacks the profiles that go, and only a plan says which claims are theirs.
            plan = run_inputs.own_share(run_inputs.plan(run_inputs.environment, run_inputs.active))
        recovery = self._recover(run_inputs, plan, run_inputs.options.clusters or None)
        if recovery.state is self.state and not recovery.unsearched:
            return run_inputs, prepared, recovery
        run_inputs = self.run_inputs(run_inputs.environment, recovery)
        return run_inputs, run_inputs.prepare(), recovery

    def _recover_for_destroy(self, environment: Environment, clusters: Sequence[str] | None) -> Recovery:
        run_inputs, plan = self.run_inputs(environment), None
        if self._needs_recovery and not environment.unread:
            with suppress(FleetError):
                plan = run_inputs.own_share(make_plan(environment))
        return self._recover(run_inputs, plan, clusters, must_look=self._state_unreliable)

    def _recover(
        self,
        run_inputs: RunInputs,
        plan: Plan | None,
        only: Collection[str] | None,
        *,
        must_look: bool = False,
    ) -> Recovery:
        if not self._needs_recovery or run_inputs.environment.fleet.spec.delivery != "guarded":
            return Recovery(self.state)

        def may_delete(leaf: LeafId) -> bool:
            return self.delete_recovered and (only is None or leaf.owner.cluster in only)

        return recover(
            self.project, run_inputs, plan, self.inherited, may_delete=may_delete, must_look=must_look
        )

    @property
    def _state_unreliable(self) -> bool:
        """An empty state may be a new one, or a lost one."""
        return self.state.cut_short or not self.state.nodes

    @cached_property
    def _needs_recovery(self) -> bool:
        """If the plugin dies, the engine records nothing of the writes under way, and the run just fails."""
        asked = self.delete_recovered or bool(self.inherited)
        return self._state_unreliable or asked or last_run_failed(self.project)

    @property
    def _has_documents(self) -> bool:
        return (self.project.root / "stacks" / self.project.environment_name).is_dir()

    def _start_state(
        self, run_inputs: RunInputs, recovery: Recovery, planned: Sequence[Node], steps: int
    ) -> tuple[Recovery, State | None]:
        """Also gives the state from which a run without checkpoints starts, if this is to be one."""
        if self.checkpoints or not are_checkpoints_costly(
            steps, max(len(planned), len(recovery.state.nodes))
        ):
            return recovery, None
        if reason := why_no_shortcuts(self.project, run_inputs):
            slow = f"Pulumi saves the whole state after each step of this run, because {reason}"
            return replace(recovery, warnings=[*recovery.warnings, slow]), None
        return recovery, add_recovered_claims(self.project, run_inputs, None, {}, {}, planned)

    def _ask(self, planned: Sequence[Outcome]) -> None:
        if self.confirm:
            self.confirm(planned or [_STATE_ONLY])

    def _ask_after_preview(self, *, refresh: bool, also: Sequence[Outcome] = ()) -> None:
        """Only the engine knows what a refresh finds, and what the user's own resources do."""
        if not self.confirm:
            return
        report = self._preview(refresh=refresh)
        if also or report.outcomes or report.markers_change or not report.succeeded:
            self._ask(list(dict.fromkeys([*also, *report.outcomes])))

    def _preview(self, *, refresh: bool) -> Report:
        arguments = ["preview", *(["--refresh"] if refresh else [])]
        return run_engine(self.project, arguments, self._variables(None), self.progress)

    def _run(self, arguments: list[str], recovery: Recovery, unfinished: State | None = None) -> Report:
        if (state := unfinished or recovery.state) is not self.state:
            replace_state(self.project, self.state, state)
        variables = self._variables(recovery) | (NO_CHECKPOINTS if unfinished else {})
        report = run_engine(self.project, arguments, variables, self.progress)
        report.warnings[:0] = recovery.warnings
        return report

    def _variables(self, recovery: Recovery | None) -> dict[str, str]:
        ours = {SUPERVISED: "1", UNSEARCHED: recovery.unsearched if recovery else ""}
        if recovery and recovery.state.deployed.leaves.keys() != self.state.deployed.leaves.keys():
            ours[SHARDS_CHECKED] = ""  # that check did not know the recovered claims
        return {**os.environ, **self.variables, **ours}


def _owners_named(clusters: Sequence[str], environment: Environment, recovery: Recovery) -> set[Owner]:
    present = {owner.name for owner in recovery.state.owners if owner.cluster}
    if unknown := [name for name in clusters if name not in present and name not in environment.clusters]:
        known = some(sorted(present), 20) or "none"
        message = f"there is no cluster {some(unknown)} in this stack. It has: {known}"
        raise FleetError("\n".join([message, *recovery.warnings]))
    today = ClusterNames.of(environment).today
    return {Owner("cluster", name) for name in present if name in clusters or today(name) in clusters}
