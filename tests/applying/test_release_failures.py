"""Whatever fails or is killed, a release loses nothing, and Helm can take it over."""

import base64
import gzip
import json
from contextlib import suppress
from itertools import count
from unittest import mock

import pytest
from applying.bench import hook, killed_after, statuses, unpacked

from fleettree.errors import FleetError
from fleettree.live.release_history import History
from support.documents import (
    cluster,
    cluster_role,
    config_map,
    crd,
    job,
    profile,
    release,
    service,
    volume_claim,
    widget,
)
from support.planes import eventually
from support.projects import kill


def broken(name):
    """The server refuses it, after it has taken the chart's ConfigMaps and roles."""
    return service(f"{name}-broken", ports=[{"port": 0}])


def kill_up_before(bench, step):
    """A stand-in for `kill -9`: runs `up` as far as that method of the release's History."""
    with mock.patch.object(History, step, side_effect=KeyboardInterrupt), suppress(KeyboardInterrupt):
        bench.up()


def test_helm_rollback_after_a_real_kill_during_a_hook_loses_nothing(fleet, edge1):
    t = fleet.name
    objects = config_map(t), volume_claim(t)
    slow = hook(job(f"{t}-migrate", image="never-ready"), "pre-upgrade")
    chart = fleet.chart("app", *objects, slow)
    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart)]))
    fleet.up()
    before = edge1.uids(*objects)

    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart, values={"new": 1})]))
    run = fleet.start("pulumi", "up", "--yes", "--skip-preview")
    eventually(lambda: edge1.get(slow), 90)
    kill(run)
    edge1.helm("rollback", t)
    assert edge1.uids(*objects) == before


def test_helm_can_roll_back_after_a_kill_at_any_write_of_an_upgrade(bench, edge1):
    t = bench.name
    staying, old, new = (
        config_map(f"{t}-{name}", key="{{ .Values.v }}") for name in ("staying", "old", "new")
    )
    setup = hook(config_map(f"{t}-setup"), "pre-upgrade,post-upgrade")
    bench.release(staying, old, setup, values={"v": "one"})
    bench.up()
    before = edge1.uids(staying)
    bench.release(staying, new, setup, values={"v": "two"})
    for writes in count(1):
        with killed_after(writes) as made:
            bench.up()
        if len(made) < writes:
            break
        good = next(each for each in reversed(edge1.records(t)) if unpacked(each)["config"] == {"v": "one"})
        edge1.helm("rollback", t, good["metadata"]["labels"]["version"])
        assert edge1.uids(staying) == before, made
        assert [edge1.get(each)["data"] for each in (staying, old)] == [{"key": "one"}] * 2, made
        assert edge1.lacks(new), made
    bench.destroy()
    assert edge1.lacks(staying, old, new, setup)


def test_helm_can_uninstall_after_a_kill_at_any_write_of_an_install(bench, edge1):
    objects = config_map(bench.name), service(bench.name)
    bench.release(*objects)
    for writes in count(1):
        with killed_after(writes) as made:
            bench.up()
        edge1.helm("uninstall", bench.name)
        assert edge1.lacks(*objects), made
        if len(made) < writes:
            break


def test_a_refresh_undoes_an_upgrade_that_the_state_never_learnt_of(bench, edge1):
    settings = config_map(bench.name, key="{{ .Values.v }}")
    bench.release(settings, values={"v": "one"})
    bench.up()
    bench.release(settings, values={"v": "two"})
    kill_up_before(bench, "supersede")
    bench.release(settings, values={"v": "one"})
    bench.up(refresh=True)
    assert edge1.get(settings)["data"] == {"key": "one"}
    bench.up(refresh=True)
    assert len(edge1.records(bench.name)) == 3


def test_a_manifest_that_the_first_release_left_hidden_is_repaired(bench, edge1):
    t = bench.name
    bench.release(config_map(t), values={"v": 1})
    bench.up()
    [record] = edge1.records(t)
    stored = unpacked(record)
    hidden = stored | {
        "manifest": "".join(f"#fleettree# {line}\n" for line in stored["manifest"].split("\n"))
    }
    packed = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(hidden).encode()))).decode()
    edge1.patch(record, {"data": {"release": packed}})
    bench.release(config_map(t), values={"v": 2})
    bench.up()
    assert unpacked(edge1.records(t)[0])["manifest"] == stored["manifest"]


@pytest.mark.parametrize("atomic", [False, True])
def test_a_rename_that_fails_and_is_reverted_hands_the_objects_back(bench, edge1, atomic):
    t = bench.name
    settings = config_map(t, key="{{ .Release.Name }}")
    bench.release(settings, name=f"{t}-shop")
    bench.up()
    before = edge1.uids(settings)
    bench.release(settings, broken(t), name=f"{t}-store", atomic=atomic)
    bench.failing_up()

    bench.release(settings, name=f"{t}-shop")
    bench.up()
    assert edge1.uids(settings) == before
    assert edge1.get(settings)["data"] == {"key": f"{t}-shop"}
    assert edge1.records(f"{t}-store") == []
    bench.destroy()
    assert edge1.lacks(settings)


def test_the_objects_of_a_renamed_release_are_reported_as_moved(bench):
    t = bench.name
    bench.release(config_map(t), name=f"{t}-shop")
    bench.up()
    bench.release(config_map(t), name=f"{t}-store")
    assert bench.reported_up()[f"ConfigMap default/{t}"] == "moved"


def test_a_move_to_another_namespace_that_fails_and_is_reverted_keeps_its_cluster_role(bench, edge1):
    role = cluster_role(bench.name)
    bench.release(role)
    bench.up()
    before = edge1.uids(role)
    bench.release(role, broken(bench.name), namespace="kube-public")
    bench.failing_up()
    bench.release(role)
    bench.up()
    assert edge1.uids(role) == before


def test_a_destroy_after_a_failed_rename_leaves_nothing(bench, edge1):
    t = bench.name
    bench.release(config_map(t), name=f"{t}-shop")
    bench.up()
    bench.release(config_map(t), broken(t), name=f"{t}-store")
    bench.failing_up()
    bench.destroy()
    assert edge1.lacks(config_map(t))
    assert edge1.records(f"{t}-shop") + edge1.records(f"{t}-store") == []


def test_a_release_that_was_never_deployed_is_installed(bench, edge1):
    t = bench.name
    seed, migrate = hook(config_map(f"{t}-seed"), "post-install"), hook(config_map(f"{t}-up"), "pre-upgrade")
    asked = config_map(t, key="{{ .Release.IsInstall }}")
    bench.release(asked, seed, migrate, broken(t))
    bench.failing_up()
    bench.release(asked, seed, migrate)
    bench.up()
    assert edge1.uid(seed)
    assert edge1.lacks(migrate)
    assert edge1.get(asked)["data"] == {"key": "true"}


def test_an_atomic_install_that_fails_does_not_delete_what_it_adopted(bench, edge1):
    theirs = edge1.create(config_map(bench.name))
    bench.release(config_map(bench.name), broken(bench.name), atomic=True, profile={"adopt": "own"})
    bench.failing_up()
    assert edge1.uid(config_map(bench.name)) == theirs


def test_an_atomic_upgrade_that_fails_does_not_delete_what_it_adopted(bench, edge1):
    t = bench.name
    bench.release(service(t), atomic=True)
    bench.up()
    theirs = edge1.create(config_map(t))
    bench.release(service(t), config_map(t), broken(t), atomic=True, profile={"adopt": "own"})
    assert "rolled back" in bench.failing_up()
    assert edge1.uid(config_map(t)) == theirs


def test_an_atomic_upgrade_that_fails_after_the_record_was_lost_deletes_nothing(bench, edge1):
    t = bench.name
    bench.release(config_map(t), atomic=True)
    bench.up()
    before = edge1.uids(config_map(t))
    edge1.delete(edge1.records(t)[0])
    bench.release(config_map(t), broken(t), atomic=True)
    bench.failing_up()
    assert edge1.uids(config_map(t)) == before


def test_an_atomic_upgrade_that_fails_rolls_back_with_its_hooks(bench, edge1):
    t = bench.name
    undo = hook(config_map(f"{t}-undo"), "post-rollback")
    bench.release(config_map(t, key="one"), undo, atomic=True)
    bench.up()
    bench.release(config_map(t, key="two"), config_map(f"{t}-new"), broken(t), atomic=True)
    assert "rolled back to revision 1" in bench.failing_up()
    assert edge1.get(config_map(t))["data"] == {"key": "one"}
    assert edge1.uid(undo)
    assert edge1.lacks(config_map(f"{t}-new"))
    assert statuses(edge1, t) == ["superseded", "failed", "deployed"]


def test_ten_revisions_are_kept_and_the_deployed_one_among_them(bench, edge1):
    t = bench.name
    bench.release(config_map(t))
    bench.up()
    bench.release(config_map(t), broken(t))
    for _ in range(11):
        bench.failing_up()
    assert statuses(edge1, t) == ["deployed", *["failed"] * 9]


def test_an_upgrade_passes_a_version_that_is_no_longer_served(bench, edge1):
    group = f"{bench.name}.example.com"
    edge1.create(crd(group, ("v1", "v1beta1")))
    bench.release(widget(group, "one", version="v1beta1"))
    bench.up()
    before = edge1.uids(widget(group, "one"))
    edge1.patch(crd(group), {"spec": crd(group, ("v1", "v1beta1"), unserved=["v1beta1"])["spec"]})
    bench.release(widget(group, "one"))
    bench.up()
    assert edge1.uids(widget(group, "one")) == before


def test_drift_shows_its_other_findings_beside_a_patch_that_fails(fleet, edge1):
    t = fleet.name
    releases = [release(t, fleet.chart("app", service(t)))]
    fleet.write(cluster("edge-1"), profile("addons", config_map(t), releases=releases))
    fleet.up()
    edge1.patch(config_map(t), {"data": {"key": "edited"}})
    patch = {"target": {"kind": "Service"}, "patch": [{"op": "remove", "path": "/spec/nothing"}]}
    fleet.write(cluster("edge-1"), profile("addons", config_map(t), releases=releases, patches=[patch]))
    result = fleet.cli("drift", "--exit-code", code="failure")
    assert "differs in data.key" in result
    assert "remove /spec/nothing" in result


def test_up_makes_a_release_whole_after_a_kill_at_any_write_of_its_removal(bench, edge1):
    objects = config_map(bench.name), hook(config_map(f"{bench.name}-seed"), "post-install")
    for writes in count(1):
        bench.release(*objects)
        bench.up(refresh=True)
        assert edge1.uids(*objects)
        bench.nothing()
        with killed_after(writes) as made:
            bench.up()
        if len(made) < writes:
            break


def test_a_delete_hook_of_a_removal_that_was_killed_and_called_off_goes_with_its_release(bench, edge1):
    own, farewell = config_map(bench.name), hook(config_map(f"{bench.name}-farewell"), "pre-delete")
    bench.release(own, farewell)
    bench.up()
    with killed_after(1):
        bench.destroy()
    before = edge1.uids(own, farewell)
    bench.release(own, farewell, values={"changed": True})
    bench.up()
    assert edge1.uids(own, farewell) == before
    bench.release(own, farewell, hooks=False)  # so that the removal does not make it anew
    bench.up()
    bench.destroy()
    assert edge1.lacks(own, farewell)


@pytest.mark.parametrize("then", ["refresh", "upgrade", "destroy"])
def test_the_hook_of_a_killed_upgrade_that_was_rolled_back_and_reverted_goes_later(bench, edge1, then):
    t = bench.name
    own, migrate = config_map(t), hook(job(t), "post-upgrade")
    bench.release(own)
    bench.up()
    before = edge1.uids(own)
    bench.release(own, migrate)
    kill_up_before(bench, "finish")
    edge1.helm("rollback", t, "1")
    assert edge1.uid(migrate)

    if then == "destroy":
        bench.destroy()
        assert edge1.lacks(own, migrate)
    else:
        if then == "upgrade":
            bench.release(own, values={"changed": True})
        else:
            bench.release(own)
        bench.up(refresh=then == "refresh")
        assert edge1.lacks(migrate)
        assert edge1.uids(own) == before


def test_a_release_goes_with_its_cluster_after_a_rename_that_could_not_mark_it(bench, edge1):
    addons = profile("addons", releases=[release(bench.name, bench.chart("app", config_map(bench.name)))])
    bench.write(cluster("edge-1"), addons)
    bench.up()
    bench.write(cluster("renamed", "edge-1", previousNames=["edge-1"]), addons)
    with mock.patch.object(History, "mark", side_effect=FleetError("no answer")):
        bench.failing_up()
    bench.write()
    bench.up()
    assert edge1.lacks(config_map(bench.name))
