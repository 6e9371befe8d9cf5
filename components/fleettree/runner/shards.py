"""Runs an environment's stacks in the right order, the shards side by side."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from fleettree.documents.environment import Environment, shard_stack, split_stack
from fleettree.errors import FleetError, Problems
from fleettree.runner.events import FLEET_WIDE, Report
from fleettree.runner.operations import Operation
from fleettree.runner.project import Project
from fleettree.runner.stacks import open_state, stack_names
from fleettree.stack.options import HOLD_PROVIDERS
from fleettree.stack.pulumi_cli import pulumi


def shards_of(project: Project) -> list[Project]:
    """Those that the documents ask for, and those that once were and may hold something still."""
    if project.shard:
        return []
    wanted = _count(project)
    config = project.root / project.settings.get("stackConfigDir", "")
    # Asking the backend takes a quarter of a second, which a fleet that never had shards should not pay.
    if wanted == 1 and not any(config.glob(f"Pulumi.{shard_stack(project.environment_name, '*')}.yaml")):
        return []
    existing = {split_stack(name.rpartition("/")[2]) for name in stack_names(project)}
    numbers = {shard for environment, shard in existing if shard and environment == project.environment_name}
    numbers |= {str(number) for number in range(wanted)} if wanted > 1 else set()
    return [
        replace(project, asked_stack=shard_stack(project.stack, each)) for each in sorted(numbers, key=int)
    ]


def _count(project: Project) -> int:
    with suppress(FleetError):  # the run itself says what is wrong
        return project.load(Problems()).fleet.spec.shards
    return 1


def preview(base: Operation, *, refresh: bool) -> Report:
    report = base.preview(refresh=refresh)
    report.absorb(_each(base, _prepared(base.project), lambda each: each.preview(refresh=refresh)))
    return report


def up(base: Operation, *, refresh: bool) -> Report:
    """Providers come before their clusters and go after them, though they are in different stacks."""
    shards = _prepared(base.project)
    if not shards:
        return base.up(refresh=refresh)
    base.project.plan()  # each shard plans only its own clusters, and would miss a conflict with another's
    report = replace(base, variables={**base.variables, HOLD_PROVIDERS: "1"}).up(refresh=refresh)
    if report.succeeded:
        report.absorb(_each(base, shards, lambda each: each.up(refresh=refresh)))
    if report.succeeded:
        last = replace(base).up(refresh=False)
        report.absorb(replace(last, unchanged=Counter()))
    return report


def destroy(base: Operation, clusters: Sequence[str] | None) -> Report:
    shards = shards_of(base.project)
    if not shards:
        return base.destroy(clusters)
    if clusters is None:
        report = _each(base, shards, lambda each: each.destroy(None))
        if report.succeeded:
            report.absorb(base.destroy(None))
        return report
    report, remaining = Report(), set(clusters)
    for project in (*shards, base.project):
        if held := sorted(
            {owner.name for owner in open_state(project).owners if owner.cluster} & set(clusters)
        ):
            report.absorb(replace(base, project=project).destroy(held))
            remaining -= set(held)
    for name in sorted(remaining):
        report.absorb(
            replace(base, project=home_of(base.project, base.project.load(Problems()), name)).destroy([name])
        )
    return report


def home_of(project: Project, environment: Environment, cluster: str) -> Project:
    shard = environment.shard_of(cluster) if cluster in environment.clusters and not project.shard else ""
    return replace(project, asked_stack=shard_stack(project.stack, shard))


def _prepared(project: Project) -> list[Project]:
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
    def attempt(project: Project) -> Report:
        try:
            return act(replace(base, project=project))
        except FleetError as error:
            failed = Report(succeeded=False)
            failed.errors[FLEET_WIDE].append(f"{project.stack}: {error}")
            return failed

    total = Report()
    # Questions cannot be asked side by side.
    with ThreadPoolExecutor(1 if base.confirm else os.cpu_count()) as pool:
        for report in pool.map(attempt, shards):
            total.absorb(report)
    return total
