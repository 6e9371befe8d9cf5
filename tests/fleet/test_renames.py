"""Claims carry an object through renames and moves."""

import json

from support.documents import (
    cluster,
    cluster_role,
    config_map,
    connection,
    crd,
    profile,
    provider,
    release,
    widget,
)


def test_renames_and_moves_delete_nothing(fleet, management, edge1):
    t = fleet.name
    plain, on_hub, released = config_map(t), config_map(f"{t}-hub"), config_map(f"{t}-released")
    releases = [release(t, fleet.chart("app", released))]
    hub_releases = [release(t, "charts/app", target="management")]
    hub = profile("hub", on_hub, target="management", releases=hub_releases)

    def snapshot():
        return (
            edge1.uids(plain, released),
            edge1.revisions(t),
            management.uids(on_hub, released),
            management.revisions(t),
        )

    fleet.file("a.yaml", json.dumps(plain))
    fleet.write(cluster("edge-1"), profile("one", manifests=[{"path": "a.yaml"}], releases=releases), hub)
    fleet.up()
    before = snapshot()
    fleet.file("b.yaml", json.dumps(plain))
    split = profile("two", manifests=[{"path": "b.yaml"}]), profile("three", releases=releases)
    steps = [
        (cluster("edge-1"), *split, hub),
        (cluster("lisbon", "edge-1", previousNames=["edge-1"]), *split, hub),
        (cluster("porto", "edge-1"), *split, hub),
        (cluster("porto", "edge-1"), *split, provider("first", on_hub, releases=hub_releases)),
        (cluster("porto", "edge-1"), *split, provider("second", on_hub, releases=hub_releases)),
    ]
    for documents in steps:
        fleet.write(*documents, maxDeletions=0)
        with edge1.writes() as on_edge, management.writes() as on_management:
            fleet.up()
        assert on_edge.deleted == on_management.deleted == [] and snapshot() == before
        assert len([key for key in edge1.marks(plain) if key.startswith("claim.")]) == 1

    fleet.destroy()
    assert edge1.lacks(plain, released) and management.lacks(on_hub, released)
    assert edge1.records(t) == management.records(t) == []


def test_a_rename_that_fails_halfway_loses_nothing(fleet, edge1, edge2):
    t = fleet.name
    kept, dropped = config_map(t), config_map(f"{t}-b")
    fleet.write(cluster("edge-1"), cluster("edge-2"), profile("one", kept, dropped))
    fleet.up()
    before = edge1.uids(kept), edge2.uids(kept, dropped)

    # One cluster's new leaves fail, and so does an update under the other's renamed profile.
    invalid = config_map(t, **{"not a key": "x"})
    fleet.write(cluster("lisbon", "edge-1"), cluster("edge-2"), profile("two", invalid))
    assert "wants it in this run" in fleet.up("--continue-on-error", code="failure")
    assert (edge1.uids(kept), edge2.uids(kept, dropped)) == before

    fleet.write(cluster("lisbon", "edge-1"), cluster("edge-2"), profile("two", kept))
    fleet.up()
    assert edge1.uids(kept) == before[0] and edge2.uids(kept) == before[1][:1]
    assert edge1.lacks(dropped) and edge2.lacks(dropped)
    assert fleet.leaves() == [f"{name}/cluster//ConfigMap/default/{t}" for name in ("edge-2", "lisbon")]


def test_an_object_is_one_object_in_every_api_version(fleet, edge1):
    group = f"{fleet.name}.example.com"
    edge1.create(crd(group, ("v1", "v2", "v3")))
    fleet.write(cluster("edge-1"), profile("addons", widget(group, "w", size=1)))
    fleet.up()
    before = edge1.uids(widget(group, "w"))

    fleet.write(
        cluster("edge-1"), profile("addons", widget(group, "w", version="v2", size=2)), deleteTimeout="2s"
    )
    fleet.up()
    assert edge1.uids(widget(group, "w")) == before and edge1.get(widget(group, "w"))["spec"] == {"size": 2}

    edge1.patch(crd(group), {"spec": crd(group, ("v1", "v2", "v3"), unserved=("v1", "v2", "v3"))["spec"]})
    assert "serves no version of it" in fleet.destroy(code="failure")

    edge1.patch(crd(group), {"spec": crd(group, ("v1", "v2", "v3"), unserved=("v1", "v2"))["spec"]})
    with edge1.writes() as writes:
        fleet.destroy()
    assert writes.deleted == [("widgets", "w")] and edge1.lacks(widget(group, "w", version="v3"))


def test_new_credentials_replace_nothing_and_serve_the_deletes(fleet, shared_sandbox, edge1):
    plain = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", plain))
    fleet.up()
    before = edge1.uids(plain)

    def move_to(name, user):
        config = shared_sandbox.kubeconfig_for("edge-1")
        config["contexts"][0]["name"] = name
        config["users"][0]["user"] = user or config["users"][0]["user"]
        for old in ("kubeconfig", "second"):
            (fleet.root / old).unlink(missing_ok=True)
        fleet.file(name, json.dumps(config))
        moved = cluster("edge-1", connection=connection(name) | {"kubeconfig": name})
        fleet.write(moved, profile("addons", plain), management=None)

    move_to("second", None)
    with edge1.writes() as writes:
        fleet.up()
    assert writes == [] and edge1.uids(plain) == before

    move_to("third", {"token": shared_sandbox.token("edge-1")})
    fleet.destroy()
    assert edge1.lacks(plain)


def test_unusual_names_stay_apart(fleet, edge1):
    t = fleet.name
    roles = [cluster_role(f"{t}{ending}") for ending in ("::a", ":a", "$a é", "-" + "x" * 240)]
    long = "c" * 63
    fleet.write(cluster(long, "edge-1"), profile("a::b/c ~1", *roles))
    fleet.up()
    before = edge1.uids(*roles)
    fleet.write(cluster(long, "edge-1"), profile("a::b/c ~1", *roles[1:]))
    fleet.up()
    assert edge1.lacks(roles[0]) and edge1.uids(*roles[1:]) == before[1:]
