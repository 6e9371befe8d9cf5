import pytest
from planning.fleets import (
    chart,
    cluster,
    config,
    contents,
    crd,
    document,
    holders,
    leaves,
    manifest,
    planned,
    profile,
    refusal,
    release,
)

from fleettree.ownership.marks import KeepWhen

FLEET = cluster("a", {"env": "prod"}), cluster("b", {"env": "test"}), cluster("c")


def expression(operator, *values):
    return {"clusterSelector": {"matchExpressions": [{"key": "env", "operator": operator, "values": values}]}}


@pytest.mark.parametrize(
    ("picks", "served"),
    [
        ({}, ""),
        ({"clusterSelector": {"matchLabels": {}}}, ""),
        ({"allClusters": True, "exceptClusters": ["b"]}, "ac"),
        ({"clusterSelector": {"matchLabels": {"env": "prod"}}, "clusterNames": ["c"]}, "ac"),
        (expression("In", "prod", "test"), "ab"),
        (expression("NotIn", "prod"), "bc"),
        (expression("Exists"), "ab"),
        (expression("DoesNotExist"), "c"),
    ],
)
def test_a_profile_goes_to_the_clusters_that_it_picks(tmp_path, picks, served):
    plan = planned(tmp_path, *FLEET, document("Profile", "p", picks | contents(config("x"))))
    assert "".join(owner for owner, _ in holders(plan)) == served


def test_a_name_that_has_not_joined_warns_and_a_former_name_is_refused(tmp_path):
    named = document("Profile", "p", {"clusterNames": ["old"]})
    assert "not in the fleet yet" in planned(tmp_path, named).warnings[0].message
    assert "now called new" in refusal(tmp_path, named, cluster("new", previousNames=["old"]))


def test_a_paused_cluster_is_not_rendered(tmp_path):
    plan = planned(tmp_path, cluster("a", paused=True), profile("p", config("x", v="{{ vars.missing }}")))
    assert plan.clusters["a"].parts == ()


def test_the_lower_tier_wins_only_where_it_matches(tmp_path):
    strict = profile("strict", config("x", v="strict"), on={"env": "prod"}, tier=10)
    plan = planned(tmp_path, *FLEET, profile("common", config("x", v="common")), strict)
    assert [leaf.body["data"]["v"] for leaf in leaves(plan)] == ["strict", "common", "common"]
    assert [(each.winner, each.loser) for each in plan.clusters["a"].overridden] == [("strict", "common")]


def test_a_tie_is_shared_if_equal_and_refused_if_not(tmp_path):
    one = profile("one", config("x", v="1"))
    leaving = profile("two", config("x", v="1"), stopMatchingBehavior="LeavePolicies")
    assert [leaf.keep_when for leaf in leaves(planned(tmp_path, cluster("a"), one, leaving))] == [
        {KeepWhen.ON_MISMATCH}
    ]
    message = refusal(tmp_path, cluster("a"), one, profile("two", config("x", v="2")))
    assert "Profile two declares ConfigMap default/x differently from Profile one" in message


def test_true_and_one_are_not_the_same_content(tmp_path):
    one, two = (profile(str(v), manifest("Widget", "w", "example.com/v1", spec={"v": v})) for v in (1, True))
    assert "differently" in refusal(tmp_path, cluster("a"), one, two)


def test_clusters_share_a_management_object_only_if_they_agree(tmp_path):
    def on_management(value):
        return profile("p", **contents(config("x", v=value), target="management"))

    assert len(leaves(planned(tmp_path, *FLEET, on_management("same")))) == 3
    assert "Owners share an object only if" in refusal(tmp_path, *FLEET, on_management("{{ cluster.name }}"))


def test_a_cluster_that_is_the_management_cluster_conflicts_with_it(tmp_path):
    hub = cluster("hub", connection={"context": "management"})
    there = profile("q", **contents(config("x", v="2"), target="management"))
    assert "on the management cluster differs" in refusal(
        tmp_path, hub, profile("p", config("x", v="1")), there
    )


def test_a_declared_namespace_replaces_an_implied_one(tmp_path):
    needing = profile("a", releases=[release(namespace="apps")], tier=1)
    plan = planned(
        tmp_path, cluster("a"), needing, profile("b", manifest("Namespace", "apps")), files=chart()
    )
    assert holders(plan)["a", "apps"] == "b"
    assert not any(leaf.implicit for leaf in leaves(plan))


def test_profiles_come_after_what_they_depend_on(tmp_path):
    app = profile("app", dependsOn=["net", {"name": "mesh", "optional": True}])
    plan = planned(tmp_path, cluster("a"), app, profile("net"), profile("mesh", on={"mesh": "on"}))
    assert [(part.name, part.after) for part in plan.clusters["a"].profiles] == [
        ("net", ()),
        ("app", ("net",)),
    ]


@pytest.mark.parametrize(
    ("others", "words"),
    [
        ([], "net, which is not a Profile here"),
        ([profile("net", on={"x": "y"})], "net, which does not match"),
        ([profile("net", dependsOn=["app"])], "goes round in a circle"),
    ],
)
def test_a_dependency_that_cannot_be_met_is_refused(tmp_path, others, words):
    assert words in refusal(tmp_path, cluster("a"), profile("app", dependsOn=["net"]), *others)


def test_stages_run_from_containers_to_custom_resources(tmp_path):
    objects = manifest("Widget", "w", "example.com/v1"), config("x"), crd()
    plan = planned(tmp_path, cluster("a"), profile("p", *objects, releases=[release()]), files=chart())
    kinds = [leaf.id.ref.kind for leaf in sorted(leaves(plan), key=lambda leaf: leaf.stage)]
    assert kinds == ["CustomResourceDefinition", "ConfigMap", "Release", "Widget"]


def test_a_release_comes_after_those_that_it_needs(tmp_path):
    releases = [release("app", needs=["db"]), release("db")]
    db, app = leaves(planned(tmp_path, cluster("a"), profile("p", releases=releases), files=chart()))
    assert app.needs == (db.id,)


@pytest.mark.parametrize(
    ("rollout", "waves"),
    [
        ({"waves": [{"matchLabels": {"env": "test"}}]}, ["b", "ac"]),
        ({"maxUpdate": 1}, ["a", "b", "c"]),
        ({"maxUpdate": "50%"}, ["ab", "c"]),
    ],
)
def test_a_rollout_splits_the_clusters_into_waves(tmp_path, rollout, waves):
    assert list(map("".join, planned(tmp_path, *FLEET, profile("p", rollout=rollout)).waves["p"])) == waves


def test_the_clusters_vars_beat_the_profiles_which_beat_the_fleets(tmp_path):
    documents = (
        cluster("a", vars={"v": {"z": "cluster"}}),
        profile(
            "p",
            config("x", v="{{ vars.v.x }} {{ vars.v.y }} {{ vars.v.z }}"),
            vars={"v": dict.fromkeys("yz", "profile")},
        ),
    )
    [leaf] = leaves(planned(tmp_path, *documents, vars={"v": dict.fromkeys("xyz", "fleet")}))
    assert leaf.body["data"] == {"v": "fleet profile cluster"}


def test_patches_reach_only_the_clusters_that_they_pick(tmp_path):
    replacing = [{"op": "replace", "path": "/data/v", "value": "json"}]
    patches = [
        {"patch": config("x", v="merged"), "clusterNames": ["a"]},
        {
            "patch": replacing,
            "target": {"kind": "ConfigMap"},
            "clusterSelector": {"matchLabels": {"env": "test"}},
        },
    ]
    plan = planned(tmp_path, *FLEET, profile("p", config("x", v="plain"), patches=patches))
    assert [leaf.body["data"]["v"] for leaf in leaves(plan)] == ["merged", "json", "plain"]


def test_a_kustomize_folder_is_built(tmp_path):
    files = {
        "app/kustomization.yaml": "{namePrefix: my-, namespace: apps, resources: [x.yaml]}",
        "app/x.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\n",
    }
    plan = planned(tmp_path, cluster("a"), profile("p", manifests=[{"path": "app"}]), files=files)
    assert [str(leaf.id.ref) for leaf in leaves(plan)] == ["ConfigMap apps/my-x"]


def test_a_wave_that_has_no_cluster_is_a_warning(tmp_path):
    rollout = {"waves": [{"matchLabels": {"ring": "canray"}}, {"matchLabels": {"ring": "canary"}}]}
    clusters = cluster("a", {"ring": "canary"}), cluster("b")
    [warning] = planned(tmp_path, *clusters, profile("p", config("x"), rollout=rollout)).warnings
    assert "wave 1 of p has no cluster" in str(warning)
