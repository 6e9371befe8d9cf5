"""Preview, update and removal of one stack: the engine, with recovery before it and a fast path."""

import ast
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from fleettree.changes.actions import Action
from fleettree.documents.environment import Environment
from fleettree.documents.specs import Fleet, Metadata
from fleettree.errors import FleetError, Problems, describe, some
from fleettree.live.run import protected
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.planning.planner import make_plan
from fleettree.runner import recovery
from fleettree.runner.claim_scan import scan_claims
from fleettree.runner.events import Progress, Report, run_engine
from fleettree.runner.project import Project
from fleettree.runner.stacks import last_run_failed, open_state, stack_secrets
from fleettree.stack.nodes import Node, owner_key
from fleettree.stack.options import SUPERVISED, UNSEARCHED, RunOptions
from fleettree.stack.outcomes import Outcome
from fleettree.stack.state import State
from fleettree.tree.graph import nodes_of
from fleettree.tree.preparing import PreparedRun, RunInputs

_STOCK_PROGRAM = ast.dump(ast.parse("import fleettree\nfleettree.Fleet.from_directory()"))
_NO_CHECKPOINTS = {"PULUMI_EXPERIMENTAL": "1", "PULUMI_SKIP_CHECKPOINTS": "1"}
_GO_ON = ("--yes", "--skip-preview", "--continue-on-error")
# Steps times resources, below which checkpoints cost less than marking the state as unfinished.
_FAST_FROM = 5000

# Shown what is about to change. Raises to call the run off.
Confirm = Callable[[Sequence[Outcome]], None]


@dataclass(kw_only=True)
class Operation:
    project: Project
    variables: Mapping[str, str]  # the switches of this run
    progress: Progress
    confirm: Confirm | None = None
    checkpoints: bool = False
    _unsearched: str = ""

    @cached_property
    def _state(self) -> State:
        return open_state(self.project)

    def run_inputs(self, environment: Environment) -> RunInputs:
        options = RunOptions.read(self._environment_variables())
        secret = stack_secrets(self.project)
        return RunInputs(
            environment=environment,
            state=self._state,
            secret=secret,
            options=options,
            shard=self.project.shard,
        )

    def _environment_variables(self) -> dict[str, str]:
        return {**os.environ, **self.variables, SUPERVISED: "1", UNSEARCHED: self._unsearched}

    @cached_property
    def _plain_program(self) -> bool:
        """Whether the documents are all that the program registers, so that marks can recover all of it."""
        main = self.project.root / "__main__.py"
        with suppress(OSError, SyntaxError):
            return (
                ast.dump(ast.parse(main.read_bytes())) == _STOCK_PROGRAM
                and "main" not in self.project.settings
            )
        return False

    def preview(self, *, refresh: bool) -> Report:
        state = self._state
        report = self._engine(["preview", *["--refresh"] * refresh])
        if state.cut_short:
            report.warnings.append(
                "an earlier run was cut short: `up` will first recover what it did from the clusters"
            )
        return report

    def up(self, *, refresh: bool) -> Report:
        arguments = ["up", *_GO_ON, *["--refresh"] * refresh]
        if not self._has_documents:
            if self.confirm:
                self.confirm(self.preview(refresh=refresh).outcomes)
            return self._engine(arguments)
        problems = Problems()
        run_inputs = self.run_inputs(self.project.load(problems))
        prepared = run_inputs.prepare(problems)
        run_inputs, warnings = self._recovered(run_inputs, prepared.nodes)
        if run_inputs.state is not self._state:
            prepared = run_inputs.prepare()
        changes, differing = _differences(prepared, run_inputs.state)
        markable = self._markable(run_inputs)
        if markable and not (differing or refresh or run_inputs.state.cut_short):
            unchanged = Counter(str(node.owner) for node in prepared.nodes if node.key.is_leaf)
            return Report(unchanged=unchanged, warnings=describe(prepared.warnings) + warnings)
        if self.confirm:
            self.confirm(changes if markable and not refresh else self.preview(refresh=refresh).outcomes)
        size = max(len(prepared.nodes), len(run_inputs.state.nodes))
        fast = markable and (refresh or differing * size >= _FAST_FROM)
        return self._run(run_inputs, arguments, warnings, fast=fast)

    def destroy(self, clusters: Sequence[str] | None) -> Report:
        """Everything, or only these clusters."""
        problems = Problems()
        environment = self._whatever_loads(problems)
        run_inputs, planned = self.run_inputs(environment), []
        if self._needs_recovery:
            with suppress(FleetError):
                planned = nodes_of(run_inputs.own_share(make_plan(environment, problems=problems)))
        run_inputs, warnings = self._recovered(run_inputs, planned, must_look=True)
        state, arguments = run_inputs.state, ["destroy", *_GO_ON]
        owners = state.owners if clusters is None else self._owners_named(clusters, environment, state)
        for marker in state.markers("protect"):
            if marker.node.owner in owners and marker.node.owner:
                raise protected(marker.node.owner)
        doomed = [each.leaf for each in state.leaves if each.leaf.owner in owners]
        if not (owners if clusters else state.resources):
            return Report(warnings=warnings)
        if self.confirm:
            self.confirm([_change(Action.DELETE, leaf) for leaf in doomed])
        if clusters:
            arguments += [
                "--target-dependents",
                *(f"--target={state.nodes[owner_key(each)].resource['urn']}" for each in owners),
            ]
        fast = not clusters and self._markable(run_inputs) and len(state.nodes) ** 2 >= _FAST_FROM
        return self._run(run_inputs, arguments, warnings, fast=fast)

    @staticmethod
    def _owners_named(clusters: Sequence[str], environment: Environment, state: State) -> set[Owner]:
        present = {owner.name for owner in state.owners if owner.cluster}
        if unknown := [name for name in clusters if name not in present and name not in environment.clusters]:
            raise FleetError(
                f"there is no cluster {some(unknown)} in this stack. "
                f"It has: {some(sorted(present), 20) or 'none'}"
            )
        previous = [
            old
            for name in clusters
            if name in environment.clusters
            for old in environment.clusters[name].spec.previous_names
        ]
        return {Owner("cluster", name) for name in present & {*clusters, *previous}}

    @property
    def _has_documents(self) -> bool:
        return (self.project.root / "stacks" / self.project.environment_name).is_dir()

    def _whatever_loads(self, problems: Problems) -> Environment:
        try:
            return self.project.load(problems)
        except FleetError:
            return Environment(
                root=self.project.root, fleet=Fleet(metadata=Metadata(name=self.project.environment_name))
            )

    def _markable(self, run_inputs: RunInputs) -> bool:
        guarded = run_inputs.environment.fleet.spec.delivery == "guarded"
        return guarded and self._plain_program and not run_inputs.state.has_other_resources

    @property
    def _state_unreliable(self) -> bool:
        return self._state.cut_short or not self._state.nodes

    @cached_property
    def _needs_recovery(self) -> bool:
        """If the plugin dies, the engine records nothing of the writes under way, and the run just fails."""
        return self._state_unreliable or last_run_failed(self.project)

    def _recovered(
        self, run_inputs: RunInputs, planned: Sequence[Node], *, must_look: bool = False
    ) -> tuple[RunInputs, list[str]]:
        """With a state that knows every live claim. An empty state may be a new one, or a lost one."""
        if not self._needs_recovery or run_inputs.environment.fleet.spec.delivery != "guarded":
            return run_inputs, []
        expected = [LeafId.parse(node.key.name) for node in planned if node.key.is_leaf]
        scan = scan_claims(run_inputs, self.project.fleet, expected)
        unknown = recovery.unknown_to(run_inputs.state, scan.found)
        used = {leaf.cluster for leaf in (*expected, *(each.leaf for each in run_inputs.state.leaves))}
        used |= run_inputs.state.pending_clusters
        missed = [why for cluster, why in scan.unreachable.items() if cluster in used]
        warnings = [f"not searched for this fleet's marks: {why}" for why in scan.unseen[:1]]
        doubted = recovery.in_doubt(run_inputs.state, scan)
        if not (unknown or run_inputs.state.cut_short or (missed and must_look and self._state_unreliable)):
            redone = replace(run_inputs, state=recovery.mark_for_redo(run_inputs.state, doubted))
            return redone if doubted else run_inputs, warnings
        self._unsearched = "; ".join(missed)
        if unknown:
            warnings.append(
                f"recovered {len(unknown)} claims that the state did not know from the clusters' marks"
            )
        add_recovered_claims = recovery.add_recovered_claims(self.project, run_inputs, planned, unknown)
        return replace(run_inputs, state=recovery.mark_for_redo(add_recovered_claims, doubted)), warnings

    def _run(self, run_inputs: RunInputs, arguments: list[str], warnings: list[str], *, fast: bool) -> Report:
        fast = fast and not self.checkpoints
        state = recovery.add_recovered_claims(self.project, run_inputs, (), {}) if fast else run_inputs.state
        if state is not self._state:
            recovery.replace_state(self.project, self._state, state)
        report = self._engine(arguments, _NO_CHECKPOINTS if fast else {})
        report.warnings[:0] = warnings
        return report

    def _engine(self, arguments: list[str], extra: Mapping[str, str] | None = None) -> Report:
        return run_engine(
            self.project, arguments, self._environment_variables() | dict(extra or {}), self.progress
        )


def _change(action: Action, leaf: LeafId) -> Outcome:
    return Outcome(action, str(leaf.owner), str(leaf.ref), leaf.cluster)


def _differences(prepared: PreparedRun, state: State) -> tuple[list[Outcome], int]:
    """The changes to leaves, and how many resources of any kind the engine would have to record."""
    changes, differing, unseen = [], 0, dict(state.nodes)
    frozen = set(prepared.intent.frozen)
    for node in prepared.nodes:
        old = unseen.pop(node.key._replace(name=node.alias or node.key.name), None)
        settled = (
            old and (old.settled or str(node.owner) in frozen) and not node.alias and not node.awaits_cluster
        )
        if (
            old
            and settled
            and (old.node.inputs, old.node.parent, set(old.node.after))
            == (node.inputs, node.parent, set(node.after))
        ):
            continue
        differing += 1
        content = ("manifest", "release", "values")
        if node.key.is_leaf and not (
            old and settled and all(old.node.inputs.get(k) == node.inputs.get(k) for k in content)
        ):
            changes.append(_change(Action.UPDATE if old else Action.CREATE, LeafId.parse(node.key.name)))
    changes += [_change(Action.DELETE, each.leaf) for key, each in unseen.items() if key.is_leaf]
    return changes, differing + len(unseen)
