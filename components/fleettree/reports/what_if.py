"""What removing something would do, by the comparison that `plan` makes."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from fleettree.documents.environment import Environment
from fleettree.errors import BadInput, describe
from fleettree.ownership.leaves import LeafId
from fleettree.planning.plan import Part, Plan
from fleettree.planning.planner import make_plan
from fleettree.reports.outline import Node
from fleettree.reports.review.entries import Action, fold
from fleettree.reports.review.leaf_changes import LeafChanges
from fleettree.reports.writing import cluster_list

_VERBS = {
    Action.DELETE: "deleted",
    Action.RECREATE: "perhaps recreated",
    Action.KEEP: "kept",
    Action.MOVE: "moved",
    Action.CREATE: "created",
    Action.CHANGE: "changed",
}


def if_edited(plan: Plan, edited: Environment, only: Collection[str] | None) -> list[Node]:
    try:
        return list(_outcome(plan, make_plan(edited), only))
    except BadInput as error:
        return [Node("", f"refused: {line}") for line in describe(error.problems)]


def if_retired(plan: Plan, cluster: str) -> Iterator[Node]:
    others = {name: each for name, each in plan.clusters.items() if name != cluster}
    environment = replace(plan.environment, clusters={name: each.document for name, each in others.items()})
    return _outcome(plan, replace(plan, environment=environment, clusters=others))


def if_dropped(plan: Plan, leaves: Collection[LeafId]) -> Iterator[Node]:
    def without(part: Part) -> Part:
        return replace(part, leaves=tuple(leaf for leaf in part.leaves if leaf.id not in leaves))

    clusters = {
        name: replace(
            each,
            definition=without(each.definition) if each.definition else None,
            profiles=tuple(map(without, each.profiles)),
        )
        for name, each in plan.clusters.items()
    }
    providers, families = (
        {n: without(p) for n, p in each.items()} for each in (plan.providers, plan.families)
    )
    return _outcome(plan, replace(plan, clusters=clusters, providers=providers, families=families))


def _outcome(before: Plan, after: Plan, only: Collection[str] | None = None) -> Iterator[Node]:
    changes = LeafChanges(before, after, only)
    yield from (Node("", f"refused: {each}") for each in changes.refusals)
    for statement, clusters in sorted(fold(changes.entries), key=lambda each: list(Action).index(each[0][0])):
        remark = statement.cause if statement.action is Action.MOVE else statement.remark
        words = f"{_VERBS[statement.action]}: {statement.subject}" + (f" ({remark})" if remark else "")
        yield Node("", words, cluster_list(clusters))
