"""Releases that Helm 3, Flux or Sveltos made, and releases whose record is somewhere else."""

from unittest import mock

import pytest
from applying.bench import hook, rename_writer

from fleettree.errors import BadInput, FleetError
from support.documents import cluster, config_map, deployment, job, manifest, profile, release, volume_claim

OWN = {"adopt": "own"}


@pytest.mark.parametrize("writer", ["helm", "helm-controller", "manager"])
@pytest.mark.parametrize("server_side", ["false", "true"])
def test_a_value_dropped_after_adoption_leaves_the_object(bench, edge1, writer, server_side):
    t = bench.name
    bench.install_by_hand(edge1, config_map(t, a="1", b="2"), flags=[f"--server-side={server_side}"])
    rename_writer(edge1, config_map(t), writer)
    edge1.patch(config_map(t), {"data": {"theirs": "3"}})
    for data in ({"a": "1", "b": "2"}, {"a": "1"}):
        bench.release(config_map(t, **data), profile=OWN)
        bench.up()
    assert edge1.get(config_map(t))["data"] == {"a": "1", "theirs": "3"}


def test_a_key_that_helm_wrote_as_string_data_can_leave_at_once(bench, edge1):
    def secret(**texts):
        return manifest("v1", "Secret", bench.name, "default", stringData=texts)

    bench.install_by_hand(edge1, secret(kept="a", revoked="b"), flags=["--server-side=true"])
    bench.release(secret(kept="a"), profile=OWN)
    bench.up()
    assert list(edge1.get(secret())["data"]) == ["kept"]


@pytest.mark.parametrize("values", [["only"], ["default", "mine"]], ids=["plain", "an env name twice"])
def test_adopting_a_release_of_helm_3_restarts_nothing(bench, edge1, values):
    web = deployment(bench.name)
    web["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "MODE", "value": v} for v in values]
    bench.install_by_hand(edge1, web)
    before = edge1.get(web)["spec"]
    bench.release(web, profile=OWN)
    bench.up()
    assert edge1.get(web)["spec"] == before


def test_a_release_of_sveltos_with_a_leftover_hook_is_adopted(bench, edge1):
    t = bench.name
    objects = config_map(t), hook(job(t), "post-install,post-upgrade")
    bench.install_by_hand(edge1, *objects)
    for each in objects:
        rename_writer(edge1, each, "manager")
    before = edge1.uids(config_map(t))
    bench.release(*objects, profile=OWN)
    bench.up()
    assert edge1.uids(config_map(t)) == before
    bench.destroy()
    assert edge1.lacks(*objects)


def test_a_release_in_helms_configmap_store_is_not_taken(bench, edge1, monkeypatch):
    theirs = config_map(bench.name, key="theirs")
    with monkeypatch.context() as patch:
        patch.setenv("HELM_DRIVER", "configmap")
        bench.install_by_hand(edge1, theirs)
    before = edge1.uids(theirs)
    bench.release(config_map(bench.name))
    assert "in another store" in bench.failing_up()
    bench.destroy()
    assert edge1.uids(theirs) == before
    assert edge1.get(theirs)["data"] == theirs["data"]


def test_a_namesakes_object_is_not_taken_by_an_upgrade(bench, edge1):
    t = bench.name
    theirs = config_map(f"{t}-theirs", key="theirs")
    bench.install_by_hand(edge1, theirs)
    edge1.delete(edge1.records(t)[0])  # as if it were in Flux's storageNamespace
    bench.release(config_map(t))
    bench.up()
    bench.release(config_map(t), config_map(f"{t}-theirs"))
    assert "is not this fleet's" in bench.failing_up()
    assert edge1.get(theirs)["data"] == theirs["data"]


def adopt_with_less(project, edge1, **fleet):
    """Writes files that adopt a stranger's release without two of its objects. Returns all three."""
    t = project.name
    objects = config_map(t), config_map(f"{t}-dropped"), volume_claim(t)
    edge1.helm("install", t, str(project.root / project.chart("app", *objects)))
    releases = [release(t, project.chart("app", objects[0]))]
    project.write(cluster("edge-1"), profile("addons", releases=releases, adopt="own"), **fleet)
    return objects


def test_what_an_adoption_drops_is_named_first(fleet, edge1):
    t = fleet.name
    objects = adopt_with_less(fleet, edge1)
    before = edge1.uids(*objects)
    result = fleet.cli("preview")
    assert f"ConfigMap default/{t}-dropped on edge-1" in result
    assert "1 to delete, 1 to keep, 1 to adopt for edge-1" in result
    assert edge1.uids(*objects) == before


def test_an_adoption_deletes_what_it_has_named(bench, edge1):
    staying, dropped, volume = adopt_with_less(bench, edge1, maxDeletions=1)
    before = edge1.uids(staying, volume)
    assert bench.reported_up()[f"Release default/{bench.name}"] == "adopted"
    assert edge1.lacks(dropped)
    assert edge1.uids(staying, volume) == before


def test_what_an_adoption_drops_counts_against_max_deletions(bench, edge1):
    adopt_with_less(bench, edge1, maxDeletions=0)
    with edge1.writes() as writes, pytest.raises(BadInput, match="this would delete 1 objects"):
        bench.up()
    assert writes == []


def test_an_adoption_drops_nothing_that_the_guards_could_not_see(bench, edge1):
    adopt_with_less(bench, edge1)
    silent = mock.patch("fleettree.tree.preflight.foresee_losses", side_effect=FleetError("no answer"))
    with edge1.writes() as writes, silent:
        assert f"would drop ConfigMap default/{bench.name}-dropped" in bench.failing_up()
    assert writes == []


def test_an_object_that_is_marked_to_stay_passes_between_two_releases(bench, edge1):
    t = bench.name
    passing = config_map(t, annotations={"fleettree.dev/on-removal": "keep"})

    def write(first, second):
        charts = (
            bench.chart("a", config_map(f"{t}-a"), *first),
            bench.chart("b", config_map(f"{t}-b"), *second),
        )
        bench.addons(releases=[release(f"{t}-a", charts[0]), release(f"{t}-b", charts[1])])

    write([passing], [])
    bench.up()
    before = edge1.uids(passing)
    write([passing], [config_map(t)])
    assert "two releases cannot share it" in bench.failing_up()
    write([], [])
    bench.up()
    write([], [config_map(t)])
    bench.up()
    assert edge1.uids(passing) == before
    bench.destroy()
    assert edge1.lacks(passing)
