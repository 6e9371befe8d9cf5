"""`granularity: profile`: few resources, digests in the state, and every guarantee as before."""

import base64
import json

import pytest

from support.documents import (
    cluster,
    config_map,
    deployment,
    job,
    manifest,
    namespace,
    profile,
    release,
    service,
)
from support.proxy import Proxy

HOLD = "example.com/hold"
REFUSED = service("refused", ports=[{"port": 0}])


@pytest.fixture
def granularity():
    return "profile"


def names_by_type(fleet):
    found = {}
    for each in fleet.resources():
        found.setdefault(each["type"].rpartition(":")[2], []).append(each["urn"].split("::")[-1])
    return found


def test_a_profile_is_one_resource_with_no_text_and_the_stack_tells_its_versions(fleet, edge1):
    t = fleet.name
    maps = [config_map(f"{t}-{number}", key="a long text " * 1000) for number in range(5)]
    chart = release(t, fleet.chart("app", config_map(f"{t}-released")))
    fleet.write(cluster("edge-1"), profile("core", *maps, deployment(t)), profile("app", releases=[chart]))
    fleet.up()

    found = names_by_type(fleet)
    assert found["Manifests"] == ["edge-1/core/manifests"]
    assert sorted(found["Marker"]) == ["dev/start", "edge-1/end", "edge-1/start"]
    assert "a long text" not in fleet.pulumi("stack", "export")
    addons = json.loads(fleet.pulumi("stack", "output", "--json").stdout)["addons"]
    assert addons["edge-1"]["app"] == {t: "0.1.0"}
    assert list(addons["edge-1"]["core"]) == ["(manifests)"]
    fleet.destroy()
    assert edge1.lacks(*maps, deployment(t), config_map(f"{t}-released"))


def test_changing_the_granularity_either_way_writes_nothing(fleet, edge1):
    t = fleet.name
    finished = job(f"{t}-once", ttlSecondsAfterFinished=0)
    objects = namespace(t), config_map(t, t), deployment(t, t)
    chart = release(t, fleet.chart("app", config_map(f"{t}-released")))
    documents = cluster("edge-1"), profile("core", *objects, finished, releases=[chart])
    fleet.write(*documents, granularity="object")
    fleet.up()

    with edge1.writes() as writes:
        fleet.write(*documents)
        fleet.up()
        assert "Manifest" not in names_by_type(fleet)
        fleet.up("--refresh", "--expect-no-changes")
        fleet.write(*documents, granularity="object")
        fleet.up()
    assert writes == []
    assert "Manifests" not in names_by_type(fleet)
    fleet.destroy()
    assert edge1.lacks(*objects)


def test_a_change_of_granularity_that_fails_and_is_reverted_loses_nothing(fleet, edge1):
    t = fleet.name
    first, second = config_map(t, key="1"), config_map(t, key="2")
    fleet.write(cluster("edge-1"), profile("core", first), granularity="object")
    fleet.up()
    before = edge1.uids(first)

    fleet.write(cluster("edge-1"), profile("core", second, REFUSED))
    fleet.up("--continue-on-error", code="failure")
    assert edge1.get(first)["data"] == {"key": "2"}

    fleet.write(cluster("edge-1"), profile("core", first), granularity="object")
    fleet.up()
    assert edge1.uids(first) == before
    assert edge1.get(first)["data"] == {"key": "1"}


def test_a_dropped_object_is_a_delete_of_its_own_that_touches_no_other(fleet, edge1):
    t = fleet.name
    staying, dropped = config_map(t), config_map(f"{t}-dropped")
    fleet.write(cluster("edge-1"), profile("core", staying, dropped))
    fleet.up()

    fleet.write(cluster("edge-1"), profile("core", staying))
    [old] = (each["urn"] for each in fleet.resources() if each["type"].endswith(":Manifests"))
    with edge1.writes() as writes:
        # Pulumi 3.125 deletes the old bundle's object and then fails; 3.280 leaves it to the next run.
        fleet.up("--target", old, code=None)
        shown = fleet.pulumi("up", "--yes", "--refresh")
    assert f"will delete ConfigMap default/{t}-dropped on edge-1" in shown
    assert "- 1 to delete" in shown
    assert writes == [("delete", "configmaps", f"{t}-dropped")]


def test_a_destroy_aimed_at_a_bundle_that_was_replaced_spares_what_is_still_wanted(fleet, edge1):
    t = fleet.name
    staying, dropped = config_map(t), config_map(f"{t}-dropped")
    fleet.write(cluster("edge-1"), profile("core", staying, dropped))
    fleet.up()
    before = edge1.uids(staying)
    [old] = (each["urn"] for each in fleet.resources() if each["type"].endswith(":Manifests"))
    fleet.write(cluster("edge-1"), profile("core", staying, REFUSED))
    fleet.up("--continue-on-error", code="failure")

    fleet.destroy("--target", old, "--target-dependents")
    assert edge1.lacks(dropped)
    assert edge1.uids(staying) == before


@pytest.mark.parametrize("removal", ["up", "destroy"])
def test_a_revert_restores_what_a_failed_removal_had_deleted(fleet, edge1, removal):
    t = fleet.name
    stuck, deleted = config_map(f"{t}-stuck"), config_map(f"{t}-deleted")
    documents = cluster("edge-1"), profile("core", stuck, deleted)
    fleet.write(*documents)
    fleet.up()
    edge1.patch(stuck, {"metadata": {"finalizers": [HOLD]}})

    fleet.write(cluster("edge-1"), deleteTimeout="1s")
    getattr(fleet, removal)(code="failure")
    assert edge1.lacks(deleted)
    edge1.patch(stuck, {"metadata": {"finalizers": None}})

    fleet.write(*documents)
    fleet.up()
    assert edge1.uids(stuck, deleted)


def test_a_refresh_repairs_drift_but_for_ignored_fields(fleet, edge1):
    t = fleet.name
    edited, removed, scaled = config_map(t), config_map(f"{t}-removed"), deployment(t, replicas=1)
    secret = manifest("v1", "Secret", t, "default", stringData={"key": "value"})
    ignore = [{"target": {"kind": "Deployment"}, "paths": ["/spec/replicas"]}]
    fleet.write(cluster("edge-1"), profile("core", edited, removed, scaled, secret, ignore=ignore))
    fleet.up()
    edge1.patch(edited, {"data": {"key": "by hand"}})
    edge1.patch(secret, {"stringData": {"key": "by hand"}})
    edge1.patch(scaled, {"spec": {"replicas": 3}})
    edge1.delete(removed)

    with edge1.writes() as writes:
        fleet.up("--refresh")
    assert {(resource, name) for _, resource, name in writes} == {
        ("configmaps", t),
        ("configmaps", f"{t}-removed"),
        ("secrets", t),
    }
    assert edge1.get(edited)["data"] == {"key": "value"}


def test_a_preview_shows_changed_fields_with_secrets_masked(fleet, edge1):
    t = fleet.name
    chart = fleet.chart(
        "app", config_map(f"{t}-released", plain="{{ .Values.plain }}", key="{{ .Values.key }}")
    )

    def write(word):
        fleet.pulumi("config", "set", "--secret", "token", f"t0ken{len(word)}zq9x")
        values = {"plain": f"chart-{word}", "key": '{{ secret("token") }}'}
        objects = config_map(t, plain=f"map-{word}"), config_map(f"{t}-s", key='{{ secret("token") }}')
        fleet.write(cluster("edge-1"), profile("core", *objects, releases=[release(t, chart, values=values)]))

    write("before")
    fleet.up()
    write("after")
    with edge1.writes() as writes:
        shown = fleet.pulumi("preview", "--diff")
    assert writes == []
    for text in ("map-before", "map-after", "chart-before", "chart-after", f"ConfigMap default/{t}-s"):
        assert text in shown
    assert "t0ken" not in shown

    with edge1.stopped():
        assert "cannot be compared" in fleet.pulumi("preview", "--diff")


def test_a_profile_of_releases_renamed_in_a_failing_run_keeps_the_state_sound(fleet, edge1):
    t = fleet.name
    released = config_map(t, key="{{ required 'no key' .Values.key }}".replace("'", "`"))
    chart = fleet.chart("app", released)
    fleet.write(cluster("edge-1"), profile("old", releases=[release(t, chart, values={"key": "1"})]))
    fleet.up()
    before = edge1.uids(released), edge1.revisions(t)

    fleet.write(cluster("edge-1"), profile("new", releases=[release(t, chart)]))
    fleet.up("--continue-on-error", code="failure")
    fleet.write(cluster("edge-1"), profile("new", releases=[release(t, chart, values={"key": "1"})]))
    fleet.up()
    assert (edge1.uids(released), edge1.revisions(t)) == before
    assert names_by_type(fleet)["Profile"] == ["edge-1/new"]


def test_a_destroy_judges_anew_what_changed_after_its_listing(fleet, shared_sandbox, edge1):
    t = fleet.name
    maps = [config_map(f"{t}-{number}") for number in range(12)]
    replaced = {}

    def interfere(request, forward):
        if "labelSelector=fleettree" not in request.path:
            return None
        listing = forward()
        for each in json.loads(listing[2])["items"][-2:]:
            stranger = config_map(each["metadata"]["name"])
            edge1.client.delete("v1", "ConfigMap", stranger["metadata"]["name"], "default")
            replaced[stranger["metadata"]["name"]] = edge1.create(stranger)
        return listing

    with Proxy(shared_sandbox, "edge-1") as proxy:
        fleet.write(cluster("edge-1", connection=proxy.connection(fleet)), profile("core", *maps))
        fleet.up()
        proxy.interfere = interfere
        fleet.destroy()
    assert len(replaced) == 2
    assert {each["metadata"]["name"]: uid for each in maps if (uid := edge1.uid(each))} == replaced


def test_a_refresh_repairs_the_rest_of_a_bundle_that_loses_an_object(fleet, edge1):
    t = fleet.name
    edited, removed, dropped = config_map(t), config_map(f"{t}-removed"), config_map(f"{t}-dropped")
    fleet.write(cluster("edge-1"), profile("core", edited, removed, dropped))
    fleet.up()
    edge1.patch(edited, {"data": {"key": "by hand"}})
    edge1.delete(removed)

    fleet.write(cluster("edge-1"), profile("core", edited, removed))
    fleet.up("--refresh")
    assert edge1.get(edited)["data"] == {"key": "value"}
    assert edge1.uid(removed)


def test_a_preview_hides_a_secret_that_the_files_no_longer_use(fleet):
    t = fleet.name
    fleet.pulumi("config", "set", "--secret", "token", "t0ken5zq9x")
    manifests = [config_map(t, key=each) for each in ('Bearer {{ secret("token") | b64encode }}', "public")]
    fleet.write(cluster("edge-1"), profile("core", manifests[0]))
    fleet.up()

    fleet.write(cluster("edge-1"), profile("core", manifests[1]))
    shown = fleet.pulumi("preview", "--diff")
    assert "public" in shown
    assert base64.b64encode(b"t0ken5zq9x").decode() not in shown
