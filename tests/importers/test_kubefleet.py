import pytest
from importers.workspace import cluster, config_map, document, leaves, note, served, warned

from fleettree.ownership.marks import KeepWhen

PLACEMENT = "placement.kubernetes-fleet.io/v1beta1"
APP = document("v1", "Namespace", "app")


def selects(kind, name=None, group="", **more):
    return {"group": group, "version": "v1", "kind": kind} | ({"name": name} if name else {}) | more


def placement(*selectors, api_version=PLACEMENT, annotations=None, **spec):
    spec["resourceSelectors"] = list(selectors or [selects("Namespace", "app")])
    return document(api_version, "ClusterResourcePlacement", "place", annotations=annotations, spec=spec)


def settings(*label_sets):
    return {"clusterSelectorTerms": [{"labelSelector": {"matchLabels": each}} for each in label_sets]}


def requiring(*label_sets):
    return {"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": settings(*label_sets)}}


def test_a_namespace_brings_its_contents_without_what_the_hub_filled_in(work):
    service = document(
        "v1",
        "Service",
        "web",
        "app",
        spec={"clusterIP": "10.0.0.1", "ports": [{"port": 80, "nodePort": 30080}]},
    )
    service["metadata"] |= {"uid": "1", "ownerReferences": [{"name": "x"}]}
    plan = work.plan(
        *(cluster("a"), placement(), APP, service, config_map("settings", "app", text="{{ raw }}")),
        *(
            config_map("kube-root-ca.crt", "app"),
            document("v1", "Pod", "pod", "app"),
            config_map("other", "else"),
        ),
    )
    found = leaves(plan, "a")
    assert sorted(found) == ["app", "settings", "web"]
    assert found["web"].body == document("v1", "Service", "web", "app", spec={"ports": [{"port": 80}]})
    assert found["settings"].body["data"] == {"text": "{{ raw }}"}
    assert {leaf.id.target for leaf in found.values()} == {"cluster"}


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ([selects("Namespace", "app", selectionScope="NamespaceOnly")], ["app"]),
        (
            [
                selects("Namespace", "app", selectionScope="NamespaceWithResourceSelectors"),
                selects("ConfigMap", "one"),
            ],
            ["app", "one"],
        ),
        (
            [
                selects(
                    "ClusterRole",
                    None,
                    "rbac.authorization.k8s.io",
                    labelSelector={"matchLabels": {"x": "1"}},
                )
            ],
            ["role"],
        ),
    ],
)
def test_selectors_pick_only_what_they_name(work, selectors, expected):
    roles = [
        document("rbac.authorization.k8s.io/v1", "ClusterRole", n, labels={"x": x})
        for n, x in (("role", "1"), ("no", "2"))
    ]
    plan = work.plan(
        cluster("a"), placement(*selectors), APP, config_map("one", "app"), config_map("two", "app"), *roles
    )
    assert sorted(leaves(plan, "a")) == expected


@pytest.mark.parametrize(
    ("api_version", "policy", "expected"),
    [
        (PLACEMENT, {}, ["a", "b"]),
        (PLACEMENT, {"tolerations": [{"key": "gpu", "operator": "Exists"}]}, ["a", "b", "c"]),
        (PLACEMENT, {"tolerations": [{"key": "gpu", "value": "other"}]}, ["a", "b"]),
        (PLACEMENT, {"affinity": requiring({"env": "qa"}, {"env": "gpu"})}, ["b"]),
        (PLACEMENT, {"placementType": "PickFixed", "clusterNames": ["c", "late"]}, ["c"]),
        (PLACEMENT, {"placementType": "PickN", "numberOfClusters": 1}, ["b"]),
        (
            "fleet.azure.com/v1alpha1",
            {"clusterNames": ["a"], "affinity": {"clusterAffinity": settings({"env": "qa"})}},
            ["a"],
        ),
        ("fleet.azure.com/v1alpha1", {"affinity": {"clusterAffinity": settings({"env": "qa"})}}, ["b"]),
    ],
)
def test_policies_pick_clusters(work, api_version, policy, expected):
    taints = {"taints": [{"key": "gpu", "value": "big", "effect": "NoSchedule"}]}
    member = document(
        "cluster.kubernetes-fleet.io/v1", "MemberCluster", "c", labels={"env": "gpu"}, spec=taints
    )
    fleet = (cluster("a", env="prod"), cluster("b", env="qa"), cluster("c"), member)
    assert served(work.plan(*fleet, APP, placement(api_version=api_version, policy=policy))) == expected


def test_pick_n_spreads_first_and_prefers_second(work):
    preferred = [{"weight": 10, "preference": {"labelSelector": {"matchLabels": {"fast": "yes"}}}}]
    policy = {
        "placementType": "PickN",
        "numberOfClusters": 2,
        "topologySpreadConstraints": [{"topologyKey": "zone"}],
        "affinity": {"clusterAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
    }
    fleet = (
        cluster("a", zone="1", fast="yes"),
        cluster("b", zone="1", fast="yes"),
        cluster("c", zone="2"),
        cluster("d", zone="1"),
    )
    plan = work.plan(*fleet, APP, placement(policy=policy))
    assert served(plan) == ["b", "c"]
    assert "fleettree.dev/chosen: b,c" in warned(plan)


@pytest.mark.parametrize("policy", [{"placementType": "PickN", "numberOfClusters": 1}, {}])
def test_an_earlier_choice_outlasts_new_labels_and_clusters(work, policy):
    policy = policy | {"affinity": requiring({"env": "prod"})}
    annotated = placement(policy=policy, annotations={"fleettree.dev/chosen": "a"})
    exported = placement(policy=policy) | {"status": {"placementStatuses": [{"clusterName": "a"}]}}
    for each in (annotated, exported):
        plan = work.plan(cluster("a"), cluster("z", env="prod"), APP, each)
        assert served(plan) == (["a"] if "placementType" in policy else ["a", "z"])


def test_overrides_apply_in_order_and_once_on_the_clusters_that_they_pick(work):
    def override(kind, namespace, selectors, *rules):
        return document(
            PLACEMENT, kind, "change", namespace, spec=selectors | {"policy": {"overrideRules": list(rules)}}
        )

    def adding(path, value, **rule):
        return rule | {"jsonPatchOverrides": [{"op": "add", "path": path, "value": value}]}

    text = "{${MEMBER-CLUSTER-NAME}} ${MEMBER-CLUSTER-LABEL-KEY-x.io/env} {{ raw }}"
    plan = work.plan(
        *(cluster("a", one="1", two="2", **{"x.io/env": "qa"}), cluster("b", drop="yes"), placement(), APP),
        document("example.com/v1", "Widget", "w.1", "app", spec={"items": []}),
        document("example.com/v1", "Widget", "wx1", "app", spec={"items": []}),
        override(
            *("ResourceOverride", "app", {"resourceSelectors": [selects("Widget", "w.1", "example.com")]}),
            adding("/spec/items/-", text, clusterSelector=settings({"one": "1"}, {"two": "2"})),
            adding("/metadata/labels/by", "second", clusterSelector={}),
            adding("/spec/never", 1),
            {"clusterSelector": settings({"drop": "yes"}), "overrideType": "Delete"},
        ),
        override(
            *("ClusterResourceOverride", None, {"clusterResourceSelectors": [selects("Namespace", "app")]}),
            adding("/metadata/labels", {"by": "first"}, clusterSelector=settings()),
        ),
    )
    found = leaves(plan, "a")
    assert found["w.1"].body["spec"] == {"items": ["{a} qa {{ raw }}"]}
    assert [found[name].body["metadata"]["labels"]["by"] for name in ("app", "wx1", "w.1")] == [
        "first",
        "first",
        "second",
    ]
    assert sorted(leaves(plan, "b")) == ["app", "wx1"]


def test_envelopes_are_opened_and_a_namespaced_placement_follows_its_namespace(work):
    old = document(
        "v1",
        "ConfigMap",
        "old",
        "app",
        annotations={"kubernetes-fleet.io/envelope-configmap": "true"},
        data={"a": note("from-old", "app")},
    )
    new = document(PLACEMENT, "ResourceEnvelope", "new", "app", data={"a": config_map("from-new", "app")})
    selectors = [selects("ConfigMap"), selects("ResourceEnvelope", "new", "placement.kubernetes-fleet.io")]
    inner = document(PLACEMENT, "ResourcePlacement", "inner", "app", spec={"resourceSelectors": selectors})
    outer = placement(selects("Namespace", "app", selectionScope="NamespaceOnly"))
    plan = work.plan(cluster("a"), APP, old, new, inner, outer)
    assert sorted(leaves(plan, "a")) == ["app", "from-new", "from-old"]
    assert [(part.name, part.after) for part in plan.clusters["a"].profiles] == [
        ("place", ()),
        ("app/inner", ("place",)),
    ]


def test_strategies_carry_over(work):
    strategy = {
        "rollingUpdate": {"maxUnavailable": 1},
        "deleteStrategy": {"propagationPolicy": "Abandon"},
        "applyStrategy": {"whenToTakeOver": "Never"},
    }
    plan = work.plan(cluster("a"), cluster("b"), APP, placement(strategy=strategy))
    assert plan.waves == {"place": (("a",), ("b",))}
    assert plan.clusters["a"].profiles[0].adopt == "never"
    assert KeepWhen.ON_MISMATCH in leaves(plan, "a")["app"].keep_when


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (placement(selects("Namespace", "absent")), "hub copy"),
        (placement(strategy={"applyStrategy": {"type": "ReportDiff"}}), "ReportDiff is not supported"),
        (placement(strategy={"type": "External"}), "spec.strategy.type: not supported"),
        (placement(policy={"placementType": "PickN"}), "numberOfClusters: this field is required"),
        (placement(policy={"clusterName": ["a"]}), "did you mean clusterNames?"),
        (placement(annotations={"fleettree.dev/adopt": "own"}), "the hub's originals"),
    ],
)
def test_what_cannot_work_is_refused_by_name(work, given, words):
    assert words in work.refusal(cluster("hub"), APP, given)
