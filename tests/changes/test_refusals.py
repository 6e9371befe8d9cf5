"""Each guard: what it refuses, and the nearest thing that it lets through."""

from dataclasses import replace

import pytest
from changes.fleets import changes_between, environment_of, plan_of

from fleettree.changes.change_set import NewHome, RunScope, UnfinishedMove
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare_without
from fleettree.changes.deployed import Deployed, DeployedOwner
from fleettree.changes.refusals import Allowances, refusals
from fleettree.errors import Location, Problem
from fleettree.ownership.leaves import Owner
from fleettree.planning.planner import make_plan
from support.documents import cluster, config_map, document, profile, provider, release, volume_claim, widget

A, B, PROTECTED = cluster("a"), cluster("b"), cluster("a", protect=True)
OF_A, INFRA = Owner("cluster", "a"), Owner("provider", "infra")
X, Y = config_map("x"), config_map("y")
CORE = profile("core", X)
HOOK = "fleettree.dev/hook"
CHART = "oci://registry.example.com/app"


def refused(before, after, allowances=None, **options):
    found = refusals(changes_between(before, after, **options), allowances or Allowances())
    return " ".join(map(str, found))


def refused_destroy(deployed, environment, *owners):
    scope = RunScope(names=ClusterNames.of(environment))
    changes = compare_without(Deployed.of(deployed), environment, set(owners), scope)
    return " ".join(map(str, refusals(changes, Allowances(destroying=True))))


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ([PROTECTED, CORE], [CORE], "a"),
        ([PROTECTED], [], "a"),
        ([PROTECTED, CORE], [A], "a"),
        ([A, CORE], [PROTECTED], "a"),
        ([PROTECTED, CORE], [cluster("z", "a", previousNames=["a"])], "z"),
        ([PROTECTED, CORE], [cluster("z", "a"), CORE], "a"),
    ],
)
def test_a_protected_cluster_loses_nothing(before, after, name):
    assert f"protect is set on {name}." in refused(plan_of(*before), plan_of(*after))


def test_protect_lets_through_what_deletes_nothing_of_its_cluster():
    before = plan_of(PROTECTED, B, profile("core", X, volume_claim("data")))
    assert refused(before, plan_of(A, CORE)) == ""


def test_destroy_is_refused_by_protect_in_the_state_or_in_the_documents():
    assert "protect is set on a." in refused_destroy(plan_of(PROTECTED), environment_of(), OF_A)
    assert "protect is set on a." in refused_destroy(plan_of(A), environment_of(PROTECTED), OF_A)
    assert refused_destroy(plan_of(A, B, CORE), environment_of(A, maxDeletions=0), OF_A) == ""


def test_destroy_is_refused_for_a_paused_cluster():
    paused = environment_of(cluster("z", "a", previousNames=["a"], paused=True), B)
    assert "z is paused" in refused_destroy(plan_of(A, B), paused, OF_A)
    assert refused_destroy(plan_of(A, B), paused, Owner("cluster", "b")) == ""


@pytest.mark.parametrize(
    "fault", [{"unread": (Problem("a typo", Location("a.yaml")),)}, {"empty_files": (Location("a.yaml"),)}]
)
def test_destroy_is_refused_where_the_clusters_document_may_be_the_broken_one(fault):
    deployed = plan_of(A, provider("infra", X))
    assert "a may be paused" in refused_destroy(deployed, replace(environment_of(), **fault), OF_A)
    assert refused_destroy(deployed, replace(environment_of(A), **fault), OF_A) == ""
    assert refused_destroy(deployed, replace(environment_of(), **fault), INFRA) == ""


USING = provider("infra", X), cluster("a", providers=["infra"])
IN_USE = "Provider infra cannot be removed: a still uses it"


def test_a_paused_clusters_provider_stays():
    assert refused(plan_of(*USING), plan_of(cluster("a", paused=True))) == IN_USE
    assert refused(plan_of(*USING, B), plan_of(A, cluster("b", paused=True))) == ""


def test_a_provider_stays_for_a_cluster_in_another_stack():
    assert refused(plan_of(*USING), plan_of(), elsewhere={OF_A}) == IN_USE
    assert refused_destroy(plan_of(*USING), environment_of(), INFRA) == IN_USE


def test_a_cluster_whose_providers_are_not_recorded_may_use_any():
    deployed = Deployed(owners={OF_A: DeployedOwner(providers=None), INFRA: DeployedOwner()})
    assert refused(plan_of(), plan_of(), deployed=deployed, elsewhere={OF_A}) == IN_USE


@pytest.mark.parametrize(("then", "now"), [("helm", "flux"), ("flux", "helm")])
@pytest.mark.parametrize("target", ["cluster", "management"])
def test_a_release_cannot_change_its_installer(then, now, target):
    edge = document("Cluster", "a", connection={"secretRef": {"name": "a-kubeconfig"}})

    def installed(via, name="app"):
        return plan_of(edge, profile("core", releases=[release(name, CHART, via=via, target=target)]))

    assert "would uninstall Release default/app" in refused(installed(then), installed(now))
    assert refused(installed(then), installed(now, "another")) == ""


@pytest.mark.parametrize(
    ("limit", "allowed", "passes"), [(2, None, True), (1, None, False), (0, 2, True), (9, 1, False)]
)
def test_the_exact_bound_of_max_deletions(limit, allowed, passes):
    before, after = plan_of(A, profile("core", X, Y)), plan_of(A, maxDeletions=limit)
    words = refused(before, after, Allowances(deletions=allowed))
    assert ("would delete 2 objects" not in words) == passes


def test_max_deletions_counts_only_deletions_and_each_object_once():
    shared = profile("core", X, volume_claim("data"), target="management")
    assert refused(plan_of(A, B, shared), plan_of(A, B, maxDeletions=1)) == ""


def test_an_empty_inventory_is_refused_from_two_clusters_up():
    two = plan_of(A, B, CORE)
    assert "the inventory is empty, which would retire a, b" in refused(two, plan_of())
    assert refused(two, plan_of(allowEmpty=True)) == ""
    assert refused(two, plan_of(), Allowances(deletions=2)) == ""
    assert refused(two, plan_of(A)) == ""
    assert refused(plan_of(A, B), plan_of()) == ""
    assert refused(plan_of(A, CORE, provider("infra", Y)), plan_of()) == ""


def test_an_empty_file_stops_only_a_run_that_deletes():
    after = make_plan(replace(environment_of(A), empty_files=(Location("stacks/dev/generated.yaml"),)))
    assert refused(plan_of(A, CORE), after).startswith("stacks/dev/generated.yaml: this file is empty")
    assert refused(plan_of(A), after) == ""


def test_a_reviewed_plan_limits_the_deletions():
    before, after = plan_of(A, CORE), plan_of(A)
    assert "the reviewed plan does not" in refused(before, after, Allowances(reviewed=set()))
    assert refused(before, after, Allowances(reviewed={"a/cluster//ConfigMap/default/x"})) == ""


STOCK = {"delivery": "pulumi-kubernetes"}


def test_the_delivery_of_a_stack_that_has_anything_cannot_change():
    assert "was made with delivery: guarded" in refused(plan_of(A), plan_of(A, **STOCK))
    assert refused(plan_of(), plan_of(A, CORE, **STOCK)) == ""


def app(**fields):
    return [release("app", CHART, **fields)]


@pytest.mark.parametrize(
    ("addon", "feature"),
    [
        (profile("core", X, adopt="keep"), "adopt: keep"),
        (profile("core", releases=app(), adopt="own"), "adopting a release"),
        (profile("core", X, ignore=[{"paths": ["/data"]}]), "`ignore`"),
        (
            profile("core", releases=app(), patches=[{"target": {"kind": "Pod"}, "patch": {"a": 1}}]),
            "patching a release",
        ),
        (profile("core", releases=app(plainHttp=True)), "plainHttp"),
        (profile("core", releases=app(crds="CreateReplace")), "crds: CreateReplace"),
        (
            document("Provider", "infra", shared={"releases": app(crds="CreateReplace")}),
            "crds: CreateReplace",
        ),
        (profile("core", X | {"id": "x"}), "a top-level field named id or urn"),
        (profile("core", config_map("x", annotations={HOOK: "pre-install"})), "a hook among the manifests"),
    ],
)
def test_what_the_stock_plugin_would_ignore_is_refused_without_a_state(addon, feature):
    assert f"{feature} does not work under delivery" in refused(plan_of(), plan_of(A, addon, **STOCK))
    assert refused(plan_of(), plan_of(A, addon)) == ""


def test_the_stock_plugin_has_no_shards_but_plain_releases_and_adopted_manifests():
    assert "shards do not work" in refused(plan_of(), plan_of(A, shards=2, **STOCK))
    plain = profile("app", releases=[*app(), release("other", CHART, crds="Create")])
    by_flux = provider("infra", releases=app(via="flux", crds="CreateReplace"))
    assert refused(plan_of(), plan_of(A, plain, by_flux, profile("core", X, adopt="own"), **STOCK)) == ""


def test_the_stock_plugin_has_a_resource_for_each_object():
    assert "granularity: profile does not" in refused(plan_of(), plan_of(A, granularity="profile", **STOCK))


def test_the_stock_plugin_takes_a_lock_on_a_local_chart_only():
    def with_pin(chart):
        plan = plan_of(A, profile("core", releases=[release("app", CHART)]), **STOCK)
        [leaf] = (leaf for _, leaf in plan.leaves())
        leaf.body.update(chart=chart, pin={"version": "1.0.0"})
        return refused(plan_of(), plan)

    assert "a locked chart" in with_pin(CHART)
    assert with_pin("charts/app") == ""


def test_a_helm_release_on_a_cluster_is_not_the_one_of_its_name_on_the_management_cluster():
    edge = document("Cluster", "a", connection={"secretRef": {"name": "a-kubeconfig"}})
    before = plan_of(edge, profile("core", releases=[release("app", CHART, via="flux")]))
    after = plan_of(edge, profile("core", releases=[release("app", CHART, target="management")]))
    assert refused(before, after) == ""


def test_an_object_of_another_kind_is_no_release_of_its_name():
    before = plan_of(A, profile("core", config_map("app"), target="management"))
    after = plan_of(A, profile("core", releases=[release("app", CHART, target="management")]))
    assert refused(before, after) == ""


def test_only_a_run_knows_that_a_cluster_does_not_exist_yet():
    offline = plan_of(A, profile("core", config_map("x", key="{{ cluster.live.spec.x }}")), **STOCK)
    assert refused(plan_of(), offline) == ""
    assert refused(plan_of(), replace(plan_of(A, CORE, **STOCK), revealed=True)) == ""
    assert "cluster.live before the cluster exists" in refused(plan_of(), replace(offline, revealed=True))


@pytest.mark.parametrize(
    ("certain", "scope", "words"),
    [
        (True, {}, "a is now declared in the environment prod"),
        (False, {}, "a is named in a file that cannot be read"),
        (True, {"gone": {"a"}}, None),
        (True, {"detached": {OF_A}}, None),
    ],
)
def test_a_cluster_that_has_moved_to_another_environment_is_not_emptied(certain, scope, words):
    changes = changes_between(plan_of(A, CORE), plan_of(), **scope)
    found = refusals(replace(changes, new_homes={"a": NewHome("prod", "a", certain)}), Allowances())
    assert words in str(found[0]) if words else found == []


@pytest.mark.parametrize(
    ("owner", "scope", "stopped"),
    [
        (OF_A, {}, True),
        (Owner("cluster", "b"), {}, False),
        (OF_A, {"gone": {"a"}}, False),
        (OF_A, {"detached": {OF_A}}, True),
    ],
)
def test_destroy_is_refused_for_a_cluster_whose_move_is_unfinished(owner, scope, stopped):
    scope = RunScope(names=ClusterNames.of(environment_of()), **scope)
    changes = compare_without(Deployed.of(plan_of(A, B, CORE)), environment_of(), {owner}, scope)
    changes = replace(changes, unfinished_moves={"a": UnfinishedMove("dev", NewHome("prod", "z"))})
    found = refusals(changes, Allowances(destroying=True))
    assert "fleettree move z --to prod --stack dev" in str(found[0]) if stopped else found == []


def by_flux(namespace="default", **values):
    edge = document("Cluster", "a", connection={"secretRef": {"name": "a-kubeconfig"}})
    return plan_of(
        edge, profile("core", releases=[release("app", CHART, namespace, via="flux", values=values)])
    )


def with_state(plan, **known):
    deployed = Deployed.of(plan)
    return replace(deployed, leaves={key: replace(each, **known) for key, each in deployed.leaves.items()})


def test_flux_cannot_move_a_release_to_another_namespace():
    assert "Flux would leave the old objects behind" in refused(by_flux(), by_flux("other"))
    assert refused(by_flux(), by_flux(size=2)) == ""


@pytest.mark.parametrize("known", [{"settled": False}, {"body": None}])
def test_where_the_state_is_unsure_of_a_flux_release_the_plugin_decides(known):
    assert refused(by_flux(), by_flux("other"), deployed=with_state(by_flux(), **known)) == ""


def test_a_flux_release_of_which_only_the_name_is_known_can_be_removed():
    assert refused(by_flux(), plan_of(), deployed=with_state(by_flux(), body=None)) == ""


def test_an_object_that_only_looks_like_a_flux_release_may_change_as_it_likes():
    def lookalike(namespace):
        return plan_of(A, profile("core", widget("example.com", "w", targetNamespace=namespace)))

    assert refused(lookalike("one"), lookalike("other")) == ""
