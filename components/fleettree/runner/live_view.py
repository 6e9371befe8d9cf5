"""One environment as its clusters show it, beside its documents and the states of all its stacks."""

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

from fleettree.changes.change_set import ChangeSet
from fleettree.changes.comparing import compare
from fleettree.changes.deployed import Deployed
from fleettree.changes.narrowing import Narrowing
from fleettree.documents.environment import Environment
from fleettree.errors import BadInput, FleetError, Problem, Problems
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.live.health import why_check_fails
from fleettree.live.inspecting import Inspector, wanted_version
from fleettree.live.listing import Listing
from fleettree.live.run import Run
from fleettree.live.statuses import FleetStatus, LeafStatus
from fleettree.live.step import Step
from fleettree.objects.field_masking import KnownSecrets
from fleettree.ownership.leaves import MANAGEMENT, Owner
from fleettree.planning.plan import Check, Leaf, Part, Plan
from fleettree.planning.planner import make_plan
from fleettree.runner.project import Project
from fleettree.runner.shards import shards_of
from fleettree.runner.stacks import all_stack_secrets, read_state, stack_secrets
from fleettree.stack.intent import Intent
from fleettree.stack.options import RunOptions
from fleettree.stack.stored import ResourceSettings, revealed
from fleettree.tree import preflight
from fleettree.tree.freezing import frozen_owners
from fleettree.tree.inputs import leaf_inputs
from fleettree.tree.preparing import RunInputs
from fleettree.tree.waves import is_hook_leaf


def refuse_stock_delivery(environment: Environment) -> None:
    if environment.fleet.spec.delivery != "guarded":
        raise FleetError(
            "status, diff, drift and audit read marks, which delivery: pulumi-kubernetes does not write. "
            "Use `pulumi preview --refresh`"
        )


class LiveView:
    def __init__(
        self,
        project: Project,
        clusters: Collection[str] | None = None,
        profiles: Collection[str] | None = None,
        *,
        with_paused: bool = False,
        through_wave: int | None = None,
    ) -> None:
        """`clusters` and `profiles` narrow the view. Names that this environment lacks pick nothing."""
        self._project, self._problems = project, Problems()
        self._narrowing = Narrowing(profiles=frozenset(profiles or ()), through_wave=through_wave)
        self.environment = environment = project.load(self._problems)
        refuse_stock_delivery(environment)
        self._clusters = clusters or None
        self._paused = {name for name, each in environment.clusters.items() if each.spec.paused}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self._states = list(pool.map(read_state, [project, *shards_of(project)]))
        self._inputs = RunInputs(
            environment=environment.with_paused(self._paused, False) if with_paused else environment,
            state=self._states[0],
            secret=stack_secrets(project),
            options=replace(RunOptions.read(), clusters=frozenset(clusters or ())),
        )
        self.connections = self._inputs.connections
        for state in self._states[1:]:
            self.connections.cluster_uids.update(state.cluster_uids | self.connections.cluster_uids)
        self.deployed = Deployed.together(each.deployed for each in self._states)
        # A cluster may still hold a secret that the files have stopped using.
        self._stack_secrets = all_stack_secrets(project)
        self._frozen = frozen_owners(
            self._inputs.environment, self.deployed.owners.keys(), self._inputs.options
        )
        self._unplanned: dict[str, str] = {}  # by cluster, why its templates could not be rendered
        self.plan = self._make_plan()

    @property
    def unknown_clusters(self) -> set[str]:
        """Those that were asked for, and are in neither the documents nor a state."""
        deployed = (owner.name for owner in self.deployed.owners)
        return set(self._clusters or ()).difference(
            self.environment.clusters, self._inputs.names.renames, deployed
        )

    @property
    def unknown_profiles(self) -> set[str]:
        return set(self._narrowing.profiles).difference(self.environment.profiles, self.deployed.profiles)

    def look(self, *, thorough: bool, only_changed: bool = False) -> FleetStatus:
        """With `only_changed`, at the leaves that differ from the state, which are those that `up` writes."""
        statuses = [
            self._blank(part, leaf) for part, leaf in self.plan.leaves() if self._is_shown(part, leaf)
        ]
        if only_changed:
            changed = {entry.leaf for entry in self._compare().entries()}
            statuses = [each for each in statuses if each.leaf.id in changed]
        by_cluster: dict[str, list[LeafStatus]] = {}
        for each in statuses:
            if not each.unknown:
                by_cluster.setdefault(each.leaf.id.cluster, []).append(each)
        self.connections.each(by_cluster, lambda name: self._visit(name, by_cluster[name], thorough))
        changes = self._compare()
        return FleetStatus(
            environment=self._project.environment_name,
            leaves=statuses,
            checks={} if only_changed else self._checks(),
            changes=changes,
            removals=changes.removals,
            paused=self._paused,
            narrowed_to=None if self._clusters is None else sorted(self._clusters),
        )

    def refusals(self, changes: ChangeSet) -> list[Problem]:
        """What the guards say of these changes, once the losses of adoptions are among them."""
        return self._inputs.refusals_of(preflight.add_adoptions(changes, self.connections), self._states)

    def _make_plan(self) -> Plan:
        """A cluster whose templates need what cannot be read now must not hide the others."""
        environment = self._inputs.environment
        picked = [name for name in environment.clusters if self._has_owner(Owner("cluster", name))]
        try:
            return self._inputs.plan(environment, picked, self._problems)
        except BadInput as error:
            self._project.plan()  # raises if the files themselves are at fault
            if not all(each.cluster for each in error.problems):
                raise
            self._unplanned = {each.cluster or "": each.message for each in error.problems}
        offline = make_plan(environment, only=self._unplanned)
        rest = self._inputs.plan(environment, set(picked) - self._unplanned.keys())
        return replace(rest, clusters={**rest.clusters, **offline.clusters})

    def _has_owner(self, owner: Owner) -> bool:
        shard, today = self._project.shard, self._inputs.names.owner_today(owner)
        if owner in self._frozen or not shard:
            return owner not in self._frozen
        if today.cluster in self.environment.clusters:
            return self.environment.shard_of(today.name) == shard
        return owner in self.deployed.owners

    def _has_part(self, part: Part) -> bool:
        return self._has_owner(part.owner) and not self._narrowing.passes_over(part.title)

    def _is_shown(self, part: Part, leaf: Leaf) -> bool:
        return self._has_part(part) and not is_hook_leaf(leaf)  # a hook's object comes and goes

    def _blank(self, part: Part, leaf: Leaf) -> LeafStatus:
        status = LeafStatus(part=part, leaf=leaf, wanted_version=wanted_version(self._project.root, leaf))
        status.unknown = self._unplanned.get(part.owner.cluster or "", "")
        return status

    def _visit(self, cluster: str, statuses: Sequence[LeafStatus], thorough: bool) -> None:
        try:
            listing = Listing(self.connections.connect(cluster))
            project = self._project
            Inspector(
                listing=listing,
                root=project.root,
                fleet=project.fleet,
                step_for=self._step,
                thorough=thorough,
            ).inspect(statuses)
        except FleetError as error:
            for each in statuses:
                each.unknown, each.cluster_to_come = str(error), isinstance(error, NoKubeconfigYet)
            return
        secrets = self._secrets_on(cluster)
        for each in statuses:
            each.hide(secrets.hide_in_text, secrets.hide_in_field)

    def _secrets_on(self, cluster: str) -> KnownSecrets:
        plan = self.plan
        if cluster in plan.clusters:
            plan = replace(plan, clusters={cluster: plan.clusters[cluster]})

        def names() -> Iterator[str]:
            yield cluster
            for _, leaf in plan.leaves():
                yield from (leaf.id.ref.kind, leaf.id.ref.namespace, leaf.id.ref.name)

        return KnownSecrets(lambda: plan.secret_values() | self._stack_secrets(), lambda: set(names()))

    def _checks(self) -> dict[tuple[Owner, str], str | FleetError]:
        """By owner and the part's title."""
        parts = {
            f"{part.owner} {part.title}": part
            for part in self.plan.parts()
            if part.checks and self._has_part(part)
        }

        def why_failing(part: Part, check: Check) -> str:
            cluster = part.owner.name if check.target == "cluster" else MANAGEMENT
            reason = why_check_fails(self.connections.connect(cluster), check.condition)
            return self._secrets_on(cluster).hide_in_text(reason or "")

        def first_failure(key: str) -> str:
            return next(filter(None, (why_failing(parts[key], each) for each in parts[key].checks)), "")

        outcomes = self.connections.each(parts, first_failure).items()
        return {(parts[key].owner, parts[key].title): each for key, each in outcomes}

    def _compare(self) -> ChangeSet:
        owners = {*self.deployed.owners, *(part.owner for part in self.plan.parts())}
        frozen = {owner for owner in owners if not self._has_owner(owner)}
        frozen |= {Owner("cluster", name) for name in self._unplanned}
        scope = replace(self._inputs.options.scope(self._inputs.names, self.deployed), frozen=frozen)
        return compare(self.deployed, self.plan, replace(scope, narrowing=self._narrowing))

    @cached_property
    def _run(self) -> Run:
        project = self._project
        run = Run(project.root, project.name, project.stack_name, self._inputs.options, self.connections)
        releases = [str(leaf.id) for _, leaf in self.plan.leaves() if leaf.id.is_release]
        run.updating = True
        run.announce(replace(Intent.of(self.environment), wanted=releases))
        return run

    def _step(self, part: Part, leaf: Leaf) -> Step:
        """What the plugin would be given for the leaf."""
        inputs = revealed(leaf_inputs(leaf, part, ResourceSettings(), needed=False))
        stored = next(filter(None, (each.by_leaf.get(leaf.id) for each in self._states)), None)
        outputs = stored.outputs if stored else {}
        return Step(run=self._run, name=str(leaf.id), inputs=inputs, outputs=outputs, warn=lambda _: None)
