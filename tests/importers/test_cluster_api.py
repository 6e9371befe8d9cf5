from importers.workspace import config_map, document, leaves, note, secret, served

from fleettree.ownership.marks import KeepWhen

ADDONS = "addons.cluster.x-k8s.io/v1beta1"
CHART = {"repoURL": "https://charts.example", "chartName": "cni", "version": "1.0.0", "clusterSelector": {}}


def inventory(name, namespace="eng", **spec):
    return document("cluster.x-k8s.io/v1beta2", "Cluster", name, namespace, labels={"cni": "yes"}, spec=spec)


def test_a_chart_proxy_serves_the_clusters_of_its_namespace(work):
    values = "{pods: {{ .Cluster.spec.pods }}, region: {{ .InfraCluster.spec.region }} }"
    plan = work.plan(
        inventory("a", pods="10.0.0.0/16", infrastructureRef={"kind": "CloudCluster", "name": "a"}),
        *(inventory("b", "ops"), inventory("c", paused=True)),
        document("infrastructure.cluster.x-k8s.io/v1", "CloudCluster", "a", "eng", spec={"region": "eu"}),
        document(
            ADDONS,
            "HelmChartProxy",
            "cni",
            "eng",
            spec=CHART | {"releaseName": "cni", "valuesTemplate": values},
        ),
    )
    assert served(plan) == ["a"]
    assert plan.clusters["a"].definition is None
    assert plan.clusters["a"].document.spec.connection.secret_ref.name == "a-kubeconfig"
    assert leaves(plan, "a")["cni"].body["values"] == {"pods": "10.0.0.0/16", "region": "eu"}
    assert not leaves(plan, "a")["cni"].keep_when


def test_what_a_resource_set_applied_outlives_it(work):
    resources = [{"kind": "ConfigMap", "name": "open"}, {"kind": "Secret", "name": "closed"}]
    spec = {"clusterSelector": {"matchLabels": {"cni": "yes"}}, "resources": resources}
    plan = work.plan(
        *(inventory("a"), document(ADDONS, "ClusterResourceSet", "cni", "eng", spec=spec)),
        config_map("open", "eng", a=note("one")),
        secret("closed", "eng", "addons.cluster.x-k8s.io/resource-set", a=note("two")),
    )
    assert {name: leaf.secret for name, leaf in leaves(plan, "a").items()} == {"one": False, "two": True}
    for leaf in leaves(plan, "a").values():
        assert leaf.body["metadata"]["annotations"] == {"fleettree.dev/on-removal": "keep"}
        assert leaf.keep_when == {KeepWhen.ON_MISMATCH, KeepWhen.ON_RETIREMENT}


def test_a_generated_release_name_is_refused(work):
    assert "spec.releaseName" in work.refusal(document(ADDONS, "HelmChartProxy", "cni", spec=CHART))


def test_two_clusters_of_one_name_are_not_taken_for_one(work):
    assert "unique in a fleet" in work.refusal(inventory("a", "eng"), inventory("a", "ops"))
