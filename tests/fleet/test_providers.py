"""Providers, and clusters that the fleet creates. Stand-ins play Cluster API's and Flux's controllers."""

import json

import pytest

from fleettree.sandbox.stand_ins import ClusterApiStandIn, FluxStandIn
from support.documents import (
    cluster,
    config_map,
    crd,
    deployment,
    document,
    manifest,
    namespace,
    profile,
    provider,
    release,
    service,
    webhook,
)
from support.planes import eventually

REPOSITORY = {"repository": "https://charts.example.com", "version": "0.1.0", "via": "flux"}


def api_cluster(name):
    network = {"pods": {"cidrBlocks": ["10.1.0.0/16"]}}
    return manifest("cluster.x-k8s.io/v1beta1", "Cluster", name, "default", spec={"clusterNetwork": network})


def created(name, *others, **spec):
    definition = [{"objects": [api_cluster(name), *others]}]
    return document(
        "Cluster",
        name,
        connection={"secretRef": {"name": f"{name}-kubeconfig"}},
        manifests=definition,
        **spec,
    )


def helm_release(name):
    return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "default")


@pytest.fixture
def cluster_api(fleet, shared_sandbox):
    """The Cluster named after the test comes up as edge-1. Any other never comes up."""
    with ClusterApiStandIn(shared_sandbox, "management", {fleet.name: "edge-1"}):
        yield


@pytest.fixture
def flux(fleet, shared_sandbox):
    chart = fleet.chart("app", config_map("{{ .Release.Name }}", None))
    with FluxStandIn(shared_sandbox, "management", {"app": fleet.root / chart}):
        yield


@pytest.mark.usefixtures("cluster_api")
def test_one_up_takes_a_cluster_from_nothing_and_one_destroy_takes_it_back(fleet, management, edge1):
    t = fleet.name
    controller, credentials, cni = (
        deployment(f"{t}-controller"),
        manifest("v1", "Secret", f"{t}-cloud", "default"),
        config_map(f"{t}-cni"),
    )
    live = {
        "host": "{{ cluster.live.spec.controlPlaneEndpoint.host }}",
        "pods": "{{ cluster.live.spec.clusterNetwork.pods.cidrBlocks[0] }}",
    }
    ours, theirs = service(t, type="LoadBalancer"), service(f"{t}-theirs", type="LoadBalancer")
    profiles = (
        profile("cni", config_map(f"{t}-cni", **live), onRetirement="leave"),
        profile("ingress", ours, dependsOn=["cni"]),
    )
    fleet.write(
        provider("infra", controller), created(t, credentials, providers=["infra"], protect=True), *profiles
    )
    assert f"{t}-cni" in fleet.pulumi("preview", "--diff")

    with management.writes() as on_hub, edge1.writes() as on_edge:
        fleet.up()
    steps = [
        on_hub.time_of("patch", *each)
        for each in (("deployments", f"{t}-controller"), ("secrets", f"{t}-cloud"), ("clusters", t))
    ]
    steps += [on_edge.time_of("patch", "configmaps", f"{t}-cni"), on_edge.time_of("patch", "services", t)]
    assert steps == sorted(steps)
    host = management.get(api_cluster(t))["spec"]["controlPlaneEndpoint"]["host"]
    assert edge1.get(cni)["data"] == {"host": host, "pods": "10.1.0.0/16"}
    assert "No changes" in fleet.cli("up")

    urn = next(each["urn"] for each in fleet.resources() if each["type"].endswith(":InfraProvider"))
    with management.writes() as on_hub, edge1.writes() as on_edge:
        assert "protect: true" in fleet.destroy(
            "--target", urn, "--target-dependents", "--continue-on-error", code="failure"
        )
    assert on_hub == on_edge == []

    fleet.write(provider("infra", controller), created(t, credentials, providers=["infra"]), *profiles)
    fleet.up()
    edge1.create(theirs)
    staying = management.uids(controller), edge1.uids(cni, theirs)
    with management.writes() as on_hub, edge1.writes() as on_edge:
        result = fleet.retire(t)
    assert on_hub.deleted == [("clusters", t), ("secrets", f"{t}-cloud")] and on_edge.deleted == [
        ("services", t)
    ]
    assert on_edge.time_of("delete", "services", t) < on_hub.time_of("delete", "clusters", t)
    assert (
        f"Service default/{t}-theirs" in result
        and (management.uids(controller), edge1.uids(cni, theirs)) == staying
    )
    edge1.delete(theirs)


@pytest.mark.usefixtures("cluster_api")
def test_a_cluster_that_never_came_up_or_no_longer_answers_can_be_retired(fleet, management, edge1):
    t, never = fleet.name, f"{fleet.name}-never"
    fleet.write(
        created(t), created(never, timeout="2s"), profile("addons", config_map(t)), deleteTimeout="3s"
    )
    assert f"the control plane of {never} does not answer" in fleet.cli("up", "--yes", code=1)
    assert edge1.uids(config_map(t)) and management.uids(api_cluster(never))

    found = fleet.cli("discover", "--from-management").stdout
    assert f"name: {t}" not in found  # it is declared already
    with edge1.stopped():
        assert f"is left to go with {t}" in fleet.destroy()
    assert management.lacks(api_cluster(t), api_cluster(never)) and fleet.resources() == []


@pytest.mark.usefixtures("cluster_api")
def test_a_controller_is_ready_again_before_its_clusters_are_deleted(fleet, management):
    t, finalizer = fleet.name, "fleet.addons.cluster.x-k8s.io"
    member = document(
        "Cluster", "member", manifests=[{"objects": [api_cluster(f"{t}-m")]}], providers=["addons"]
    )
    fleet.write(provider("addons", deployment(t)), member)
    fleet.up()
    finalizers = management.get(api_cluster(f"{t}-m"))["metadata"].get("finalizers", [])
    management.patch(api_cluster(f"{t}-m"), {"metadata": {"finalizers": [*finalizers, finalizer]}})
    before = management.uids(api_cluster(f"{t}-m"), deployment(t))

    fleet.write(provider("addons", deployment(t, image="never-ready"), timeout="2s"))
    assert f"Deployment default/{t} is not ready" in fleet.up("--continue-on-error", code="failure")
    assert management.uids(api_cluster(f"{t}-m"), deployment(t)) == before

    fleet.write(deleteTimeout="2s")
    result = fleet.up("--continue-on-error", code="failure")
    assert f"Cluster default/{t}-m" in result and f"{finalizer} (set by sandbox)" in result
    assert management.uids(deployment(t)) == before[1:]

    management.patch(api_cluster(f"{t}-m"), {"metadata": {"finalizers": None}})
    fleet.write()
    fleet.up()
    assert management.lacks(api_cluster(f"{t}-m"), deployment(t))


@pytest.mark.usefixtures("flux")
def test_changing_the_providers_sends_no_write_to_a_clusters_release(fleet, management):
    t = fleet.name
    direct = fleet.chart("direct", config_map(f"{t}-direct"))
    releases = [release(t, "app", **REPOSITORY), release(f"{t}-direct", direct)]
    running = document("Cluster", "running", releases=releases, providers=["vsphere"])
    vsphere = provider("vsphere", releases=[release(f"{t}-vsphere", "app", **REPOSITORY)])
    from_registry = release(f"{t}-aws", "oci://registry.example.com/app", version="0.1.0", via="flux")
    aws = provider("aws", releases=[from_registry], timeout="30s")
    fleet.write(vsphere, running)
    fleet.up()

    def snapshot():
        found = management.get(helm_release(t)), *management.records(t), *management.records(f"{t}-direct")
        return [(each["metadata"]["uid"], each["metadata"]["resourceVersion"]) for each in found]

    before = snapshot()
    with management.writes() as writes:
        fleet.write(vsphere, aws, running)
        fleet.up()
        assert management.uids(config_map(f"{t}-aws"))
        fleet.write(vsphere, running)
        fleet.up()
        fleet.write(running)
        result = fleet.up(code="failure")
    assert "there is no Provider vsphere" in result and "(cluster running)" in result
    assert {name for _, _, name in writes} == {f"{t}-aws"} and snapshot() == before and len(before) == 3
    assert management.lacks(helm_release(f"{t}-aws"), config_map(f"{t}-aws"))


def test_shared_parts_go_with_the_last_instance_and_what_stays_says_why(fleet, management):
    t, group = fleet.name, f"{fleet.name}.example.com"
    serving = webhook(t, "hooks", t), service("hooks", t, selector={"app": "hooks"}), deployment("hooks", t)
    common = namespace(t), crd(group), *serving

    def instance(name, **spec):
        return provider(name, *common, config_map(name, t), family="metal", **spec)

    fleet.write(instance("a"), instance("b"))
    fleet.up()
    before = management.uids(*common, config_map("b", t))

    fleet.write(instance("b"))
    fleet.up()
    assert management.lacks(config_map("a", t)) and management.uids(*common, config_map("b", t)) == before

    fleet.write()
    result = fleet.cli("up", "--yes")
    assert management.lacks(*serving, config_map("b", t)) and management.uids(*common[:2]) == before[:2]
    assert (
        f"kept Namespace {t} on the management cluster: a provider's namespaces stay unless includeNamespace"
        in result
    )
    assert f"widgets.{group} on the management cluster: a provider's CRDs stay unless includeCRDs" in result

    fleet.write(instance("b", includeCRDs=True, includeNamespace=True))
    fleet.up()
    fleet.destroy()
    assert management.lacks(*common)


@pytest.mark.usefixtures("flux")
def test_a_flux_release_never_goes_in_silence_while_its_contents_stay(
    fleet, shared_sandbox, management, edge1
):
    t = fleet.name
    secret = manifest(
        "v1",
        "Secret",
        f"{t}-kubeconfig",
        "default",
        stringData={"value": json.dumps(shared_sandbox.kubeconfig_for("edge-1"))},
    )
    management.create(secret)
    edge = cluster("edge", connection={"secretRef": {"name": f"{t}-kubeconfig"}})
    fleet.write(edge, profile("addons", releases=[release(t, "app", **REPOSITORY)]), deleteTimeout="3s")
    fleet.up()
    held, before = helm_release(f"edge-{t}"), edge1.uids(config_map(t))

    management.patch(held, {"spec": {"suspend": True}})
    assert "is suspended" in fleet.destroy(code="failure")
    management.delete(secret)
    management.patch(held, {"spec": {"suspend": False}})
    assert "has lost its kubeconfig" in fleet.destroy(code="failure")
    assert management.uids(held)

    management.delete(held)  # with no kubeconfig, Flux lets go and leaves the release
    management.create(secret)
    assert f"Flux has not uninstalled Release default/{t}" in fleet.destroy(code="failure")
    assert edge1.uids(config_map(t)) == before

    fleet.write(edge, profile("addons", releases=[release(t, "app", **REPOSITORY)], adopt="own"))
    fleet.up("--refresh")
    eventually(lambda: management.get(held)["metadata"].get("finalizers"))
    fleet.write(edge)
    fleet.destroy()
    assert management.lacks(held) and edge1.lacks(config_map(t))


@pytest.mark.usefixtures("flux")
def test_a_flux_release_survives_a_rename_and_awaits_new_secret_values(
    fleet, shared_sandbox, management, edge1
):
    t = fleet.name
    kubeconfig = {"value": json.dumps(shared_sandbox.kubeconfig_for("edge-1"))}
    management.create(manifest("v1", "Secret", f"{t}-kubeconfig", "default", stringData=kubeconfig))
    fleet.pulumi("config", "set", "--secret", "password", "open-sesame")
    check = '{{ if .Values.broken }}{{ fail (print "bad " .Values.password) }}{{ end }}'
    chart = fleet.chart("app", config_map(t), check)

    def write(name, *previous, source=("app", REPOSITORY), **values):
        edge = cluster(
            name, connection={"secretRef": {"name": f"{t}-kubeconfig"}}, previousNames=list(previous)
        )
        app = release(t, source[0], values=values | {"password": "{{ secret('password') }}"}, **source[1])
        fleet.write(edge, profile("addons", releases=[app], timeout="10s", adopt="own"))

    write("old")
    fleet.up()
    before = edge1.uids(config_map(t)), edge1.revisions(t), management.uids(helm_release(f"old-{t}"))
    write("new", "old")
    fleet.up()
    write("new")
    assert f"would uninstall Release default/{t}" in fleet.up(code="failure")
    write("new", "old", source=(chart, {}))
    assert f"would uninstall Release default/{t}" in fleet.up(code="failure")
    assert (
        edge1.uids(config_map(t)),
        edge1.revisions(t),
        management.uids(helm_release(f"old-{t}")),
    ) == before

    write("new", "old", broken=True)
    result = fleet.up(code="failure")
    assert "is not ready: UpgradeFailed" in result and "open-sesame" not in result.text + str(
        fleet.resources()
    )
    fleet.destroy()
    assert edge1.lacks(config_map(t))
