"""The refusals that compare a plan with the state. They come before any write."""

import json
from collections import Counter
from collections.abc import Sequence, Set
from pathlib import Path

from fleettree.changes.removals import Fate, Removal
from fleettree.documents.environment import Environment
from fleettree.errors import Problems, some
from fleettree.live.run import protected
from fleettree.ownership.leaves import Owner
from fleettree.stack import stored
from fleettree.stack.options import ALLOW_DELETIONS, RunOptions
from fleettree.stack.state import State


def deletions_among(removals: Sequence[Removal], options: RunOptions) -> list[Removal]:
    return [
        each
        for each in removals
        if each.fate is Fate.DELETED
        and each.held.id.cluster not in options.gone
        and not options.detaches(each.held.id.owner)
    ]


def check_delivery(environment: Environment, state: State, problems: Problems) -> None:
    wanted = environment.fleet.spec.delivery
    used = {each.settings.delivery for key, each in state.nodes.items() if key.type == stored.MARKER} - {
        "",
        wanted,
    }
    # A destroy that failed may have taken the marker and left the leaves.
    used |= {each.settings.delivery or "guarded" for each in state.leaves} - {wanted}
    if used and state.owners:
        problems.add(
            f"this stack was made with delivery: {used.pop()}. "
            "Changing that would delete everything and create it "
            "again: destroy the stack first",
            environment.fleet.where("spec", "delivery"),
        )


def check_protection(
    environment: Environment,
    state: State,
    deletions: Sequence[Removal],
    frozen: Set[Owner],
    problems: Problems,
) -> None:
    today = {
        old: each.name
        for each in environment.clusters.values()
        for old in (*each.spec.previous_names, each.name)
    }
    losing = {today.get(each.held.id.owner.name) for each in deletions if each.held.id.owner.cluster}
    guarded = {Owner.parse(each.settings.owner) for each in state.markers("protect")}
    guarded |= {Owner("cluster", name) for name, each in environment.clusters.items() if each.spec.protect}
    for owner in sorted(guarded - frozen):
        if owner.name not in today or today[owner.name] in losing:
            problems.add(str(protected(owner)))


def check_providers_in_use(
    environment: Environment, state: State, frozen: Set[Owner], problems: Problems
) -> None:
    """A cluster that is left as it is needs the providers that it had."""
    users: dict[str, set[str]] = {}
    for each in state.nodes.values():
        for key in each.node.after if each.node.owner in frozen else ():
            used = state.nodes[key].node.owner if key in state.nodes else None
            if (
                used
                and used.kind == "provider"
                and used not in frozen
                and used.name not in environment.providers
            ):
                users.setdefault(used.name, set()).add(str(each.node.owner))
    for provider, names in users.items():
        problems.add(f"Provider {provider} cannot be removed: {some(sorted(names))} still uses it")


def check_deletions(
    environment: Environment,
    state: State,
    deletions: Sequence[Removal],
    options: RunOptions,
    problems: Problems,
) -> None:
    fleet = environment.fleet
    limit = fleet.spec.max_deletions if options.allow_deletions is None else options.allow_deletions
    way_out = f"If that is meant, set {ALLOW_DELETIONS}={len(deletions)} for one run"
    if len(deletions) > limit:
        owners = Counter(str(each.held.id.owner) for each in deletions).most_common()
        problems.add(
            f"this would delete {len(deletions)} objects and releases, and maxDeletions allows {limit}: "
            f"{some(f'{count} of {owner}' for owner, count in owners)}. {way_out}",
            fleet.where("spec", "maxDeletions"),
        )
    had = [owner.name for owner in sorted(state.owners) if owner.cluster]
    emptied = len(had) > 1 and not environment.clusters and deletions
    if emptied and not fleet.spec.allow_empty and options.allow_deletions is None:
        problems.add(
            f"the inventory is empty, which would retire {some(had)}. {way_out}, or allowEmpty: true",
            fleet.where(),
        )
    if options.reviewed:
        reviewed = {each["leaf"] for each in json.loads(Path(options.reviewed).read_bytes())["deletions"]}
        if extra := [str(each.held.id) for each in deletions if str(each.held.id) not in reviewed]:
            problems.add(
                f"this would delete what the reviewed plan does not: {some(extra)}. Plan and review again"
            )
