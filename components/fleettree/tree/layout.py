"""Everything that one run will register, worked out and checked before it registers anything."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from fleettree import programs
from fleettree.errors import BadInput, Problem, Problems, some
from fleettree.kube.address import Address, addresses_of
from fleettree.kube.sites import Sites
from fleettree.model.environment import Environment
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.planning.conflicts import check_between_owners
from fleettree.planning.installers import wanted_yet_uninstalled
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan
from fleettree.planning.removals import Removal, removals
from fleettree.planning.scope import Facts
from fleettree.plugin.intent import Intent
from fleettree.plugin.switches import Switches
from fleettree.tree import guards, preflight, stock_layout
from fleettree.tree.continuity import fitted
from fleettree.tree.graph import nodes_of
from fleettree.tree.nodes import Node
from fleettree.tree.state import State


@dataclass(frozen=True, kw_only=True)
class Layout:
    plan: Plan
    nodes: list[Node]
    intent: Intent
    removals: list[Removal]
    warnings: list[Problem]
    once_up: Callable[[str], list[Node]]  # a new cluster's nodes, when its live object can be read


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The documents, the state and the clusters, as one stack sees them."""

    environment: Environment
    state: State
    secret: Callable[[str], str | None]
    switches: Switches
    shard: str = ""
    # Sites whose kubeconfig the program hands over, or None where it is not known yet.
    handed: Mapping[str, Address | None] | None = None

    @cached_property
    def sites(self) -> Sites:
        addresses = {**addresses_of(self.environment), **(self.handed or {})}
        sites = Sites(
            self.environment.root, {site: address for site, address in addresses.items() if address}
        )
        sites.pins.update(self.state.pins)
        sites.pins.update(
            {self._today[old]: uid for old, uid in self.state.pins.items() if old in self._today}
        )
        return sites

    @cached_property
    def _today(self) -> dict[str, str]:
        clusters = self.environment.clusters.values()
        return {name: each.name for each in clusters for name in (*each.spec.previous_names, each.name)}

    @cached_property
    def frozen(self) -> set[Owner]:
        """Owners that this run replays from state, under all their names."""
        environment, switches = self.environment, self.switches
        frozen = set()
        for owner in self.state.owners | {Owner("cluster", name) for name in environment.clusters}:
            name = self._today.get(owner.name, owner.name)
            cluster = environment.clusters.get(name)
            held = cluster and (cluster.spec.paused or name in switches.gone)
            if owner.cluster and (held or switches.passes_over(Owner("cluster", name))):
                frozen.add(owner)
        declared = self._provider_owners(list(environment.providers))
        stored = {owner for owner in self.state.owners if not owner.cluster}
        if switches.clusters:
            chosen = (
                environment.clusters[name] for name in switches.clusters if name in environment.clusters
            )
            frozen |= (declared | stored) - self._provider_owners(
                [p for each in chosen for p in each.spec.providers]
            )
        return frozen | (stored - declared if switches.hold_providers else set())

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
        return Facts(secret=self.secret, live_cluster=partial(preflight.live_cluster, self.sites))

    def lay_out(self, problems: Problems | None = None, *, guarded: bool = True) -> Layout:
        """Raises BadInput with everything that stands in the way, `problems` included."""
        environment, state, problems = self.environment, self.state, problems or Problems()
        guards.check_delivery(environment, state, problems)
        known = {*self._today, *(owner.name for owner in state.owners)}
        if unknown := self.switches.clusters - known:
            problems.add(f"there is no cluster {some(sorted(unknown))} in this fleet")
        had = {self._today.get(owner.name) for owner in state.owners if owner.cluster}
        leaving = [name for name in self._unfrozen if name in had and name not in self.active]
        try:
            whole = make_plan(environment, self._facts, {*self.active, *leaving}, problems)
        except BadInput:
            preflight.identify(environment, self.sites, [MANAGEMENT, *self.active], problems)
            raise BadInput(*problems.found) from None
        plan = self.own_share(whole)
        on_management = any(leaf.site == MANAGEMENT for leaf in self._all_leaves(plan))
        warnings = preflight.identify(
            environment, self.sites, [MANAGEMENT] * on_management + self.active, problems
        )
        moved = {leaf.id for name in leaving for part in whole.clusters[name].parts for leaf in part.leaves}
        staying = [each.leaf for each in state.leaves if each.leaf.owner in self.frozen]
        going = removals(state.held(), plan, self._place_of, [*staying, *moved])
        if guarded:
            self._check(plan, going, problems)
        nodes = nodes_of(plan)
        if environment.fleet.spec.delivery != "guarded":
            stock_layout.check(self, plan, going, problems)
            nodes = stock_layout.reshaped(self, nodes, problems)
        problems.raise_any()
        previous_names = {name: each.spec.previous_names for name, each in environment.clusters.items()}
        return Layout(
            plan=plan,
            nodes=fitted(nodes, state, self.frozen, previous_names),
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

    def name_today(self, site: str) -> str:
        return self._today.get(site, site)

    def object_of(self, leaf: LeafId) -> tuple[str, str]:
        """Equal for leaves that stand for one object."""
        return self._place_of(self.name_today(leaf.site)), leaf.ref.key

    def _place_of(self, site: str) -> str:
        return self.sites.pins.get(site, site)

    def _check(self, plan: Plan, going: list[Removal], problems: Problems) -> None:
        environment, state = self.environment, self.state
        hub = self._place_of(MANAGEMENT)
        if any(self._place_of(name) == hub for name in plan.clusters):
            check_between_owners(
                plan.leaves(), lambda site: MANAGEMENT if self._place_of(site) == hub else None, problems
            )
        if environment.fleet.spec.delivery == "guarded" and any(
            leaf.is_release for leaf in self._all_leaves(plan)
        ):
            with problems.collect():
                programs.find("helm")
        deletions = guards.deletions_among(going, self.switches)
        for refusal in wanted_yet_uninstalled(deletions, plan, self._place_of):
            problems.add(refusal)
        guards.check_protection(environment, state, deletions, self.frozen, problems)
        guards.check_providers_in_use(environment, state, self.frozen, problems)
        guards.check_deletions(environment, state, deletions, self.switches, problems)

    def _intent(self, plan: Plan, staying: list[LeafId], moved: set[LeafId]) -> Intent:
        documents = Intent.of(self.environment)
        parts = [part for part in plan.parts() if part.owner not in self.frozen]

        def today(leaf: LeafId) -> LeafId:
            return replace(leaf, owner=Owner("cluster", self._today.get(leaf.owner.name, "")))

        return replace(
            documents,
            addresses={
                site: each for site, each in documents.addresses.items() if site not in (self.handed or ())
            },
            frozen=sorted(map(str, self.frozen)),
            wanted=[*(str(leaf.id) for part in parts for leaf in part.leaves), *map(str, staying)],
            moved=[
                str(each.leaf)
                for each in self.state.leaves
                if each.leaf.owner.cluster and today(each.leaf) in moved
            ],
            parts=[f"{part.owner} {part.title}" for part in parts],
            pins=self.sites.pins,
        )

    def _once_up(self, cluster: str) -> list[Node]:
        self.sites.connect(cluster, again=True)
        return nodes_of(make_plan(self.environment, self._facts, [cluster]))
