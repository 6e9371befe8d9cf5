"""Everything that one run will register, worked out and checked before it registers anything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from fleettree import programs
from fleettree.changes.installers import wanted_yet_uninstalled
from fleettree.changes.removals import Removal, removals
from fleettree.documents.environment import Environment
from fleettree.errors import BadInput, Problem, Problems, some
from fleettree.kube.connections import Connections
from fleettree.kube.sources import KubeconfigSource, kubeconfig_sources
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.planning.conflicts import check_between_owners
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan
from fleettree.rendering.scope import Facts
from fleettree.stack.intent import Intent
from fleettree.stack.nodes import Node
from fleettree.stack.options import RunOptions
from fleettree.stack.state import State
from fleettree.tree import guards, preflight
from fleettree.tree.continuity import align_with_state
from fleettree.tree.graph import nodes_of
from fleettree.tree.stock import layout as stock_layout


@dataclass(frozen=True, kw_only=True)
class PreparedRun:
    plan: Plan
    nodes: list[Node]
    intent: Intent
    removals: list[Removal]
    warnings: list[Problem]
    once_up: Callable[[str], list[Node]]  # a new cluster's nodes, when its live object can be read


@dataclass(frozen=True, kw_only=True)
class RunInputs:
    """The documents, the state and the clusters, as one stack sees them."""

    environment: Environment
    state: State
    secret: Callable[[str], str | None]
    options: RunOptions
    shard: str = ""
    # Clusters whose kubeconfig the program hands over, or None where it is not known yet.
    handed: Mapping[str, KubeconfigSource | None] | None = None

    @cached_property
    def connections(self) -> Connections:
        sources = {**kubeconfig_sources(self.environment), **(self.handed or {})}
        connections = Connections(
            self.environment.root, {cluster: source for cluster, source in sources.items() if source}
        )
        connections.cluster_uids.update(self.state.cluster_uids)
        connections.cluster_uids.update(
            {self._today[old]: uid for old, uid in self.state.cluster_uids.items() if old in self._today}
        )
        return connections

    @cached_property
    def _today(self) -> dict[str, str]:
        clusters = self.environment.clusters.values()
        return {name: each.name for each in clusters for name in (*each.spec.previous_names, each.name)}

    @cached_property
    def frozen(self) -> set[Owner]:
        """Owners that this run replays from state, under all their names."""
        environment, options = self.environment, self.options
        frozen = set()
        for owner in self.state.owners | {Owner("cluster", name) for name in environment.clusters}:
            name = self._today.get(owner.name, owner.name)
            cluster = environment.clusters.get(name)
            held = cluster and (cluster.spec.paused or name in options.gone)
            if owner.cluster and (held or options.passes_over(Owner("cluster", name))):
                frozen.add(owner)
        declared = self._provider_owners(list(environment.providers))
        stored = {owner for owner in self.state.owners if not owner.cluster}
        if options.clusters:
            chosen = (environment.clusters[name] for name in options.clusters if name in environment.clusters)
            frozen |= (declared | stored) - self._provider_owners(
                [p for each in chosen for p in each.spec.providers]
            )
        return frozen | (stored - declared if options.hold_providers else set())

    def _provider_owners(self, names: list[str]) -> set[Owner]:
        """These providers, those that they depend on, and their families."""
        owners: set[Owner] = set()
        while names:
            provider = self.environment.providers.get(names.pop())
            if provider and Owner("provider", provider.name) not in owners:
                owners |= {Owner("provider", provider.name), Owner("family", provider.family)}
                names += provider.spec.depends_on
        return owners

    @cached_property
    def active(self) -> list[str]:
        """The clusters that this run changes."""
        return [name for name in self._unfrozen if self.environment.shard_of(name) == self.shard]

    @cached_property
    def _unfrozen(self) -> list[str]:
        return [name for name in self.environment.clusters if Owner("cluster", name) not in self.frozen]

    @cached_property
    def _facts(self) -> Facts:
        return Facts(secret=self.secret, live_cluster=partial(preflight.live_cluster, self.connections))

    def prepare(self, problems: Problems | None = None, *, guarded: bool = True) -> PreparedRun:
        """Raises BadInput with everything that stands in the way, `problems` included."""
        environment, state, problems = self.environment, self.state, problems or Problems()
        guards.check_delivery(environment, state, problems)
        known = {*self._today, *(owner.name for owner in state.owners)}
        if unknown := self.options.clusters - known:
            problems.add(f"there is no cluster {some(sorted(unknown))} in this fleet")
        had = {self._today.get(owner.name) for owner in state.owners if owner.cluster}
        leaving = [name for name in self._unfrozen if name in had and name not in self.active]
        try:
            whole = make_plan(environment, self._facts, {*self.active, *leaving}, problems)
        except BadInput:
            preflight.identify(environment, self.connections, [MANAGEMENT, *self.active], problems)
            raise BadInput(*problems.found) from None
        plan = self.own_share(whole)
        on_management = any(leaf.cluster == MANAGEMENT for leaf in self._all_leaves(plan))
        warnings = preflight.identify(
            environment, self.connections, [MANAGEMENT] * on_management + self.active, problems
        )
        moved = {leaf.id for name in leaving for part in whole.clusters[name].parts for leaf in part.leaves}
        staying = [each.leaf for each in state.leaves if each.leaf.owner in self.frozen]
        going = removals(state.held(), plan, self._place_of, [*staying, *moved])
        if guarded:
            self._check(plan, going, problems)
        nodes = nodes_of(plan)
        if environment.fleet.spec.delivery != "guarded":
            stock_layout.check(self, plan, going, problems)
            nodes = stock_layout.reshape(self, nodes, problems)
        problems.raise_any()
        previous_names = {name: each.spec.previous_names for name, each in environment.clusters.items()}
        return PreparedRun(
            plan=plan,
            nodes=align_with_state(nodes, state, self.frozen, previous_names),
            intent=self._intent(plan, staying, moved),
            removals=going,
            warnings=[*plan.warnings, *warnings],
            once_up=self._once_up,
        )

    def own_share(self, plan: Plan) -> Plan:
        clusters = {name: plan.clusters[name] for name in self.active}
        own = replace(plan, clusters=clusters)
        return replace(own, providers={}, families={}) if self.shard else own

    def _all_leaves(self, plan: Plan) -> list[LeafId]:
        return [*(leaf.id for _, leaf in plan.leaves()), *(each.leaf for each in self.state.leaves)]

    def name_today(self, cluster: str) -> str:
        return self._today.get(cluster, cluster)

    def object_of(self, leaf: LeafId) -> tuple[str, str]:
        """Equal for leaves that stand for one object."""
        return self._place_of(self.name_today(leaf.cluster)), leaf.ref.key

    def _place_of(self, cluster: str) -> str:
        return self.connections.cluster_uids.get(cluster, cluster)

    def _check(self, plan: Plan, going: list[Removal], problems: Problems) -> None:
        environment, state = self.environment, self.state
        hub = self._place_of(MANAGEMENT)
        if any(self._place_of(name) == hub for name in plan.clusters):
            check_between_owners(
                plan.leaves(),
                lambda cluster: MANAGEMENT if self._place_of(cluster) == hub else None,
                problems,
            )
        if environment.fleet.spec.delivery == "guarded" and any(
            leaf.is_release for leaf in self._all_leaves(plan)
        ):
            with problems.collect():
                programs.find("helm")
        deletions = guards.deletions_among(going, self.options)
        for refusal in wanted_yet_uninstalled(deletions, plan, self._place_of):
            problems.add(refusal)
        guards.check_protection(environment, state, deletions, self.frozen, problems)
        guards.check_providers_in_use(environment, state, self.frozen, problems)
        guards.check_deletions(environment, state, deletions, self.options, problems)

    def _intent(self, plan: Plan, staying: list[LeafId], moved: set[LeafId]) -> Intent:
        documents = Intent.of(self.environment)
        parts = [part for part in plan.parts() if part.owner not in self.frozen]

        def today(leaf: LeafId) -> LeafId:
            return replace(leaf, owner=Owner("cluster", self._today.get(leaf.owner.name, "")))

        return replace(
            documents,
            sources={
                cluster: each
                for cluster, each in documents.sources.items()
                if cluster not in (self.handed or ())
            },
            frozen=sorted(map(str, self.frozen)),
            wanted=[*(str(leaf.id) for part in parts for leaf in part.leaves), *map(str, staying)],
            moved=[
                str(each.leaf)
                for each in self.state.leaves
                if each.leaf.owner.cluster and today(each.leaf) in moved
            ],
            parts=[f"{part.owner} {part.title}" for part in parts],
            cluster_uids=self.connections.cluster_uids,
        )

    def _once_up(self, cluster: str) -> list[Node]:
        self.connections.connect(cluster, again=True)
        return nodes_of(make_plan(self.environment, self._facts, [cluster]))
