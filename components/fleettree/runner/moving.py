"""`fleettree move`: one environment hands a cluster to another.

1. Each of the cluster's claims is rewritten as the new environment's.
2. The new environment recovers those claims, and then runs an ordinary `up` for the cluster.
3. The old environment lets go.

Until the last step the old state has the cluster, so its `up` is refused, and a second `move` starts over.
A `move` in the other direction calls it off.
"""

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property

from fleettree.changes.actions import Action
from fleettree.changes.change_set import ChangeSet, RunScope
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare, compare_without
from fleettree.changes.deployed import Deployed, DeployedLeaf
from fleettree.changes.refusals import Allowances, refusals
from fleettree.errors import BadInput, Problem, Refused, some
from fleettree.kube.api import Api
from fleettree.live.handing_over import Handover, search_fully
from fleettree.objects.kinds import FLUX_RELEASE
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.ownership.marks import Claim
from fleettree.runner import shards
from fleettree.runner.departures import (
    Departure,
    document_moved,
    find_departure,
    other_environments,
    states_of,
    ways_back,
)
from fleettree.runner.events import FLEET_WIDE, Progress, Report
from fleettree.runner.operations import Operation
from fleettree.runner.project import Project
from fleettree.stack import stored
from fleettree.stack.nodes import owner_key
from fleettree.stack.options import CLUSTERS, HANDED_OVER, MOVED_TO
from fleettree.stack.outcomes import Outcome, planned_outcome
from fleettree.stack.state import key_of


def move(target: Operation, cluster: str, source: str | None) -> Report:
    sources = other_environments(target.project, source)
    with document_moved(sources, target.project, cluster):
        departure = find_departure(sources, target.project, cluster)
        if departure is None:
            return _finish(target, cluster, sources)
        moving = Move(target, departure)
        planned = moving.check()
        if target.confirm:
            target.confirm(planned)
    return moving.carry_out()


def _up_for(target: Operation, cluster: str) -> Report:
    return shards.up(replace(target, variables={**target.variables, CLUSTERS: cluster}), refresh=False)


def _finish(target: Operation, cluster: str, sources: list[Project]) -> Report:
    """The target has the cluster. A move to it may have ended with a failure, or one from it be cut short."""
    environment, states = target.project.load(), states_of(target.project)
    name, to = ClusterNames.of(environment).today(cluster), target.project.environment_name
    if name not in environment.clusters or not any(Owner("cluster", name) in each.owners for each in states):
        raise Refused(
            f"no other environment has deployed a cluster {cluster} that {to} declares and it does not. "
            f"Its Cluster document must be in stacks/{to}/ alone, and reach the same cluster as before"
        )
    for departure in ways_back(sources, states, name):
        target = Move(target, departure).take_back()
    return _up_for(target, name)


class Move:
    def __init__(self, target: Operation, departure: Departure) -> None:
        self._target, self._departure, self._name = target, departure, departure.new_name
        self._environment = target.project.load()
        self._run_inputs = target.run_inputs(self._environment)
        self._connections, self._owner = self._run_inputs.connections, Owner("cluster", self._name)
        self._leaves = departure.leaves

    def check(self) -> list[Outcome]:
        """Raises if either environment refuses. Returns what would change, and writes nothing."""
        if refused := list(self._refusals_of_documents()):
            raise BadInput(*refused)
        plan = self._run_inputs.plan(self._environment, [self._name])
        changes = compare(Deployed(leaves=self._inherited), plan, RunScope(names=self._run_inputs.names))
        refused = [
            *refusals(changes, self._run_inputs.options.allowances),
            *self._refusals_of_objects(changes),
        ]
        if refused:
            raise BadInput(*refused)
        left = [each.id for each in self._leaves if each.id.cluster not in self._places]
        entries = [each for each in changes.entries() if each.leaf.owner == self._owner]
        entries += [each for each in self._retirement.entries() if each.leaf in left]
        whole = f"all else, from {self._departure.project.environment_name}"
        return [*map(planned_outcome, entries), Outcome(Action.MOVE, self._name, whole)]

    def carry_out(self) -> Report:
        for handover in self.handovers:
            handover.carry_out()
        report = _up_for(replace(self._target, confirm=None, inherited=self._inherited), self._name)
        if unknown := self._not_taken():
            report.succeeded = False
            report.errors[FLEET_WIDE].append(
                f"the move is not finished: {self._target.project.stack} has not recorded {some(unknown)}. "
                "Run it again"
            )
        else:
            report.absorb(self._let_go())
        return report

    def take_back(self) -> Operation:
        """Returns the target, for an `up` that also renews the claims which the cut-short move dropped."""
        if not any(each.touched for each in self.handovers):
            return self._target
        if self._environment.clusters[self._name].spec.paused:
            raise Refused(f"{self._name} is paused, so it is not moved")
        if self._target.confirm:
            source = self._departure.project.environment_name
            self._target.confirm([Outcome(Action.MOVE, self._name, f"its claims, back from {source}")])
        for handover in self.handovers:
            handover.carry_out()
        return replace(self._target, inherited=self._inherited)

    @cached_property
    def _places(self) -> dict[str, Api]:
        """Where the claims change hands, by the old names. Another management cluster is simply left."""
        uids, places = self._departure.cluster_uids, {}
        for name in {each.id.cluster for each in self._leaves} - {MANAGEMENT}:
            places[name] = self._connections.connect(self._name, uids.get(name, ""))
        on_management = any(each.id.cluster == MANAGEMENT for each in self._leaves)
        if on_management and MANAGEMENT in self._connections.sources:
            management = self._connections.connect(MANAGEMENT)
            if management.uid == uids.get(MANAGEMENT):
                places[MANAGEMENT] = management
        return places

    @cached_property
    def handovers(self) -> list[Handover]:
        releases = {each.id.ref for each in self._leaves if each.id.is_release}

        def moves(leaf: LeafId) -> bool:
            if leaf.owner.kind == "release":
                return leaf.ref in releases
            return leaf.owner in self._departure.owners and leaf.cluster in self._places

        def as_new(claim: Claim) -> Claim:
            claim = replace(claim, fleet=self._target.project.fleet)
            if claim.leaf.owner.kind == "release":
                return claim
            return replace(
                claim, leaf=self._renamed(claim.leaf), shard=self._environment.shard_of(self._name)
            )

        distinct = {api.uid: api for api in self._places.values()}
        return [Handover(api, self._departure.project.fleet, moves, as_new) for api in distinct.values()]

    def _renamed(self, leaf: LeafId) -> LeafId:
        return replace(leaf, owner=self._owner)

    @cached_property
    def _shared(self) -> set[LeafId]:
        return {self._renamed(claim.leaf) for each in self.handovers for claim in each.shared()}

    @cached_property
    def _inherited(self) -> dict[LeafId, DeployedLeaf]:
        """Under their new names."""
        handed = (each for each in self._leaves if each.id.cluster in self._places)
        renamed = (replace(each, id=self._renamed(each.id)) for each in handed)
        return {each.id: each for each in renamed if each.id not in self._shared}

    @cached_property
    def _retirement(self) -> ChangeSet:
        old = self._departure
        scope = RunScope(names=ClusterNames.of(old.environment, old.cluster_uids))
        return compare_without(old.deployed, old.environment, old.owners, scope)

    def _refusals_of_documents(self) -> Iterator[Problem]:
        old, document = self._departure, self._environment.clusters[self._name]
        for problem in refusals(self._retirement, Allowances(destroying=True)):
            yield replace(problem, message=f"in {old.project.environment_name}: {problem.message}")
        if document.spec.paused:
            yield Problem(f"{self._name} is paused, so it is not moved", document.where("spec", "paused"))
        if {self._environment.fleet.spec.delivery, *old.deployed.deliveries} != {"guarded"}:
            yield Problem("a move rewrites claims, which delivery: pulumi-kubernetes does not have")
        components = {owner_key(each) for each in old.owners}
        for resource in (each for state in old.states for each in state.resources):
            if key_of(resource.get("parent", "")) in components and not resource["type"].startswith(
                stored.PACKAGE
            ):
                yield Problem(f"a move would delete your own resource {resource['urn']}. Remove it first")

    def _refusals_of_objects(self, changes: ChangeSet) -> Iterator[Problem]:
        for _, leaf in changes.creations:
            if leaf.id in self._shared and not leaf.implicit:
                yield Problem(
                    f"{leaf.id.ref} is shared with a cluster that stays, and two environments cannot share "
                    "an object. Put the cluster's or the environment's name in its name",
                    leaf.origin,
                )
        left = [each.id for each in self._retirement.deletions if each.id.cluster not in self._places]
        definition = [
            each for each in (*left, *(d.id for d in changes.deletions)) if each.target == "definition"
        ]
        if lost := [*definition, *(each for each in left if each.ref.group_kind == FLUX_RELEASE)]:
            yield Problem(
                f"the move would delete {some(str(each.ref) for each in lost)}, which the cluster "
                "or a release on it would not survive. Both environments must want that, "
                "on one management cluster"
            )

    def _not_taken(self) -> list[str]:
        """The claims that were handed over, and that the new environment's states do not have."""
        project = self._target.project
        known = Deployed.together(each.deployed for each in states_of(project)).leaves
        if not (missing := self._inherited.keys() - known.keys()):
            return []
        marked = (each for handover in self.handovers for each in search_fully(handover.api, project.fleet))
        return sorted(str(each.ref) for each in marked if each.claim.leaf in missing)

    def _let_go(self) -> Report:
        old = Operation(
            project=self._departure.project,
            variables={MOVED_TO: self._target.project.stack_name, HANDED_OVER: ",".join(self._places)},
            progress=_WithoutHandovers(self._target.progress, self._places.keys()),
        )
        report = shards.destroy(old, sorted(each.name for each in self._departure.owners))
        report.outcomes = [each for each in report.outcomes if each.cluster not in self._places]
        return report


@dataclass(frozen=True)
class _WithoutHandovers:
    """The new environment has told already what became of those objects."""

    progress: Progress
    places: Set[str]

    def working(self, owner: str, what: str) -> None:
        self.progress.working(owner, what)

    def waiting(self, owner: str, why: str) -> None:
        self.progress.waiting(owner, why)

    def done(self, outcome: Outcome) -> None:
        if outcome.cluster not in self.places:
            self.progress.done(outcome)

    def failed(self, owner: str, error: str) -> None:
        self.progress.failed(owner, error)
