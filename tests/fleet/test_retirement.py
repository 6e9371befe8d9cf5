"""A cluster's share comes off exactly, wherever it lives."""

from support.documents import (
    cluster,
    cluster_role,
    config_map,
    deployment,
    manifest,
    namespace,
    profile,
    release,
)


def orchestrator(prefix, name):
    name = f"{prefix}-{name}"
    binding = manifest(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        name,
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        subjects=[{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    )
    return deployment(name), manifest("v1", "ServiceAccount", name, "default"), binding


def test_objects_on_the_management_cluster_go_with_their_cluster(fleet, management, edge1, edge2):
    t = fleet.name
    chart = fleet.chart("app", config_map("{{ .Release.Name }}", None))
    addons = profile("addons", releases=[release(t, chart)])
    hub = profile("hub", *orchestrator(t, "{{ cluster.name }}"), target="management")
    one, two, released = orchestrator(t, "edge-1"), orchestrator(t, "edge-2"), config_map(t)
    edge1.helm("install", f"{t}-by-hand", str(fleet.root / chart))
    by_hand = edge1.uids(config_map(f"{t}-by-hand")), edge1.revisions(f"{t}-by-hand")
    fleet.write(cluster("edge-1"), cluster("edge-2"), hub, addons)
    fleet.up()
    first, others = management.uids(*one), management.uids(*two) + edge2.uids(released)

    with management.writes() as on_hub, edge1.writes() as on_edge:
        fleet.pulumi("up", "--yes", "--expect-no-changes")
    assert on_hub == on_edge == []

    fleet.retire("edge-1")
    assert management.lacks(*one) and edge1.lacks(released) and edge1.records(t) == []
    assert management.uids(*two) + edge2.uids(released) == others

    fleet.up()  # the name is free at once
    again = management.uids(*one)
    assert set(again).isdisjoint(first)

    fleet.write(cluster("edge-1"), hub, addons)
    fleet.up()
    assert management.lacks(*two) and edge2.lacks(released) and edge2.records(t) == []
    assert management.uids(*one) == again

    assert "kept" not in fleet.destroy()
    assert management.lacks(*one) and edge1.lacks(released) and fleet.resources() == []
    assert (edge1.uids(config_map(f"{t}-by-hand")), edge1.revisions(f"{t}-by-hand")) == by_hand


def test_a_dead_cluster_keeps_its_state_until_it_is_declared_gone(fleet, management, edge1, edge2):
    t = fleet.name
    hub = profile("hub", *orchestrator(t, "{{ cluster.name }}"), target="management")
    fleet.write(
        cluster("edge-1"), cluster("edge-2"), hub, profile("addons", config_map(t), config_map(f"{t}-b"))
    )
    fleet.up()
    others, stranded = (
        management.uids(*orchestrator(t, "edge-1")),
        edge2.uids(config_map(t), config_map(f"{t}-b")),
    )

    with edge2.stopped():
        fleet.write(cluster("edge-1"), cluster("edge-2"), hub, profile("addons", config_map(t, key="new")))
        result = fleet.cli("up", "--yes", code=1)
        assert "edge-2 is unreachable" in result and "FAILED: edge-2" in result
        assert edge1.get(config_map(t))["data"] == {"key": "new"} and edge1.lacks(config_map(f"{t}-b"))

        assert "fleettree retire edge-2 --gone" in fleet.retire("edge-2", code="failure")
        assert f"edge-2/cluster//ConfigMap/default/{t}" in fleet.leaves()

        fleet.cli("retire", "edge-2", "--gone", "--yes")
    assert (
        management.lacks(*orchestrator(t, "edge-2")) and management.uids(*orchestrator(t, "edge-1")) == others
    )
    assert not [each for each in fleet.leaves() if each.startswith("edge-2")]
    assert edge2.uids(config_map(t), config_map(f"{t}-b")) == stranded


def test_a_named_cluster_is_served_when_it_joins_and_withdrawn_when_unlisted(fleet, management, edge1, edge2):
    role = cluster_role(fleet.name)
    original = management.create(role)
    placement = profile("placement", role, clusterNames=["edge-1", "edge-2"])
    fleet.write(cluster("edge-1"), placement)
    assert "names edge-2, which is not in the fleet yet" in fleet.up()
    served = edge1.uids(role)
    assert edge2.lacks(role)

    # Its kubeconfig leads to another member.
    fleet.file("elsewhere", (fleet.root / "kubeconfig").read_text())
    twin = cluster("edge-2", connection={"kubeconfig": "elsewhere", "context": "edge-1"})
    fleet.write(cluster("edge-1"), twin, placement)
    with edge1.writes() as writes:
        assert "edge-1 and edge-2 reach the same cluster" in fleet.up(code="failure")
    assert writes == []

    fleet.write(cluster("edge-1"), cluster("edge-2"), placement)
    fleet.up()
    late = edge2.uids(role)

    unlisted = profile("placement", role, clusterNames=["edge-1"])
    fleet.write(cluster("edge-1"), twin, unlisted)
    with edge1.writes() as writes:
        assert "connection of edge-2 now reaches edge-1" in fleet.up(code="failure")
        assert "connection of edge-2 now reaches" in fleet.retire("edge-2", code="failure")
    assert writes == [] and edge2.uids(role) == late

    fleet.write(cluster("edge-1"), cluster("edge-2"), unlisted)
    fleet.up()
    assert edge2.lacks(role) and edge1.uids(role) == served and management.uid(role) == original


def test_a_protected_or_paused_cluster_loses_nothing(fleet, edge1, edge2):
    t = fleet.name
    first, second = config_map(t), config_map(f"{t}-b")
    fleet.write(cluster("edge-1", protect=True), cluster("edge-2"), profile("addons", first, second))
    fleet.up()
    protected, paused = edge1.uids(first, second), edge2.uids(first, second)

    fleet.write(cluster("edge-2", paused=True), profile("addons", config_map(t, key="new")))
    with edge1.writes() as on_one, edge2.writes() as on_two:
        assert "edge-1 has `protect: true`" in fleet.up(code="failure")
        result = fleet.destroy("--continue-on-error", code="failure")
        assert "edge-1 has `protect: true`" in result and "edge-2 is paused" in result
        fleet.write(cluster("edge-1"), cluster("edge-2", paused=True), profile("renamed", first, second))
        fleet.up()
    assert on_one == on_two == []

    fleet.write(cluster("edge-2", paused=True), profile("renamed", config_map(t, key="new")))
    assert edge1.uids(first, second) == protected
    with edge2.writes() as on_two:
        fleet.up()
    assert edge1.lacks(first, second) and on_two == [] and edge2.uids(first, second) == paused


def test_detaching_leaves_the_objects_without_marks(fleet, management, edge1, edge2):
    t = fleet.name
    chart = fleet.chart("app", config_map(f"{t}-released", None))
    objects = namespace(t), config_map(t, t), config_map(f"{t}-released")
    shared = profile("hub", config_map(t), target="management")
    fleet.write(
        cluster("edge-1"),
        cluster("edge-2"),
        shared,
        profile("addons", *objects[:2], releases=[release(t, chart)]),
    )
    fleet.up()
    before = edge1.uids(*objects), edge2.uids(*objects), management.uids(config_map(t))

    fleet.cli("retire", "edge-1", "--detach", "--yes")
    assert not any(map(edge1.marks, [*objects, *edge1.records(t)])) and edge2.marks(objects[1])
    assert len([key for key in management.marks(config_map(t)) if key.startswith("claim.")]) == 1

    fleet.cli("destroy", "--detach", "--yes")
    assert (edge1.uids(*objects), edge2.uids(*objects), management.uids(config_map(t))) == before
    assert not edge2.marks(objects[1]) and not management.marks(config_map(t)) and fleet.resources() == []
