"""Runs an environment's stacks in the right order, the shards side by side."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from fleettree.changes.actions import Action
from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment, shard_stack
from fleettree.errors import BadInput, FleetError, Problems
from fleettree.loading.environments import load_what_can_be_read
from fleettree.runner.events import FLEET_WIDE, Report
from fleettree.runner.operations import Operation
from fleettree.runner.project import Project
from fleettree.runner.receipts import ClaimsOfCluster
from fleettree.runner.stacks import enter, open_state
from fleettree.stack.options import FAILED, HOLD_PROVIDERS, SHARDS_CHECKED
from fleettree.stack.outcomes import Outcome
from fleettree.stack.pulumi_cli import pulumi
from fleettree.stack.shards import EnvironmentStates
from fleettree.stack.state import State


def shards_of(project: Project) -> list[Project]:
    """Those that the documents ask for, and those that once were and may hold something still."""
    if project.shard:
        return []
    wanted = _count(project)
    config = project.root / project.settings.get("stackConfigDir", "")
    # Asking the backend takes a quarter of a second, which a fleet that never had shards should not pay.
    if wanted == 1 and not any(config.glob(f"Pulumi.{shard_stack(project.environment_name, '*')}.yaml")):
        return []
    enter(project)
    numbers = EnvironmentStates(project.root, project.stack).stacks.keys() - {""}
    if wanted > 1:
        numbers |= {str(number) for number in range(wanted)}
    return [
        replace(project, asked_stack=shard_stack(project.stack, each)) for each in sorted(numbers, key=int)
    ]


def _count(project: Project) -> int:
    with suppress(FleetError):  # the run itself says what is wrong
        return project.load(Problems()).fleet.spec.shards
    return 1


def preview(base: Operation, *, refresh: bool) -> Report:
    shards = _with_secrets(base.project)
    if shards:
        base = _checked(base, _states_of(shards))
    report = base.preview(refresh=refresh)
    report.absorb(_each(base, shards, lambda each: each.preview(refresh=refresh)))
    return report


def up(base: Operation, *, refresh: bool) -> Report:
    """Providers come before their clusters and go after them, though they are in different stacks."""
    shards = _with_secrets(base.project)
    if not shards:
        return base.up(refresh=refresh)
    states, environment = _states_of(shards), base.project.load()
    base = _checked(base, states)
    report = replace(base, variables={**base.variables, HOLD_PROVIDERS: "1"}).up(refresh=refresh)
    if report.succeeded:
        report.absorb(_up_in_rounds(base, shards, refresh=refresh))
    # A stack lets go of a cluster only once the cluster's new stack has it.
    giving = [
        shard for shard, state in zip(shards, states, strict=True) if _gives_away(shard, state, environment)
    ]
    for stacks in (giving, [base.project]):
        if report.succeeded:
            again = _each(base, stacks, lambda each: each.up(refresh=False))
            report.absorb(replace(again, unchanged=Counter()))
    return report


def _up_in_rounds(base: Operation, shards: Sequence[Project], *, refresh: bool) -> Report:
    """A rollout's earlier wave may be in another shard. So a shard that was held back runs again, as long as
    each round gets something done. Clusters that have failed are not tried again.
    """
    reports = _reports(base, shards, lambda each: each.up(refresh=refresh))
    done: set[Outcome] = set()
    while not done.issuperset(changes := _changes_in(reports.values())):
        done |= changes
        failed = {owner for report in reports.values() for owner in report.errors if report.errors[owner]}
        held = [shard for shard, report in reports.items() if _is_held(report, failed)]
        # The first question has covered what was held back.
        again = replace(base, confirm=None, variables={**base.variables, FAILED: ",".join(failed)})
        for shard, report in _reports(again, held, lambda each: each.up(refresh=False)).items():
            reports[shard] = _continued(reports[shard], report)
    return _together(reports.values())


def _changes_in(reports: Iterable[Report]) -> set[Outcome]:
    idle = (Action.HOLD_BACK, Action.UNFINISH)
    return {each for report in reports for each in report.outcomes if each.action not in idle}


def _is_held(report: Report, failed: Set[str]) -> bool:
    held = {each.owner for each in report.outcomes if each.action is Action.HOLD_BACK}
    return bool(held - failed) and not report.errors.get(FLEET_WIDE)


def _continued(earlier: Report, later: Report) -> Report:
    """What was held back is as the later round has it."""
    outcomes = [each for each in earlier.outcomes if each.action is not Action.HOLD_BACK]
    report = replace(earlier, succeeded=not any(earlier.errors.values()), outcomes=outcomes)
    warnings = [each for each in later.warnings if each not in earlier.warnings]
    report.absorb(replace(later, unchanged=Counter(), warnings=warnings))
    return report


def destroy(base: Operation, clusters: Sequence[str] | None) -> Report:
    shards = shards_of(base.project)
    if not shards:
        return base.destroy(clusters)
    environment = load_what_can_be_read(base.project.root, base.project.environment_name)
    projects, states = [*shards, base.project], [*_states_of(shards), base.state]
    if clusters is None:
        base.check_destroy(base.run_inputs(environment), states, None)
        report = _each(base, shards, lambda each: each.destroy(None))
        if report.succeeded:
            report.absorb(replace(base).destroy(None))
        return report
    today = ClusterNames.of(environment).today
    deployed = (owner for state in states for owner in state.deployed_owners)
    owners = {each for each in deployed if each.cluster and {each.name, today(each.name)} & {*clusters}}
    base.check_destroy(base.run_inputs(environment), states, owners)
    report = Report()
    for project, state in zip(projects, states, strict=True):
        if held := sorted(each.name for each in state.owners & owners):
            report.absorb(replace(base, project=project).destroy(held))
    for name in sorted({*clusters} - {name for each in owners for name in (each.name, today(each.name))}):
        report.absorb(replace(base, project=home_of(base.project, environment, name)).destroy([name]))
    return report


def retire(base: Operation, cluster: str, *, gone: bool) -> Report:
    claims = ClaimsOfCluster(base.project, [base.state, *_states_of(shards_of(base.project))], cluster)
    report = destroy(base, [cluster])
    if report.succeeded:
        report.receipt = claims.search(gone=gone)
    return report


def _states_of(shards: Sequence[Project]) -> list[State]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(open_state, shards))


def _checked(base: Operation, shards: Sequence[State]) -> Operation:
    """Limits hold for the whole environment, and so do conflicts between clusters."""
    if refused := base.run_inputs(base.project.load()).check_environment(shards, they_run=True):
        raise BadInput(*refused)
    return replace(base, variables={**base.variables, SHARDS_CHECKED: "1"})


def _gives_away(shard: Project, state: State, environment: Environment) -> bool:
    held = {ClusterNames.of(environment).today(each.name) for each in state.owners if each.cluster}
    return any(environment.shard_of(name) != shard.shard for name in held & environment.clusters.keys())


def home_of(project: Project, environment: Environment, cluster: str) -> Project:
    shard = environment.shard_of(cluster) if cluster in environment.clusters and not project.shard else ""
    return replace(project, asked_stack=shard_stack(project.stack, shard))


def _with_secrets(project: Project) -> list[Project]:
    """The shards, each with the environment's secrets."""
    shards = shards_of(project)
    if shards:
        open_state(project)
    if shards and json.loads(pulumi(project.root, project.stack, "config", "--json")):
        for shard in shards:
            open_state(shard)
            pulumi(project.root, project.stack, "config", "cp", f"--dest={shard.stack}")
    return shards


def _each(base: Operation, shards: Sequence[Project], act: Callable[[Operation], Report]) -> Report:
    return _together(_reports(base, shards, act).values())


def _together(reports: Iterable[Report]) -> Report:
    total = Report()
    for report in reports:
        total.absorb(report)
    return total


def _reports(
    base: Operation, shards: Sequence[Project], act: Callable[[Operation], Report]
) -> dict[Project, Report]:
    def attempt(project: Project) -> Report:
        try:
            return act(replace(base, project=project))
        except FleetError as error:
            failed = Report(succeeded=False)
            failed.errors[FLEET_WIDE].append(f"{project.stack}: {error}")
            return failed

    # Questions cannot be asked side by side.
    with ThreadPoolExecutor(1 if base.confirm else os.cpu_count()) as pool:
        return dict(zip(shards, pool.map(attempt, shards), strict=True))
