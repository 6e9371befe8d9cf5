"""The guards that would stop `up`, if the base is what was last applied."""

from collections import Counter
from collections.abc import Iterator

from fleettree.changes.installers import wanted_yet_uninstalled
from fleettree.changes.removals import Fate
from fleettree.errors import some
from fleettree.planning.plan import Plan
from fleettree.reports.review.leaf_changes import LeafChanges


def refusals(before: Plan, after: Plan, leaves: LeafChanges) -> Iterator[str]:
    then, now = before.environment, after.environment
    deleted = [each.held.id.owner.cluster for each in leaves.removals if each.fate is Fate.DELETED]
    retired = then.clusters.keys() - now.clusters.keys() - leaves.causes.renamed.keys()
    renamed = leaves.causes.renamed
    guarded = {
        renamed.get(name, name)
        for environment in (then, now)
        for name, each in environment.clusters.items()
        if each.spec.protect
    }
    losing = retired | {renamed.get(name, name) for name in deleted if name}
    if protected := sorted(guarded & losing):
        yield f"protect is set on {some(protected)}. Unset it in a change of its own, and apply that first"
    yield from wanted_yet_uninstalled(leaves.removals, after, leaves.place_of)
    shards = Counter(then.shard_of(cluster) if cluster else "" for cluster in deleted)
    if (most := max(shards.values(), default=0)) > now.fleet.spec.max_deletions:
        yield (
            f"{most} deletions are more than maxDeletions ({now.fleet.spec.max_deletions}). "
            f"If they are meant, run it with FLEETTREE_ALLOW_DELETIONS={most}"
        )
    if len(retired) > 1 and deleted and not now.clusters and not now.fleet.spec.allow_empty:
        yield "every cluster would be retired. If that is meant, set allowEmpty: true in the Fleet"
    if then.fleet.spec.delivery != now.fleet.spec.delivery and any(before.leaves()):
        yield "the delivery of a stack that is not empty cannot change"
