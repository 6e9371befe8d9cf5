"""The guards. Each looks at a whole ChangeSet, before anything is written."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass

from fleettree.changes.change_set import ChangeSet
from fleettree.changes.stock_features import UNDER_STOCK, check_stock_features
from fleettree.errors import Problem, some
from fleettree.formats.json_text import Json
from fleettree.objects.flux_releases import is_via_flux, release_made_by, why_not_movable
from fleettree.objects.kinds import FLUX_RELEASE, Ref
from fleettree.ownership.leaves import LeafId, Owner

ALLOW_DELETIONS = "FLEETTREE_ALLOW_DELETIONS"


@dataclass(frozen=True, kw_only=True)
class Allowances:
    """What the person who started the run has asked for."""

    destroying: bool = False
    deletions: int | None = None  # in place of maxDeletions
    reviewed: Set[str] | None = None  # the leaves that a reviewed plan deletes


Guard = Callable[[ChangeSet, Allowances], Iterator[Problem]]


def refusals(changes: ChangeSet, allowances: Allowances) -> list[Problem]:
    guards = DESTROY_GUARDS if allowances.destroying else UP_GUARDS
    return [problem for guard in guards for problem in guard(changes, allowances)]


def _retired_clusters(changes: ChangeSet) -> list[str]:
    return sorted({changes.scope.names.today(owner.name) for owner in changes.retired if owner.cluster})


def check_protection(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    """Either side protects: `protect` cannot be unset by the run that it should stop."""
    names, clusters = changes.scope.names, changes.plan.environment.clusters
    protected = {
        names.owner_today(owner) for owner, each in changes.deployed.owners.items() if each.protected
    }
    protected |= {Owner("cluster", name) for name, each in clusters.items() if each.spec.protect}
    losing = {*changes.retired, *(each.id.owner for each in changes.deletions)}
    for owner in sorted(protected.intersection(map(names.owner_today, losing))):
        yield Problem(describe_protection(owner))


def describe_protection(owner: Owner) -> str:
    return (
        f"protect is set on {owner}. While {owner} has `protect: true`, nothing of it is removed: "
        "unset that in a change of its own, and run `up` first"
    )


def check_paused(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    clusters = changes.plan.environment.clusters
    for name in _retired_clusters(changes):
        if name in clusters and clusters[name].spec.paused:
            yield Problem(f"{name} is paused, so nothing of it is removed. Unset `paused` first")


def check_unread_documents(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    """A broken profile does not stop a retirement, so long as the cluster's own document can be read."""
    environment = changes.plan.environment
    faults = [*environment.unread, *(Problem("this file is empty", each) for each in environment.empty_files)]
    unknown = [name for name in _retired_clusters(changes) if name not in environment.clusters]
    if faults and unknown:
        yield Problem(
            f"{some(unknown)} may be paused or protected by a document that cannot be read, so nothing is "
            f"removed. Correct or delete that file: {faults[0]}"
        )


def check_moved_clusters(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    """This environment would uninstall everything from a cluster that is meant to keep running."""
    for name, home in sorted(changes.new_homes.items()):
        if name in changes.scope.gone or Owner("cluster", name) in changes.scope.detached:
            continue
        found = "is now declared in" if home.certain else "is named in a file that cannot be read, of"
        yield Problem(
            f"{name} {found} the environment {home.environment}, and this run would remove its add-ons. "
            f"To hand them over, run: fleettree move {home.cluster} --to {home.environment}. "
            f"To remove them, run: fleettree retire {name}"
        )


def check_unfinished_moves(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    """The objects may carry this environment's claims, though the other takes them for its own."""
    for name, (source, home) in sorted(changes.unfinished_moves.items()):
        if Owner("cluster", name) in changes.retired and name not in changes.scope.gone:
            yield Problem(
                f"the environment {home.environment} has {name} and some of the same objects, "
                "as after a move that was cut short, so nothing of it is removed. "
                f"First run: fleettree move {home.cluster} --to {home.environment} --stack {source}"
            )


def check_narrowing(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    fleet = changes.plan.environment.fleet
    if changes.scope.narrowing and fleet.spec.delivery != "guarded":
        yield Problem(
            f"--profile and --through-wave do not work {UNDER_STOCK}", fleet.where("spec", "delivery")
        )
    yield from changes.unsplittable


def check_providers_in_use(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    """A cluster that this run does not change still needs the providers that it had."""
    staying = {*changes.scope.frozen, *changes.scope.elsewhere}
    for provider in sorted(owner.name for owner in changes.retired if owner.kind == "provider"):
        users = [
            owner.name
            for owner, each in changes.deployed.owners.items()
            if owner in staying and (each.providers is None or provider in each.providers)
        ]
        if users:
            yield Problem(f"Provider {provider} cannot be removed: {some(sorted(users))} still uses it")


def check_installers(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    """A release that changes its `via` is one release under two leaves, and removing either uninstalls it."""
    going = {_release_of(changes, each.id, each.body): each.id for each in changes.deletions}
    going.pop(None, None)
    for part, leaf in changes.wanted.values():
        release = _release_of(changes, leaf.id, leaf.body)
        if release and (old := going.get(release)):
            yield Problem(
                f"removing {old.ref} of {old.owner} would uninstall {release[1]}, which {part.title} still "
                f"wants as {leaf.id.ref}. Keep its `via` and its cluster's previousNames as they were, or "
                "remove it in one run and add it in the next"
            )


def check_flux_moves(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    for before, (_part, leaf) in changes.pairs:
        if leaf.id.is_release or not is_via_flux(leaf.body):
            continue
        known = before.settled and "spec" in before.manifest  # else the plugin asks the cluster
        if known and (reason := why_not_movable(before.manifest, leaf.body)):
            yield Problem(reason, leaf.origin)


def _release_of(changes: ChangeSet, leaf: LeafId, body: Json | None) -> tuple[str, Ref] | None:
    identity = changes.scope.names.identity
    if leaf.is_release:
        return identity(leaf.cluster), leaf.ref
    if leaf.ref.group_kind != FLUX_RELEASE or body is None:
        return None
    remote = "kubeConfig" in (body.get("spec") or {})
    return identity(leaf.owner.name if remote else leaf.cluster), release_made_by(body)


def check_deletion_count(changes: ChangeSet, allowances: Allowances) -> Iterator[Problem]:
    fleet = changes.plan.environment.fleet
    limit = fleet.spec.max_deletions if allowances.deletions is None else allowances.deletions
    doomed = _doomed(changes)
    if len(doomed) > limit:
        counts = Counter(doomed).most_common()
        yield Problem(
            f"this would delete {len(doomed)} objects and releases, and maxDeletions allows {limit}: "
            f"{some(f'{count} of {owner}' for owner, count in counts)}. {_way_out(doomed)}",
            fleet.where("spec", "maxDeletions"),
        )


def _doomed(changes: ChangeSet) -> list[Owner]:
    """One owner for each object that goes, though several may have shared it."""
    return list(
        {changes.scope.names.object_of(each.id): each.id.owner for each in changes.deletions}.values()
    )


def _way_out(doomed: Sequence[Owner]) -> str:
    return f"If that is meant, set {ALLOW_DELETIONS}={len(doomed)} for one run"


def check_empty_inventory(changes: ChangeSet, allowances: Allowances) -> Iterator[Problem]:
    environment = changes.plan.environment
    had = sorted(owner.name for owner in changes.deployed.owners if owner.cluster)
    allowed = environment.fleet.spec.allow_empty or allowances.deletions is not None
    if len(had) > 1 and not environment.clusters and changes.deletions and not allowed:
        yield Problem(
            f"the inventory is empty, which would retire {some(had)}. "
            f"{_way_out(_doomed(changes))}, or allowEmpty: true",
            environment.fleet.where(),
        )


def check_empty_files(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    if not changes.deletions:
        return
    for file in changes.plan.environment.empty_files:
        yield Problem(
            "this file is empty, as after a failed export, and the run would delete "
            f"{some(str(each.id.ref) for each in changes.deletions)}. Write the file again. "
            "If it is meant to be empty, delete it or put a comment in it",
            file,
        )


def check_reviewed(changes: ChangeSet, allowances: Allowances) -> Iterator[Problem]:
    if allowances.reviewed is None:
        return
    if extra := [each.id for each in changes.deletions if str(each.id) not in allowances.reviewed]:
        way_out = "Plan and review again"
        if not set(changes.losses).isdisjoint(extra):
            way_out = "No plan can see what an adopted release drops: give it the values that it has now"
        yield Problem(
            f"this would delete what the reviewed plan does not: {some(map(str, extra))}. {way_out}"
        )


def check_delivery(changes: ChangeSet, _: Allowances) -> Iterator[Problem]:
    fleet = changes.plan.environment.fleet
    others = changes.deployed.deliveries - {fleet.spec.delivery}
    if others and changes.deployed.owners:
        yield Problem(
            f"this stack was made with delivery: {min(others)}. "
            "Changing that would delete everything and create it again: destroy the stack first",
            fleet.where("spec", "delivery"),
        )
    yield from check_stock_features(changes.plan)


DESTROY_GUARDS: tuple[Guard, ...] = (
    check_protection,
    check_paused,
    check_unread_documents,
    check_unfinished_moves,
    check_providers_in_use,
)
UP_GUARDS: tuple[Guard, ...] = (
    check_protection,
    check_moved_clusters,
    check_narrowing,
    check_providers_in_use,
    check_installers,
    check_flux_moves,
    check_deletion_count,
    check_empty_inventory,
    check_empty_files,
    check_reviewed,
    check_delivery,
)
