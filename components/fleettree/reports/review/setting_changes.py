"""Changes that touch no object, yet alter what `up` does: connections, guards, policies and waves."""

from collections.abc import Iterator

from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.narrowing import only_profiles
from fleettree.formats.json_text import Json
from fleettree.objects.differences import plain_differences
from fleettree.planning.digest import cluster_settings, fleet_settings, part_settings
from fleettree.planning.plan import Part, Plan
from fleettree.reports.review.entries import Action, Entry, Statement
from fleettree.reports.review.leaf_changes import LeafChanges

_POLICIES = {"stop_matching_behavior", "on_retirement", "rollout", "include_crds", "include_namespace"}


def setting_changes(before: Plan, after: Plan, leaves: LeafChanges) -> Iterator[Entry]:
    then, now, scope = before.environment, after.environment, leaves.changes.scope
    if not scope.narrowing:
        yield from _changed(
            f"Fleet {now.fleet.name}", None, fleet_settings(then.fleet), fleet_settings(now.fleet)
        )
        yield from _clusters(before, after, scope.names)
    for part in only_profiles(after, scope.narrowing).parts():
        if old := leaves.predecessors.get(leaves.causes.key(part)):
            yield from _changed(part.title, part.owner.cluster, _of(old, before), _of(part, after))


def _clusters(before: Plan, after: Plan, names: ClusterNames) -> Iterator[Entry]:
    earlier = {names.today(name): each for name, each in before.environment.clusters.items()}
    for name, cluster in after.environment.clusters.items():
        if (old := earlier.pop(name, None)) is None:
            yield Entry(Statement(Action.CHANGE, "inventory", f"Cluster {name}", "joins the fleet"), name)
            continue
        if old.name != name:
            yield Entry(Statement(Action.MOVE, "renamed", f"Cluster {old.name} is now {name}"), name)
        yield from _changed(f"Cluster {name}", name, cluster_settings(old), cluster_settings(cluster))
    for name in earlier:
        yield Entry(Statement(Action.CHANGE, "inventory", f"Cluster {name}", "leaves the fleet"), name)


def _of(part: Part, plan: Plan) -> Json:
    if part.role not in ("profile", "provider"):
        return part_settings(part)
    documents = plan.environment.profiles if part.role == "profile" else plan.environment.providers
    return part_settings(part) | documents[part.name].spec.model_dump(include=_POLICIES, exclude_none=True)


def _changed(subject: str, cluster: str | None, before: Json, after: Json) -> Iterator[Entry]:
    if fields := plain_differences(before, after):
        yield Entry(Statement(Action.CHANGE, "settings", subject, "", fields), cluster)
