"""Why a cluster, profile, provider or object is as it is, and what removing it would do."""

import difflib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from fleettree.changes.narrowing import ALL_PARTS, Narrowing, only_profiles
from fleettree.documents.specs import Cluster, Document, Profile, Provider
from fleettree.errors import FleetError
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import describe_cluster
from fleettree.planning.plan import ClusterPlan, Leaf, Overridden, Part, Plan
from fleettree.reports.matching import verdict
from fleettree.reports.outline import Node
from fleettree.reports.tree import leaf_node
from fleettree.reports.what_if import if_dropped, if_edited, if_retired
from fleettree.reports.writing import cluster_list

D = TypeVar("D", bound=Document)
Only = Collection[str] | None


def explain(plan: Plan, asked: str, only: Only = None, narrowing: Narrowing = ALL_PARTS) -> Node:
    """`asked` is a name, or [KIND/][NAMESPACE/]NAME. Everything that it fits is explained."""
    environment = plan.environment
    answers = [
        *(
            _cluster(plan, each, narrowing)
            for each in _named(environment.clusters.values(), "Cluster", asked)
        ),
        *(_profile(plan, each, only) for each in _named(environment.profiles.values(), "Profile", asked)),
        *(_provider(plan, each) for each in _named(environment.providers.values(), "Provider", asked)),
        *_objects(plan, asked, only, narrowing),
    ]
    if not answers:
        names = {*environment.clusters, *environment.profiles, *environment.providers}
        names |= {leaf.id.ref.name for _, leaf in plan.leaves()}
        close = difflib.get_close_matches(asked.rpartition("/")[2], sorted(names))
        raise FleetError(
            f"no cluster, profile, provider or object here is called {asked}. "
            + (f"Did you mean {' or '.join(close)}? " if close else "")
            + "For the objects inside releases, see: fleettree render --expand-charts"
        )
    return Node("Fleet", environment.fleet.name, "", answers)


def _fits(asked: str, kind: str, namespace: str, name: str) -> bool:
    first, _, rest = asked.replace(" ", "/", 1).partition("/")
    spellings = (name, f"{namespace}/{name}")
    return asked in spellings or (first.lower() == kind.lower() and rest in spellings)


def _named(documents: Iterable[D], kind: str, asked: str) -> list[D]:
    return [each for each in documents if _fits(asked, kind, each.metadata.namespace, each.name)]


def _heading(title: str, children: Iterable[Node]) -> list[Node]:
    listed = list(children)
    return [Node("", title, "", listed)] if listed else []


def _by_clusters(facts: Iterable[tuple[str, str]]) -> Iterator[Node]:
    clusters_of: dict[str, list[str]] = {}
    for fact, cluster in facts:
        clusters_of.setdefault(fact, []).append(cluster)
    return (Node("", fact, cluster_list(clusters)) for fact, clusters in clusters_of.items())


def _cluster(plan: Plan, cluster: Cluster, narrowing: Narrowing) -> Node:
    planned = plan.clusters[cluster.name]
    matched: list[Node] = []
    unmatched: list[Node] = []
    for name, profile in plan.environment.profiles.items():
        if not narrowing.passes_over(f"Profile {name}"):
            side = matched if profile.picks(cluster) else unmatched
            side.append(Node("Profile", profile.name, verdict(profile, cluster)))
    children = [
        *_heading("needs", (Node("Provider", name) for name in cluster.spec.providers)),
        *_heading("is defined by", map(leaf_node, planned.definition.leaves if planned.definition else ())),
        *_heading("matches", matched),
        *_heading("does not match", unmatched),
        *_heading("overrides", (Node("", _override(plan, each)) for each in planned.overridden)),
        *_heading("if it is retired", if_retired(plan, cluster.name)),
    ]
    if cluster.spec.paused:
        children.insert(0, Node("", "it is paused, so it is left exactly as it is"))
    return Node("Cluster", cluster.name, str(cluster.where() or ""), children)


def _profile(plan: Plan, profile: Profile, only: Only) -> Node:
    clusters = [each for name, each in plan.clusters.items() if only is None or name in only]
    matched: list[tuple[str, str]] = []
    unmatched: list[tuple[str, str]] = []
    for cluster in clusters:
        side = matched if profile.picks(cluster.document) else unmatched
        side.append((verdict(profile, cluster.document), cluster.document.name))
    waves = enumerate(plan.waves.get(profile.name, ()), 1)
    rest = _without(plan.environment.profiles, profile.name)
    children = [
        *_heading("matches", _by_clusters(matched)),
        *_heading("does not match", _by_clusters(unmatched)),
        *_heading("comes after", (Node("Profile", each.name) for each in profile.spec.dependencies)),
        *_heading(
            "goes out in waves", (Node("", f"wave {number}", cluster_list(wave)) for number, wave in waves)
        ),
        *_overrides(plan, clusters, lambda each: profile.name in (each.winner, each.loser)),
        *_heading("if it is removed", if_edited(plan, replace(plan.environment, profiles=rest), only)),
    ]
    return Node("Profile", profile.name, str(profile.where() or ""), children)


def _overrides(
    plan: Plan, clusters: Iterable[ClusterPlan], concerns: Callable[[Overridden], bool]
) -> list[Node]:
    facts = []
    for cluster in clusters:
        for each in filter(concerns, cluster.overridden):
            facts.append((_override(plan, each), cluster.document.name))
    return _heading("overrides", _by_clusters(facts))


def _provider(plan: Plan, provider: Provider) -> Node:
    environment = plan.environment
    users = [name for name, each in environment.clusters.items() if provider.name in each.spec.providers]
    rest = _without(environment.providers, provider.name)
    kin = [Node("Provider", name) for name, each in rest.items() if each.family == provider.family]
    children = [
        *_heading("is needed by", [Node("", cluster_list(users))] if users else []),
        *_heading(f"shares family {provider.family} with", kin),
        *_heading("if it is removed", if_edited(plan, replace(environment, providers=rest), None)),
    ]
    return Node("Provider", provider.name, str(provider.where() or ""), children)


def _without(documents: Mapping[str, D], name: str) -> dict[str, D]:
    return {key: each for key, each in documents.items() if key != name}


def _objects(plan: Plan, asked: str, only: Only, narrowing: Narrowing) -> Iterator[Node]:
    found: dict[Ref, list[tuple[Part, Leaf]]] = {}
    for part, leaf in only_profiles(plan, narrowing).leaves():
        ref = leaf.id.ref
        if _fits(asked, ref.kind, ref.namespace, ref.name) and (only is None or part.owner.cluster in only):
            found.setdefault(ref, []).append((part, leaf))
    for ref, claims in found.items():
        yield _object(plan, ref, claims)


def _object(plan: Plan, ref: Ref, claims: list[tuple[Part, Leaf]]) -> Node:
    ids = {leaf.id for _, leaf in claims}
    children = [
        *_heading("is wanted by", _by_clusters(_claim(plan, part, leaf) for part, leaf in claims)),
        *_overrides(plan, plan.clusters.values(), lambda each: each.leaf in ids),
        *_heading("if it is taken out of the files", if_dropped(plan, ids)),
    ]
    _, first = claims[0]
    return Node(ref.kind, leaf_node(first).name, "", children)


def _claim(plan: Plan, part: Part, leaf: Leaf) -> tuple[str, str]:
    fact = f"{part.title} ({leaf.origin})" + (", as a namespace that it needs" if leaf.implicit else "")
    if part.role == "profile":
        profile, cluster = plan.environment.profiles[part.name], plan.environment.clusters[part.owner.name]
        fact += f", which matches {verdict(profile, cluster)}"
    if leaf.id.target != "cluster":
        fact += f", on {describe_cluster(leaf.id.cluster)}"
    return fact, part.owner.cluster or ""


def _override(plan: Plan, each: Overridden) -> str:
    winner, loser = (plan.environment.profiles[name].spec.tier for name in (each.winner, each.loser))
    if winner == loser:
        return f"{each.leaf.ref}: {each.winner} supplies it, and {each.loser} wants the same"
    return f"{each.leaf.ref}: {each.winner} (tier {winner}) overrides {each.loser} (tier {loser})"
