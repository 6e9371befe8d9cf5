"""The fleet as the tree of components that Pulumi is given."""

from collections.abc import Collection, Mapping

from rich.text import Text

from fleettree.planning.plan import ClusterPlan, Leaf, Part, Plan
from fleettree.reports.outline import Node, outline_text


def tree_text(plan: Plan, only: Collection[str] | None = None) -> Text:
    return outline_text(fleet_tree(plan, only))


def fleet_tree(plan: Plan, only: Collection[str] | None = None) -> Node:
    """With `only`, just those clusters."""
    shared = [
        *(_part("SharedComponents", part) for part in plan.families.values()),
        *(_part("Provider", part) for part in plan.providers.values()),
    ]
    clusters = [_cluster(each) for name, each in plan.clusters.items() if only is None or name in only]
    return Node("Fleet", plan.environment.fleet.name, "", shared + clusters if only is None else clusters)


def _cluster(cluster: ClusterPlan) -> Node:
    spec = cluster.document.spec
    notes = {
        "paused": spec.paused,
        "protected": spec.protect,
        f"needs {', '.join(spec.providers)}": spec.providers,
    }
    children = [
        *map(leaf_node, cluster.definition.leaves if cluster.definition else ()),
        *(_part("Profile", part) for part in cluster.profiles),
    ]
    return Node("Cluster", cluster.document.name, _those_that_hold(notes), children)


def _part(kind: str, part: Part) -> Node:
    note = f"after {', '.join(part.after)}" if part.after else ""
    return Node(kind, part.name, note, [leaf_node(leaf) for leaf in sorted(part.leaves, key=_stage)])


def _stage(leaf: Leaf) -> int:
    return leaf.stage


def leaf_node(leaf: Leaf) -> Node:
    notes = {
        "defines it": leaf.id.target == "definition",
        "on the management cluster": leaf.id.owner.cluster and leaf.id.target != "cluster",
        "created if missing": leaf.implicit,
    }
    ref = leaf.id.ref
    return Node(ref.kind, str(ref).removeprefix(f"{ref.kind} "), _those_that_hold(notes))


def _those_that_hold(notes: Mapping[str, object]) -> str:
    return ", ".join(note for note, holds in notes.items() if holds)
