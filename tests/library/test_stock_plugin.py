"""`delivery: pulumi-kubernetes` against the real stock plugin, which no package registry has."""

import shutil
import warnings

import pytest

from support.documents import (
    cluster,
    cluster_role,
    config_map,
    connection,
    crd,
    deployment,
    manifest,
    namespace,
    profile,
    provider,
    release,
    webhook,
    widget,
)
from support.projects import REPOSITORY

NOT_RUN = "NOT RUN against the stock plugin: pulumi-resource-kubernetes is not on PATH"
MISSING = shutil.which("pulumi-resource-kubernetes") is None
pytestmark = pytest.mark.skipif(MISSING, reason=NOT_RUN)
if MISSING:
    warnings.warn(NOT_RUN, stacklevel=1)  # a skip's reason is shown only on request


def write(fleet, *documents):
    fleet.write(*documents, delivery="pulumi-kubernetes")


def orchestrator(name):
    account = manifest("v1", "ServiceAccount", name, "default")
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    binding = manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name, roleRef=role)
    return [account, binding, deployment(name)]


def test_objects_on_the_management_cluster_go_with_their_cluster(fleet, management, edge1):
    shared, addon = cluster_role(fleet.name), config_map(fleet.name)
    first, second = (orchestrator(f"{fleet.name}-edge-{n}") for n in (1, 2))
    profiles = (
        profile("hub", shared, *orchestrator(fleet.name + "-{{ cluster.name }}"), target="management"),
        profile("addon", addon, clusterNames=["edge-1"]),
    )
    write(fleet, cluster("edge-1"), cluster("edge-2"), *profiles)
    fleet.up()
    old, survivors = management.uids(*first), management.uids(shared, *second)

    fleet.retire("edge-1")
    assert management.lacks(*first) and edge1.lacks(addon)
    assert management.uids(shared, *second) == survivors

    fleet.up()
    assert set(management.uids(*first)).isdisjoint(old)

    write(fleet, cluster("edge-2"), *profiles)
    with edge1.stopped():
        assert "Nothing is forgotten" in fleet.up("--continue-on-error", code="failure")
        fleet.up(FLEETTREE_GONE="edge-1", PULUMI_K8S_DELETE_UNREACHABLE="true")
    assert management.lacks(*first)
    assert management.uids(shared, *second) == survivors
    assert not any("edge-1" in each["urn"] for each in fleet.resources())


def test_providers_come_and_go_without_touching_clusters_or_shared_parts(fleet, management):
    name = fleet.name
    machine, controller = config_map(f"{name}-machine"), deployment(f"{name}-webhook", name)
    kept = [namespace(name), crd(f"{name}.example.com")]
    shared = [controller, webhook(name, "webhook", name)]
    own = {each: config_map(f"{name}-{each}") for each in ("east", "west", "aws")}
    east, west = (
        provider(each, own[each], shared=kept + shared, family="vsphere") for each in ("east", "west")
    )
    edge = cluster("edge-1", providers=["east"], releases=[release(name, fleet.chart("machines", machine))])
    write(fleet, edge, east, west)
    fleet.up()
    revisions, running = management.revisions(name), management.get(machine)["metadata"]
    shared_uids, kept_uids = management.uids(*shared), management.uids(*kept)

    with management.writes() as writes:
        write(fleet, edge, east, provider("aws", own["aws"]))
        fleet.up()
        write(fleet, edge, east)
        fleet.up()
        write(fleet, edge)
        assert "cannot be removed while a cluster names it (cluster edge-1)" in fleet.up(code="failure")
    assert {written for _, _, written in writes} == {f"{name}-west", f"{name}-aws"}
    assert management.lacks(own["west"], own["aws"])
    assert (management.revisions(name), management.get(machine)["metadata"]) == (revisions, running)
    assert management.uids(*shared) == shared_uids

    write(fleet)
    fleet.up()
    assert management.lacks(machine, own["east"], *shared) and not management.revisions(name)
    assert management.uids(*kept) == kept_uids


def test_renames_new_versions_and_a_pause_delete_nothing(fleet, edge1):
    name, group = fleet.name, f"{fleet.name}.example.com"
    charted = config_map(f"{name}-charted", key="{{ .Values.dropped | default `unset` }}")
    chart = fleet.chart("addon", charted, values={"dropped": "default"})
    secret = manifest("v1", "Secret", name, "default", stringData={"password": "open-sesame"})

    def addons(title, version, text):
        objects = (
            crd(group, ("v1", "v2")),
            widget(group, name, version=version),
            config_map(name, key=text),
            secret,
        )
        return profile(title, *objects, releases=[release(name, chart, values={"dropped": None})])

    write(fleet, cluster("edge-1"), addons("before", "v1", "one"))
    shown = fleet.up("--diff").text + str(fleet.resources())
    assert "open-sesame" not in shown and "b3Blbi1zZXNhbWU" not in shown
    objects = widget(group, name), config_map(name), secret, charted
    uids, revisions = edge1.uids(*objects), edge1.revisions(name)
    assert edge1.get(charted)["data"] == {"key": "unset"}

    renamed = {"name": "east", "context": "edge-1", "previousNames": ["edge-1"]}
    with edge1.writes() as writes:
        write(fleet, cluster("edge-1"), addons("after", "v1", "one"))
        fleet.up()
        assert writes_nothing(fleet, edge1, cluster("edge-1", paused=True))
        write(fleet, cluster(**renamed), addons("after", "v2", "two"))
        fleet.up()
    assert writes.deleted == []
    assert (edge1.uids(*objects), edge1.revisions(name)) == (uids, revisions)
    assert edge1.get(config_map(name))["data"] == {"key": "two"}

    fleet.write(cluster(**renamed), addons("after", "v2", "two"))
    assert "this stack was made with delivery: pulumi-kubernetes" in fleet.up(code="failure")


def writes_nothing(fleet, plane, *documents):
    write(fleet, *documents)
    with plane.writes() as writes:
        fleet.up()
    return writes == []


def test_nothing_is_deleted_on_another_cluster_or_after_a_failure(fleet, edge1, edge2):
    ours, taken = config_map(fleet.name), config_map(f"{fleet.name}-taken")
    write(fleet, cluster("edge-1"), profile("addon", ours))
    fleet.up()
    namesake, stranger, mine = edge2.create(ours), edge1.create(taken), edge1.uid(ours)

    write(fleet, cluster("edge-1"), profile("addon", taken))
    assert "removals wait for the next run" in fleet.up("--continue-on-error", code="failure")
    assert edge1.uids(ours, taken) == [mine, stranger]
    assert fleet.resources()

    original = (fleet.root / "kubeconfig").read_text()
    fleet.file("kubeconfig", original.replace("edge-1", "spare").replace("edge-2", "edge-1"))
    write(fleet, cluster("edge-1", connection=connection("spare")))
    assert "now reaches another cluster" in fleet.destroy("--continue-on-error", code="failure")
    assert edge2.uids(ours) == [namesake]

    fleet.file("kubeconfig", original)
    fleet.destroy()
    assert edge1.lacks(ours) and edge1.uids(taken) == [stranger]


def test_own_kubernetes_resources_go_first_when_a_guarded_cluster_is_retired(fleet, edge1, edge2):
    shutil.copy(REPOSITORY / "examples/own_resources/__main__.py", fleet.root)
    addon, own = config_map(fleet.name), config_map(f"{fleet.name}-contact")
    fleet.write(cluster("edge-1"), cluster("edge-2"), profile("addon", addon))
    fleet.up()
    survivors = edge2.uids(addon, own)
    with edge1.writes() as writes:
        fleet.retire("edge-1")
    assert writes.deleted == [("configmaps", f"{fleet.name}-contact"), ("configmaps", fleet.name)]
    assert edge1.lacks(addon, own) and edge2.uids(addon, own) == survivors
