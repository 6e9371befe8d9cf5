"""Everything that one run will register, worked out and checked before it registers anything."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial

from fleettree import programs
from fleettree.changes.actions import Action
from fleettree.changes.change_set import ChangeSet, Entry
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare
from fleettree.changes.deployed import Deployed
from fleettree.changes.refusals import refusals
from fleettree.documents.environment import Environment
from fleettree.errors import BadInput, Problem, Problems, some
from fleettree.kube.connections import Connections
from fleettree.kube.sources import KubeconfigSource, kubeconfig_sources
from fleettree.live.gone import refuse_gone_that_answer
from fleettree.live.new_homes import new_homes_of
from fleettree.ownership.leaves import MANAGEMENT, Owner
from fleettree.planning.conflicts import check_between_owners
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan
from fleettree.rendering.scope import Facts
from fleettree.stack.intent import Intent
from fleettree.stack.nodes import Node
from fleettree.stack.options import RunOptions
from fleettree.stack.outcomes import Outcome, planned_outcome
from fleettree.stack.shards import EnvironmentStates
from fleettree.stack.state import State
from fleettree.tree import preflight
from fleettree.tree.announcing import intent_of
from fleettree.tree.bundling import advise_bundles
from fleettree.tree.continuity import align_with_state
from fleettree.tree.freezing import frozen_owners
from fleettree.tree.graph import nodes_of
from fleettree.tree.hand_over import find_doubted, find_inherited, find_maybe_removed, find_pending_creates
from fleettree.tree.interrupted import find_leftovers, note_additions, postpone_leftovers
from fleettree.tree.replaying import split_off_frozen_parts
from fleettree.tree.rollouts import Gates
from fleettree.tree.shard_moves import ShardMoves, find_shard_moves
from fleettree.tree.stock import layout as stock_layout
from fleettree.tree.wave_intent import with_waves


@dataclass(frozen=True, kw_only=True)
class PreparedRun:
    plan: Plan
    changes: ChangeSet
    moves: ShardMoves
    gates: Gates
    nodes: list[Node]
    intent: Intent
    warnings: list[Problem]
    once_up: Callable[[str], Plan]  # a new cluster's plan, when its live object can be read

    def forecast(self) -> list[Outcome]:
        """What the run will do, as far as that can be said before it."""
        moving = [
            Entry(Action.MOVE, leaf, "to another shard") for leaf in (*self.moves.moved, *self.moves.waiting)
        ]
        return [planned_outcome(each) for each in (*self.changes.entries(), *moving)]


@dataclass(frozen=True, kw_only=True)
class RunInputs:
    """The documents, the state and the clusters, as one stack sees them."""

    environment: Environment
    state: State
    secret: Callable[[str], str | None]
    options: RunOptions
    fleet: str = ""
    shard: str = ""
    states: EnvironmentStates | None = None  # None where there is no backend, as under mocks
    # Clusters whose kubeconfig the program hands over, or None where it is not known yet.
    handed: Mapping[str, KubeconfigSource | None] | None = None

    @cached_property
    def connections(self) -> Connections:
        sources = {**kubeconfig_sources(self.environment), **(self.handed or {})}
        connections = Connections(
            self.environment.root, {name: each for name, each in sources.items() if each}
        )
        today = ClusterNames.of(self.environment).today
        for name, uid in self.state.cluster_uids.items():
            connections.cluster_uids |= {name: uid, today(name): uid}
        return connections

    @cached_property
    def names(self) -> ClusterNames:
        return ClusterNames.of(self.environment, self.connections.cluster_uids)

    @cached_property
    def frozen(self) -> set[Owner]:
        """The owners that this run replays from the state."""
        return frozen_owners(self.environment, self.state.owners, self.options)

    @cached_property
    def active(self) -> list[str]:
        """The clusters that this run changes."""
        return [name for name in self._unfrozen if self.environment.shard_of(name) == self.shard]

    @cached_property
    def leaving(self) -> list[str]:
        """The clusters that this stack has, and that now belong to another shard."""
        held = {self.names.today(owner.name) for owner in self.state.owners if owner.cluster}
        return sorted(held.intersection(self._unfrozen).difference(self.active))

    @cached_property
    def _unfrozen(self) -> list[str]:
        return [name for name in self.environment.clusters if Owner("cluster", name) not in self.frozen]

    def prepare(self, problems: Problems | None = None) -> PreparedRun:
        """Raises BadInput with everything that stands in the way, `problems` included."""
        problems = problems or Problems()
        with_leaving = self._plan_or_explain(problems)
        plan = self.own_share(with_leaving)
        warnings = self._identify(plan, problems)
        narrowed = bool(self.options.narrowing)
        moves = find_shard_moves(self.leaving, with_leaving, self.state, None if narrowed else self.states)
        frozen = self.frozen | moves.frozen
        compared = replace(plan, clusters=with_leaving.clusters)
        if narrowed:
            leftovers = postpone_leftovers(self.state)
        else:
            leftovers = find_leftovers(self.state, compared, frozen, self.connections, self.fleet)
        changes = self._compare(leftovers.added_to(self.state.deployed), compared, frozen)
        changes = self._check(changes, problems)
        if narrowed:
            plan, frozen = self.own_share(changes.plan), set(changes.scope.frozen)
        gates = Gates(changes, self.connections, self.options, self.plan)
        nodes = nodes_of(plan, gates.gated)
        if self.environment.fleet.spec.delivery != "guarded":
            stock_layout.check(self, changes, problems)
            nodes = stock_layout.reshape(self, nodes, problems)
        problems.raise_any()
        changes = self._own_changes(changes, moves)
        if self.environment.fleet.spec.delivery == "guarded":
            nodes = note_additions(nodes, plan, self.state, leftovers, self.connections.cluster_uids.keys())
        nodes, replayed = split_off_frozen_parts(nodes, self.state, changes.scope)
        nodes = align_with_state(
            nodes, self.state, frozen, self.environment, leftovers.found.keys(), replayed
        )
        intent = replace(
            intent_of(plan, changes, moves.moved, handed=self.handed or {}),
            inherited=find_inherited(
                [node for node in nodes if node.owner not in frozen], self.state, self.names
            ),
            doubted=sorted(map(str, find_doubted(self.state, self.names))),
            pending_creates=find_pending_creates(self.state, self.names),
            maybe_removed=sorted(map(str, find_maybe_removed(self.state, self.names))),
            unrecorded=leftovers.to_remove(self.state, changes.retired),
            texts=plan.texts.by_digest,
            replayed=[node.key.base.name for node in replayed if node.key.is_custom],
        )
        return PreparedRun(
            plan=plan,
            changes=changes,
            moves=moves,
            gates=gates,
            nodes=nodes,
            intent=with_waves(intent, plan, self.state),
            warnings=[
                *plan.warnings,
                *warnings,
                *moves.warnings,
                *changes.warnings,
                *gates.warnings(),
                *advise_bundles(plan),
            ],
            once_up=self._once_up,
        )

    def check_environment(
        self, others: Sequence[State], *, they_run: bool, own: Deployed | None = None
    ) -> list[Problem]:
        """Puts the changes of all the environment's stacks to the guards together."""
        deployed = Deployed.together([own or self.state.deployed, *(each.deployed for each in others)])
        for state in others:
            self.connections.cluster_uids.update(state.cluster_uids | self.connections.cluster_uids)
        frozen = frozen_owners(self.environment, deployed.owners.keys(), self.options)
        # Only the environment's own stack removes providers, and so only it must wait for the others.
        elsewhere = set() if they_run or self.shard else {owner for each in others for owner in each.owners}
        self.options.narrowing.check_names({*self.environment.profiles, *deployed.profiles})
        changes = self._compare(deployed, self._whole_plan, frozen, elsewhere)
        return self.refusals_of(changes, [self.state, *others])

    def refusals_of(self, changes: ChangeSet, states: Sequence[State]) -> list[Problem]:
        homes = new_homes_of(changes.retired, self.environment, states)
        return refusals(replace(changes, new_homes=homes), self.options.allowances)

    def plan(
        self, environment: Environment, clusters: Collection[str], problems: Problems | None = None
    ) -> Plan:
        facts = Facts(secret=self.secret, live_cluster=partial(preflight.live_cluster, self.connections))
        return make_plan(environment, facts, clusters, problems)

    def own_share(self, plan: Plan) -> Plan:
        own = replace(plan, clusters={name: plan.clusters[name] for name in self.active})
        return replace(own, providers={}, families={}) if self.shard else own

    def _plan_or_explain(self, problems: Problems) -> Plan:
        known = {
            *self.names.renames,
            *self.environment.clusters,
            *(owner.name for owner in self.state.owners),
        }
        if unknown := self.options.clusters - known:
            problems.add(f"there is no cluster {some(sorted(unknown))} in this fleet")
        try:
            return self.plan(self.environment, {*self.active, *self.leaving}, problems)
        except BadInput:
            preflight.identify(self.environment, self.connections, [MANAGEMENT, *self.active], problems)
            raise BadInput(*problems.found) from None

    def _identify(self, plan: Plan, problems: Problems) -> list[Problem]:
        leaves = [*(leaf.id for _, leaf in plan.leaves()), *(each.leaf for each in self.state.leaves)]
        used = list(self.active)
        if any(leaf.cluster == MANAGEMENT for leaf in leaves):
            used.append(MANAGEMENT)
        if self.environment.fleet.spec.delivery == "guarded" and any(leaf.is_release for leaf in leaves):
            with problems.collect():
                programs.find("helm")
        return preflight.identify(self.environment, self.connections, used, problems)

    @cached_property
    def _whole_plan(self) -> Plan:
        return self.plan(self.environment, self._unfrozen)

    def _compare(
        self, deployed: Deployed, plan: Plan, frozen: Set[Owner], elsewhere: Set[Owner] = frozenset()
    ) -> ChangeSet:
        scope = replace(
            self.options.scope(self.names, deployed),
            frozen=frozen,
            elsewhere=elsewhere,
            narrowing=self.options.narrowing,
        )
        return preflight.add_adoptions(compare(deployed, plan, scope), self.connections)

    def _check(self, changes: ChangeSet, problems: Problems) -> ChangeSet:
        """Returns the changes as they are in view of the other shards, which may want what this one drops."""
        sharded = self.shard or self.environment.fleet.spec.shards > 1
        if not sharded:  # else only another stack may have it
            self.options.narrowing.check_names({*self.environment.profiles, *changes.deployed.profiles})
        affects_others = sharded and (changes.removals or changes.retired)
        if affects_others:
            if changes.retired:  # a cluster of another shard may be one of these under a new name
                self.connections.each(self._unfrozen, self.connections.connect)
            wider = self._compare(changes.deployed, self._whole_plan, changes.scope.frozen)
            changes = replace(wider, unsplittable=changes.unsplittable, warnings=changes.warnings)
        if affects_others and self.states and not self.options.shards_checked:
            problems.found += self.check_environment(
                self.states.others(), they_run=False, own=changes.deployed
            )
        else:
            problems.found += self.refusals_of(changes, [self.state])
        self._check_clusters(changes.plan, problems)
        return changes

    def _check_clusters(self, plan: Plan, problems: Problems) -> None:
        """These guards need what only the clusters can say."""
        identity = self.names.identity
        hubs = {name for name in plan.clusters if identity(name) == identity(MANAGEMENT)}
        if hubs:
            check_between_owners(plan.leaves(), dict.fromkeys({*hubs, MANAGEMENT}, MANAGEMENT).get, problems)
        if self.states:
            with problems.collect():
                preflight.refuse_renamed_stack(self.state, self.fleet, self.connections)
                refuse_gone_that_answer(self.options.gone, self.state, self.environment)

    def _own_changes(self, changes: ChangeSet, moves: ShardMoves) -> ChangeSet:
        """Without what the stacks of other shards will do."""
        home = set(self.active)

        def is_own(owner: Owner) -> bool:
            return owner.name in home if owner.cluster else not self.shard

        moved = set(moves.moved)
        lost_elsewhere = {each for each in changes.losses if not is_own(each.owner)}
        creations = [each for each in changes.creations if is_own(each.part.owner)]
        return replace(
            changes,
            creations=creations,
            removals=[each for each in changes.removals if each.leaf.id not in lost_elsewhere],
            pairs=[each for each in changes.pairs if each.before.id not in moved],
        )

    def _once_up(self, cluster: str) -> Plan:
        self.connections.connect(cluster, again=True)
        return self.plan(self.environment, [cluster])
