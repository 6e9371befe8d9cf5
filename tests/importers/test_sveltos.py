import base64

import pytest
from importers.workspace import (
    archive,
    cluster,
    config_map,
    document,
    fleet,
    leaves,
    note,
    secret,
    served,
    warned,
)

from fleettree.errors import BadInput, Problems
from fleettree.formats.json_text import to_yaml
from fleettree.loading.environments import load_environment
from fleettree.ownership.marks import KeepWhen

PROD = {"matchLabels": {"env": "prod"}}
HOLDS_MANIFESTS = "addons.projectsveltos.io/cluster-profile"
KUSTOMIZATION = {
    "base/kustomization.yaml": "resources: [note.yaml]",
    "base/note.yaml": note("built", "old", zone="{{ .Zone }}"),
    "extra/kustomization.yaml": "{kind: Component, namePrefix: x-}",
}


def profile(name="addons", namespace=None, annotations=None, **spec):
    kind, spec = "Profile" if namespace else "ClusterProfile", {"clusterSelector": PROD} | spec
    return document(
        "config.projectsveltos.io/v1beta1", kind, name, namespace, annotations=annotations, spec=spec
    )


def ref(name, kind="ConfigMap", **more):
    return {"kind": kind, "name": name, "namespace": "default"} | more


def chart(name="web", **more):
    source = {"repositoryURL": "https://charts.example", "repositoryName": "ex", "chartName": f"ex/{name}"}
    return source | {"chartVersion": "1.0.0", "releaseName": name, "releaseNamespace": "apps"} | more


def test_local_policies_are_rendered_for_each_cluster_onto_the_management_cluster(work):
    text = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Cluster.metadata.name }}-bot }}"
    plan = work.plan(
        *(cluster("a", env="prod"), cluster("b", env="prod"), cluster("c")),
        profile(policyRefs=[ref("bots", deploymentType="Local"), ref("plain")]),
        config_map("bots", template=True, one=text),
        config_map("plain", one=note("kept", text="{{ .Literal }}")),
    )
    assert served(plan) == ["a", "b"]
    assert leaves(plan, "b")["b-bot"].id.target == "management"
    assert leaves(plan, "b")["kept"].id.target == "cluster"
    assert leaves(plan, "b")["kept"].body["data"] == {"text": "{{ .Literal }}"}


@pytest.mark.parametrize(("selector", "expected"), [("env in (prod,qa),!old", ["a"]), ({}, []), ("", [])])
def test_selectors_of_each_version_pick_clusters(work, selector, expected):
    plan = work.plan(
        cluster("a", env="qa"), cluster("b", env="qa", old="1"), profile(clusterSelector=selector)
    )
    assert served(plan) == expected


def test_a_namespaced_profile_keeps_to_its_namespace(work):
    plan = work.plan(
        *(cluster("a", "eng", env="prod"), cluster("b", "ops", env="prod")),
        profile(namespace="eng", policyRefs=[ref("held")]),
        config_map("held", "eng", one=note("mine")),
    )
    assert served(plan) == ["a"]
    assert list(leaves(plan, "a")) == ["mine"]


def test_a_reference_without_a_namespace_is_followed_in_each_clusters_own(work):
    plan = work.plan(
        *(cluster("a", "eng", env="prod"), cluster("b", "ops", env="prod")),
        profile(policyRefs=[{"kind": "ConfigMap", "name": "for-{{ .ClusterName }}"}]),
        *(config_map("for-a", "eng", one=note("first")), config_map("for-b", "ops", one=note("second"))),
    )
    assert (list(leaves(plan, "a")), list(leaves(plan, "b"))) == (["first"], ["second"])


def test_prerequisites_follow_their_dependents_transitively(work):
    plan = work.plan(
        *(cluster("a", env="prod"), cluster("b")),
        profile("app", dependsOn=["mesh"]),
        profile("mesh", clusterSelector={}, dependsOn=["cni"]),
        profile("cni", clusterSelector={"matchLabels": {"cni": "yes"}}),
    )
    assert [part.name for part in plan.clusters["a"].profiles] == ["cni", "mesh", "app"]
    assert served(plan) == ["a"]


def test_charts_keep_their_order_and_values_from_wins(work):
    sources = [ref("templated"), ref("plain"), ref("absent", optional=True)]
    plan = work.plan(
        cluster("a", env="prod"),
        profile(
            helmCharts=[
                chart(values="{a: 1, b: 1, c: 1}", valuesFrom=sources),
                chart("gone", helmChartAction="Uninstall"),
                chart("db", repositoryURL="oci://r.example/charts", options={"wait": True, "skipCRDs": True}),
            ]
        ),
        config_map("templated", template=True, values="c: {{ .Cluster.metadata.name }}"),
        config_map("plain", values="{b: 2, c: 2, raw: '{{ x }}'}"),
    )
    web, db = leaves(plan, "a").values()
    assert web.body["values"] == {"a": 1, "b": 2, "c": "a", "raw": "{{ x }}"}
    assert (web.body["chart"], web.body["repository"], web.body["wait"]) == (
        "web",
        "https://charts.example",
        False,
    )
    assert (db.body["chart"], db.body["crds"], db.body["wait"]) == ("oci://r.example/charts/db", "Skip", True)
    assert db.needs == (web.id,)


def test_the_lower_tier_wins_and_other_fields_carry_over(work):
    plan = work.plan(
        *(cluster(name, env="prod") for name in "abc"),
        profile("usual", helmCharts=[chart()]),
        profile(
            "urgent",
            tier=5,
            maxUpdate="50%",
            stopMatchingBehavior="LeavePolicies",
            helmCharts=[chart(chartVersion="2")],
        ),
    )
    assert leaves(plan, "a")["web"].body["version"] == "2"
    assert KeepWhen.ON_MISMATCH in leaves(plan, "a")["web"].keep_when
    assert plan.waves == {"urgent": (("a", "b"), ("c",))}


def test_templates_read_and_change_management_resources(work):
    text = """{{ setField "Conf" "metadata.name" "copied" }}
---
{{ $smaller := chainRemoveField (getResource "Conf") "data.size" }}
{{ chainSetField $smaller "metadata.name" "chained" | toYaml }}
---
{{ copy "Absent" }}"""
    plan = work.plan(
        cluster("a", env="prod"),
        profile(
            templateResourceRefs=[{"identifier": "Conf", "resource": ref("settings", apiVersion="v1")}],
            policyRefs=[ref("held")],
            helmCharts=[
                chart(chartVersion='{{ getField "Conf" "data.size" }}.{{ .MgmtResources.Conf.data.size }}')
            ],
        ),
        *(config_map("settings", size="3", on="y"), config_map("held", template=True, one=text)),
    )
    found = leaves(plan, "a")
    assert found["copied"].body["data"] == {"size": "3", "on": "y"}
    assert found["chained"].body["data"] == {"on": "y"}
    assert found["web"].body["version"] == "3.3"


def test_what_comes_from_a_secret_is_deployed_but_never_shown(work):
    reads = note("derived").replace("{}", '{token: {{ (getResource "Key").data.token | b64dec }} }')
    plan = work.plan(
        cluster("a", env="prod"),
        profile(
            templateResourceRefs=[{"identifier": "Key", "resource": ref("key", "Secret")}],
            policyRefs=[ref("held", "Secret"), ref("reads")],
            helmCharts=[
                chart(values="public: 1", valuesFrom=[ref("values", "Secret")]),
                chart(
                    "db", registryCredentialsConfig={"credentials": {"name": "login", "namespace": "default"}}
                ),
            ],
        ),
        secret("held", type=HOLDS_MANIFESTS, one=note("direct", token="hunter2")),
        *(secret("key", token="hunter2"), secret("values", values="token: hunter2")),
        *(secret("login", username="me", password="hunter2"), config_map("reads", template=True, one=reads)),
    )
    assert len(leaves(plan, "a")) == 4
    for leaf in leaves(plan, "a").values():
        assert leaf.secret and "hunter2" in str(leaf.body) and "hunter2" not in str(leaf.shown)
    assert leaves(plan, "a")["web"].shown["values"] == {"public": 1, "token": "(secret)"}


def test_an_error_in_a_secret_does_not_quote_it(work):
    held = secret("held", type=HOLDS_MANIFESTS, one="a: *hunter2")
    message = work.refusal(cluster("a", env="prod"), profile(policyRefs=[ref("held", "Secret")]), held)
    assert (
        "withheld" in message
        and "hunter2" not in message
        and base64.b64encode(b"hunter2").decode() not in message
    )


def test_patches_reach_manifests_and_charts(work):
    operation = "- {op: add, path: /data/cluster, value: {{ .Cluster.metadata.name }} }"
    held = to_yaml({"patch": "data: {more: '1'}", "target": {"name": "no.*"}})
    plan = work.plan(
        cluster("a", env="prod"),
        profile(
            policyRefs=[ref("held", force=True)],
            helmCharts=[chart()],
            patches=[{"patch": operation, "target": {"kind": "ConfigMap"}}],
            patchesFrom=[ref("patches")],
            extraLabels={"team": "x"},
        ),
        *(config_map("held", one=note("note", own="1")), config_map("patches", one=held)),
    )
    body = leaves(plan, "a")["note"].body
    assert body["data"] == {"own": "1", "cluster": "a", "more": "1"}
    assert body["metadata"]["labels"] == {"team": "x"}
    assert body["metadata"]["annotations"] == {"fleettree.dev/on-immutable": "recreate"}
    assert len(leaves(plan, "a")["web"].body["patches"]) == 3


@pytest.mark.parametrize("kind", ["ConfigMap", "GitRepository"])
def test_kustomizations_are_built_from_an_archive_or_a_checkout(work, kind):
    for name, text in KUSTOMIZATION.items():
        work.write(f"checkout/{name}", text)
    options = {"path": "./base/", "components": ["../extra"], "targetNamespace": "eng"}
    plan = work.plan(
        *(fleet(sources={"default/tree": "checkout"}), cluster("a", env="prod")),
        profile(
            kustomizationRefs=[
                ref("tree", kind, values={"Zone": "z-{{ .Cluster.metadata.name }}"}, **options)
            ]
        ),
        document("v1", "ConfigMap", "tree", binaryData=archive(KUSTOMIZATION)),
    )
    assert leaves(plan, "a")["x-built"].body == config_map("x-built", "eng", zone="z-a")


def test_an_archive_cannot_write_outside_its_folder(work):
    held = document("v1", "ConfigMap", "tree", binaryData=archive({"../../out.yaml": "a: 1"}))
    assert "leads out" in work.refusal(
        cluster("a", env="prod"), profile(kustomizationRefs=[ref("tree")]), held
    )


def test_reloader_changes_the_pods_of_only_those_workloads_that_use_what_changed(work):
    def pod_templates(level):
        workloads = {
            name: to_yaml(
                document(
                    "apps/v1",
                    "Deployment",
                    name,
                    spec={"template": {"spec": {"volumes": [{"configMap": {"name": used}}]}}},
                )
            )
            for name, used in (("user", "config"), ("other", "elsewhere"))
        }
        held = config_map("held", config=note("config", level=level), **workloads)
        plan = work.plan(cluster("a", env="prod"), profile(reloader=True, policyRefs=[ref("held")]), held)
        return [leaves(plan, "a")[name].body["spec"]["template"] for name in workloads]

    before, after = pod_templates("1"), pod_templates("2")
    assert before[0] != after[0] and before[1] == after[1]


def test_a_sveltos_cluster_is_inventory_and_a_native_connection_wins(work):
    def sveltos_cluster(name, **spec):
        return document(
            "lib.projectsveltos.io/v1beta1", "SveltosCluster", name, "eng", labels={"env": "prod"}, spec=spec
        )

    plan = work.plan(
        *(sveltos_cluster("a", data={"zone": "z1"}), sveltos_cluster("b", paused=True), cluster("b")),
        profile(helmCharts=[chart(values="zone: {{ .Cluster.spec.data.zone }}")]),
    )
    a, b = (plan.clusters[name].document.spec for name in "ab")
    assert (a.connection.secret_ref.name, b.connection.context, b.paused) == (
        "a-sveltos-kubeconfig",
        "b",
        True,
    )
    assert leaves(plan, "a")["web"].body["values"] == {"zone": "z1"}


@pytest.mark.parametrize(
    ("spec", "line", "words"),
    [
        ({"syncMode": "DryRun"}, "syncMode", "fleettree preview"),
        ({"setRefs": ["x"]}, "setRefs", "clusterRefs"),
        ({"policyRef": []}, "policyRef", "did you mean policyRefs?"),
        ({"tier": "low"}, "tier", "expected a whole number"),
        ({"policyRefs": [ref("absent")]}, "kind: ConfigMap", "no ConfigMap default/absent"),
        ({"helmCharts": [chart(options={"wiat": True})]}, "wiat", "did you mean wait?"),
        (
            {"helmCharts": [chart(options={"upgradeOptions": {"reuseValues": True}})]},
            "reuseValues",
            "exactly",
        ),
        ({"helmCharts": [chart(values="a: {{ .Cluster.spec.x }}")]}, "repositoryURL", "missing key"),
        ({"kustomizationRefs": [ref("git", "GitRepository")]}, "GitRepository", "sources:"),
    ],
)
def test_what_cannot_work_is_refused_at_its_line(work, spec, line, words):
    message = work.refusal(cluster("a", env="prod"), profile(**spec))
    assert message.startswith(work.line_of(line)) and words in message


def test_lua_templates_and_event_sources_are_refused_together(work):
    lua = document("v1", "ConfigMap", "lua", annotations={"projectsveltos.io/lua": "ok"}, data={"a": "b"})
    source = document("lib.projectsveltos.io/v1beta1", "EventSource", "events")
    message = work.refusal(profile(policyRefs=[ref("lua")]), lua, source)
    assert "projectsveltos.io/lua: not supported" in message and "EventSource. Nothing runs" in message


def test_a_lua_health_check_becomes_a_wait_and_a_notice_is_given_once(work):
    common = {"continueOnConflict": True, "syncMode": "OneTime"}
    plan = work.plan(
        cluster("a", env="prod"),
        profile("one", validateHealths=[{"script": "…"}], **common),
        profile("two", **common),
    )
    assert [part.wait for part in plan.clusters["a"].profiles] == [True, False]
    assert [warned(plan).count(each) for each in ("Lua", "continueOnConflict", "OneTime")] == [1, 1, 1]


def test_existing_objects_are_taken_over_but_deleted_only_on_request(work):
    plan = work.plan(
        cluster("a", env="prod"), profile("one"), profile("two", annotations={"fleettree.dev/adopt": "own"})
    )
    assert [part.adopt for part in plan.clusters["a"].profiles] == ["keep", "own"]


@pytest.mark.parametrize("api_version", ["fleetree.dev/v1", "config.projectsveltos.com/v1beta1", "v1"])
def test_a_misspelt_group_is_an_error_and_not_a_profile_that_went_away(work, api_version):
    assert "misspelt" in work.refusal(cluster("a"), document(api_version, "Profile", "addons"))


def test_an_object_that_nothing_uses_is_reported(work):
    assert "ConfigMap spare is not deployed" in warned(work.plan(cluster("a"), config_map("spare")))


def test_clusters_are_still_known_while_a_profile_is_broken(work):
    peer = document("lib.projectsveltos.io/v1beta1", "SveltosCluster", "b")
    work.put(cluster("a"), peer, profile(helmCharts="none"))
    problems = Problems()
    assert list(load_environment(work.root, work.directory, problems).clusters) == ["a", "b"]
    assert len(problems.found) == 1


def test_a_templated_chart_name_loses_its_repository_name(work):
    templated = chart(chartName='{{ print "ex/" .Cluster.metadata.name }}')
    plan = work.plan(cluster("a", env="prod"), profile(helmCharts=[templated]))
    assert leaves(plan, "a")["web"].body["chart"] == "a"


def patched_by(work, *operations, **more):
    patch = {"patch": to_yaml(list(operations)), "target": {"kind": "ConfigMap"}}
    documents = (
        profile(policyRefs=[ref("plain")], patches=[patch], **more),
        config_map("plain", one=note("n")),
    )
    return leaves(work.plan(cluster("a", env="prod"), *documents), "a")


def test_a_json_patch_may_add_below_a_missing_map(work):
    found = patched_by(work, {"op": "add", "path": "/metadata/labels/a~1b", "value": "c"})
    assert found["n"].body["metadata"]["labels"] == {"a/b": "c"}


def test_a_json_patch_does_not_make_a_map_where_a_list_is_missing(work):
    with pytest.raises(BadInput, match="add /metadata/finalizers/-"):
        patched_by(work, {"op": "add", "path": "/metadata/finalizers/-", "value": "c"})


def test_a_json_patch_may_remove_a_missing_path(work):
    found = patched_by(
        work, {"op": "remove", "path": "/a/b"}, {"op": "add", "path": "/immutable", "value": True}
    )
    assert found["n"].body["immutable"] is True


def test_a_charts_patches_are_strict(work):
    found = patched_by(work, {"op": "remove", "path": "/a"}, helmCharts=[chart()])
    assert found["web"].body["patches"] == [
        {"patch": [{"op": "remove", "path": "/a"}], "target": {"kind": "ConfigMap"}}
    ]


def test_of_an_object_that_one_key_gives_twice_the_last_wins(work):
    twice = config_map("twice", one=f"{note('n', turn='first')}\n---\n{note('n', turn='last')}")
    plan = work.plan(cluster("a", env="prod"), profile(policyRefs=[ref("twice")]), twice)
    assert leaves(plan, "a")["n"].body["data"] == {"turn": "last"}


def test_two_references_that_differ_on_an_object_are_refused(work):
    holders = [config_map(name, one=note("n", turn=name)) for name in ("first", "last")]
    both = profile(policyRefs=[ref("first"), ref("last")])
    assert "differently" in work.refusal(cluster("a", env="prod"), both, *holders)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ('eq (index .Cluster.metadata.labels "absent") "x"', "false"),
        ('hasKey .Cluster.metadata "annotations"', "false"),
        ('hasKey .Cluster.metadata "labels"', "true"),
        ('index .Cluster.metadata.annotations "absent" | default "none"', "none"),
        ("toYaml .Cluster.metadata | fromYaml | keys | sortAlpha", "[labels name namespace]"),
    ],
)
def test_what_a_cluster_lacks(work, expression, text):
    content = "{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {text: '{{ X }}'}}"
    holder = config_map("t", template=True, one=content.replace("X", expression))
    plan = work.plan(cluster("a", env="prod"), profile(policyRefs=[ref("t")]), holder)
    assert leaves(plan, "a")["seen"].body["data"] == {"text": text}
