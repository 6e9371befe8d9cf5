import pytest
from importers.workspace import cluster, config_map, document, fleet, leaves, note, secret

K0RDENT = "k0rdent.mirantis.com/v1beta1"
AWS, VSPHERE = "cluster-api-provider-aws", "cluster-api-provider-vsphere"
IDENTITY = {"apiVersion": "v1", "kind": "Secret", "name": "login", "namespace": "kcm-system"}


def template(kind, name, **spec):
    chart = {"chart": name, "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}
    return document(K0RDENT, kind, name, spec={"helm": {"chartSpec": chart}} | spec)


def catalog(**cluster_template):
    release = {"kcm": {"template": "kcm"}, "capi": {"template": "capi"}}
    release["providers"] = [{"name": name, "template": name} for name in (AWS, VSPHERE)]
    return [
        document(
            "source.toolkit.fluxcd.io/v1",
            "HelmRepository",
            "charts",
            "kcm-system",
            spec={"url": "oci://r.example/c"},
        ),
        document(K0RDENT, "Release", "one", spec=release),
        document(K0RDENT, "Credential", "login", "kcm-system", spec={"identityRef": IDENTITY}),
        *(template("ProviderTemplate", name) for name in ("kcm", "capi", AWS, VSPHERE)),
        *(template("ServiceTemplate", name) for name in ("ingress", "mesh")),
        template("ClusterTemplate", "vsphere-cp", **cluster_template),
        template("ClusterTemplate", "adopted-cluster"),
    ]


def management(*providers):
    spec = {"release": "one", "providers": [{"name": name, "config": {"for": name}} for name in providers]}
    return document(K0RDENT, "Management", "kcm", spec=spec)


def deployment(name="edge", kind="ClusterDeployment", **spec):
    spec = {"template": "vsphere-cp", "credential": "login", "config": {"userData": "{{ raw }}"}} | spec
    return document(K0RDENT, kind, name, "kcm-system", labels={"env": "prod"}, spec=spec)


def services(name, priority, *listed):
    spec = {
        "clusterSelector": {"matchLabels": {"env": "prod"}},
        "serviceSpec": {"priority": priority, "services": list(listed)},
    }
    return document(K0RDENT, "MultiClusterService", name, spec=spec)


def test_a_deployment_is_a_release_that_depends_on_its_providers(work):
    plan = work.plan(*catalog(), management(AWS, VSPHERE), deployment())
    assert {name: part.after for name, part in plan.providers.items()} == {
        "kcm": (),
        "capi": ("kcm",),
        AWS: ("capi",),
        VSPHERE: ("capi",),
    }
    assert leaves(plan, AWS)[AWS].body["values"] == {"for": AWS}
    release = leaves(plan, "edge")["edge"]
    assert (release.id.target, release.body["chart"]) == ("definition", "oci://r.example/c/vsphere-cp")
    assert release.body["values"] == {
        "userData": "{{ raw }}",
        "clusterLabels": {"env": "prod"},
        "clusterIdentity": IDENTITY,
    }
    spec = plan.clusters["edge"].document.spec
    assert (spec.providers, spec.connection.secret_ref.name) == (["capi", VSPHERE], "edge-kubeconfig")


@pytest.mark.parametrize("declared", [{}, {"providers": ["infrastructure-vsphere"]}])
def test_an_unused_provider_can_go_and_a_used_one_cannot(work, declared):
    before = work.plan(*catalog(**declared), management(AWS, VSPHERE), deployment())
    after = work.plan(*catalog(**declared), management(VSPHERE), deployment())
    assert leaves(before, "edge")["edge"].body == leaves(after, "edge")["edge"].body
    assert before.clusters["edge"].document.spec == after.clusters["edge"].document.spec
    assert f"ClusterDeployment edge: spec.template: this needs the provider {VSPHERE}" in work.refusal(
        *catalog(**declared), management(AWS), deployment()
    )


def test_the_higher_priority_wins_and_a_disabled_service_is_left_out(work):
    ingress = {"template": "ingress", "name": "ingress", "namespace": "web"}
    mesh = {"template": "mesh", "name": "mesh", "dependsOn": [{"name": "ingress", "namespace": "web"}]}
    plan = work.plan(
        *(*catalog(), cluster("a", env="prod")),
        services(
            "low", 100, ingress | {"values": "by: low"}, {"template": "mesh", "name": "off", "disable": True}
        ),
        services("high", 200, mesh, ingress | {"values": "by: {{ .Cluster.metadata.name }}"}),
    )
    found = leaves(plan, "a")
    assert sorted(found) == ["ingress", "mesh"]
    assert found["ingress"].body["values"] == {"by": "a"}
    assert found["mesh"].needs == (found["ingress"].id,)


def test_the_older_kind_has_services_of_its_own_and_gets_its_credentials(work):
    text = note("cloud").replace(
        "{}", '{user: {{ (getResource "InfrastructureProviderIdentity").data.user }} }'
    )
    plan = work.plan(
        *(*catalog(), deployment(kind="ManagedCluster", services=[{"template": "mesh", "name": "mesh"}])),
        *(
            secret("login", "kcm-system", user="me"),
            config_map("login-resource-template", "kcm-system", template=True, a=text),
        ),
    )
    found = leaves(plan, "edge")
    assert sorted(found) == ["cloud", "edge", "mesh"]
    assert found["cloud"].secret and found["cloud"].body["data"] == {"user": "bWU="}


def test_a_service_template_may_hold_manifests(work):
    source = {"localSourceRef": {"kind": "ConfigMap", "name": "held"}, "path": "."}
    plan = work.plan(
        *(cluster("a", env="prod"), services("all", 100, {"template": "raw", "name": "raw"})),
        *(
            document(K0RDENT, "ServiceTemplate", "raw", spec={"resources": source}),
            config_map("held", "kcm-system", a=note("note")),
        ),
    )
    assert list(leaves(plan, "a")) == ["note"]


def test_a_dry_run_pauses_and_an_adopted_cluster_is_only_reached(work):
    plan = work.plan(
        *catalog(), deployment("dry", dryRun=True), deployment("old", template="adopted-cluster")
    )
    assert plan.clusters["dry"].document.spec.paused
    assert plan.clusters["old"].definition is None
    assert plan.clusters["old"].document.spec.connection.secret_ref.name == "login"


def test_variables_in_a_name_come_from_the_fleet(work):
    assert "${SUFFIX} has no value" in work.refusal(*catalog(), deployment("edge-${SUFFIX}"))
    assert list(work.plan(fleet(vars={"SUFFIX": 7}), *catalog(), deployment("edge-${SUFFIX}")).clusters) == [
        "edge-7"
    ]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"template": "absent"}, "no ClusterTemplate kcm-system/absent"),
        ({"ipamClaim": {"ref": "x"}}, "spec.ipamClaim: not supported"),
        ({"serviceSpec": {"service": []}}, "did you mean services?"),
        (
            {"serviceSpec": {"services": [{"template": "mesh", "name": "m", "disabled": True}]}},
            "did you mean disable?",
        ),
        ({"services": [{"template": "mesh", "name": "m"}], "serviceSpec": {}}, "spec.services"),
    ],
)
def test_what_cannot_work_is_refused_by_name(work, spec, words):
    assert words in work.refusal(*catalog(), deployment(**spec))
