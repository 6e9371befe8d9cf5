"""Two plans in, a Review out."""

from collections.abc import Collection, Iterator

from fleettree.changes.narrowing import ALL_PARTS, Narrowing, only_profiles
from fleettree.documents.lock import is_remote, lock_key
from fleettree.errors import Problem, describe
from fleettree.planning.digest import plan_digest
from fleettree.planning.plan import Plan
from fleettree.reports.review.base_revision import Base
from fleettree.reports.review.entries import Review
from fleettree.reports.review.leaf_changes import LeafChanges
from fleettree.reports.review.secret_changes import secret_changes
from fleettree.reports.review.setting_changes import setting_changes


def review(
    base: Base,
    plan: Plan,
    environment: str,
    only: Collection[str] | None = None,
    narrowing: Narrowing = ALL_PARTS,
) -> Review:
    leaves = LeafChanges(base.plan, plan, only, narrowing)
    entries, notes, failures = leaves.entries, list(_blind_spots(base, plan)), []
    if leaves.releases:
        # Imported here because Helm's module brings the Kubernetes client with it.
        from fleettree.reports.review.release_changes import ReleaseChanges

        releases = ReleaseChanges(leaves, base.plan.environment, plan.environment)
        entries, notes = entries + releases.entries, releases.problems + notes
        failures = describe(releases.failures)
    entries += secret_changes(base.plan, only_profiles(plan, narrowing), environment, only)
    paused = [name for name, each in plan.environment.clusters.items() if each.spec.paused]
    settings = setting_changes(base.plan, plan, leaves)
    return Review(
        environment=environment,
        base=base.commit,
        digest=plan_digest(plan),
        only=None if only is None else sorted(only),
        entries=entries + [each for each in settings if only is None or each.cluster in only],
        refusals=failures + leaves.refusals,
        notes=describe(
            [*notes, *(Problem("It is paused, so no change reaches it", None, name) for name in paused)]
        ),
        failures=failures,
        blind_spots=describe(notes),
    )


def _blind_spots(base: Base, plan: Plan) -> Iterator[Problem]:
    for name in sorted(base.paused):
        yield Problem("It was paused at the base, so it may hold something older than is assumed", None, name)
    for name in plan.unpinned:
        yield Problem(f"{name} is not pinned, so it can change unseen. Run: fleettree lock")
    for _, leaf in plan.leaves():
        if leaf.id.is_release and is_remote(leaf.body) and "pin" not in leaf.body:
            yield Problem(
                f"{lock_key(leaf.body)} is not pinned, so it can change unseen. Run: fleettree lock"
            )
