"""Documents in, Plan out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster, Keep, Profile, Provider
from fleettree.errors import Problems
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import CLUSTER_API_CLUSTER, CRD
from fleettree.objects.patches import without_fields
from fleettree.ownership.leaves import MANAGEMENT, Owner
from fleettree.ownership.marks import KeepWhen
from fleettree.planning import selection
from fleettree.planning.conflicts import check_between_owners, resolve_within_owner
from fleettree.planning.contents import Source, render_leaves
from fleettree.planning.crowding import check_room_for_claims
from fleettree.planning.inventory import check_inventory, check_reachable
from fleettree.planning.parts import addon_part, keep_when_of
from fleettree.planning.plan import ClusterPlan, Leaf, Part, Plan
from fleettree.planning.providers import plan_providers
from fleettree.rendering.files import Files
from fleettree.rendering.scope import Facts, Scope
from fleettree.sources.resolving import Sources

OFFLINE = Facts()


def make_plan(
    environment: Environment,
    facts: Facts = OFFLINE,
    only: Collection[str] | None = None,
    problems: Problems | None = None,
) -> Plan:
    """Plans every cluster, or `only` those. Raises BadInput with all that is wrong, `problems` included."""
    problems, files = problems or Problems(), Files(Sources(environment.root, environment.fleet.spec.sources))
    check_inventory(environment, problems)
    _check_ignored_fields(environment, problems)
    warnings = selection.unknown_cluster_names(environment, problems)
    profiles = selection.profiles_in_order(environment, problems)
    providers, families = plan_providers(environment, facts, files, problems)
    clusters = {
        name: _ClusterPlanner(environment, cluster, facts, files, problems).plan(profiles)
        for name, cluster in environment.clusters.items()
        if only is None or name in only
    }
    plan = Plan(
        environment=environment,
        clusters=clusters,
        providers=providers,
        families=families,
        waves={
            profile.name: selection.waves_of(profile.spec.rollout, _served(profile, environment, clusters))
            for profile in profiles
            if profile.spec.rollout
        },
        warnings=(*environment.warnings, *warnings, *selection.find_empty_waves(environment)),
        unpinned=tuple(files.sources.unpinned),
        revealed=facts.secret is not None,
    )
    check_reachable(plan, problems)
    check_room_for_claims(plan, problems)
    management = environment.fleet.spec.management
    hubs = {MANAGEMENT} | {
        name for name, each in clusters.items() if each.document.spec.connection == management
    }
    check_between_owners(
        plan.leaves(), lambda cluster_name: MANAGEMENT if cluster_name in hubs else None, problems
    )
    problems.raise_any()
    return plan


def _check_ignored_fields(environment: Environment, problems: Problems) -> None:
    documents: list[Profile | Provider] = [*environment.profiles.values(), *environment.providers.values()]
    for document in documents:
        for index, rule in enumerate(document.spec.ignore):
            with problems.collect(document.where("spec", "ignore", index)):
                without_fields({}, rule.paths)


def _served(profile: Profile, environment: Environment, planned: Collection[str]) -> list[Cluster]:
    """Each shard plans only its own clusters, and all must agree on the batches."""
    names = environment.clusters if environment.fleet.spec.shards > 1 else planned
    clusters = (environment.clusters[name] for name in names)
    return [each for each in clusters if profile.picks(each) and not each.spec.paused]


def _kept_kinds(leaf: Leaf, keep: Collection[Keep]) -> set[KeepWhen]:
    asked = {
        KeepWhen.ALL_CRDS: "crds" in keep and (leaf.id.is_release or leaf.id.ref.group_kind == CRD),
        KeepWhen.FOLDER_CRDS: "chartCrds" in keep and leaf.id.is_release,
        KeepWhen.IMPLIED_NAMESPACE: "createdNamespaces" in keep and leaf.implicit,
    }
    return {keep_when for keep_when, wanted in asked.items() if wanted}


class _ClusterPlanner:
    def __init__(
        self, environment: Environment, cluster: Cluster, facts: Facts, files: Files, problems: Problems
    ) -> None:
        self._cluster, self._files, self._problems = cluster, files, problems
        self._owner = Owner("cluster", cluster.name)
        self._scope = Scope(fleet=environment.fleet, document=cluster, cluster=cluster, facts=facts)

    def plan(self, profiles: Sequence[Profile]) -> ClusterPlan:
        cluster = self._cluster
        if cluster.spec.paused:
            return ClusterPlan(document=cluster)
        definition = self._definition()
        matching = selection.matching_profiles(cluster, profiles, self._problems)
        parts = []
        for profile in matching:
            with self._problems.collect(profile.where(), cluster.name):
                parts.append(self._profile(profile, matching, declared_cluster(definition)))
        tiers = {profile.name: profile.spec.tier for profile in matching}
        resolved, overridden = resolve_within_owner(parts, tiers, self._problems)
        return ClusterPlan(
            document=cluster, definition=definition, profiles=tuple(resolved), overridden=tuple(overridden)
        )

    def _definition(self) -> Part | None:
        cluster, spec = self._cluster, self._cluster.spec
        if not (spec.manifests or spec.releases):
            return None
        with self._problems.collect(cluster.where(), cluster.name):
            source = Source(contents=spec, owner=self._owner, fixed_target="definition")
            part = Part(
                owner=self._owner,
                role="definition",
                name=cluster.name,
                leaves=tuple(render_leaves(source, replace(self._scope), self._files)),
                adopt=spec.adopt,
                wait=False,  # a cluster is not Ready before its CNI, which is an add-on
                timeout=spec.timeout,
            )
            return resolve_within_owner([part], {}, self._problems)[0][0]
        return None

    def _profile(self, profile: Profile, matching: Sequence[Profile], declared: Json | None) -> Part:
        scope = replace(self._scope, document=profile, declared_cluster=declared)
        spec = profile.spec
        leaves = render_leaves(Source(contents=spec, owner=self._owner, addon=spec), scope, self._files)
        keep_when = keep_when_of(profile)
        if keep_when or spec.keep:
            leaves = [replace(leaf, keep_when=keep_when | _kept_kinds(leaf, spec.keep)) for leaf in leaves]
        after = tuple(
            each.name for each in spec.dependencies if any(each.name == other.name for other in matching)
        )
        return addon_part(self._owner, "profile", spec, leaves, after, scope)


def declared_cluster(definition: Part | None) -> Json | None:
    """The Cluster API Cluster among what defines a cluster."""
    leaves = definition.leaves if definition else ()
    return next(
        (leaf.masked or leaf.body for leaf in leaves if leaf.id.ref.group_kind == CLUSTER_API_CLUSTER), None
    )
