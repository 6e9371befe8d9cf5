"""A run fails halfway, and then the files are put back or put right."""

import pytest
from applying.bench import statuses

from support.documents import cluster, config_map, deployment, job, profile, release, service
from support.planes import eventually

REFUSED = service("refused", ports=[{"port": 0}])
BOTH = pytest.mark.parametrize("granularity", ["profile", "object"])


def renamed(**spec):
    return cluster("edge-a", "edge-1", previousNames=["edge-1"], **spec)


@BOTH
def test_a_failed_rename_can_be_reverted_before_it_reached_an_object(bench, edge1):
    t = bench.name
    own, released = config_map(t), config_map(f"{t}-released")
    core = profile("core", own, releases=[release(t, bench.chart("app", released))], dependsOn=["first"])
    documents = cluster("edge-1"), profile("first", config_map(f"{t}-first")), core
    bench.write(*documents)
    bench.up()
    before = edge1.uids(own, released), edge1.marks(own)
    bench.write(renamed(), profile("first", config_map(f"{t}-first"), REFUSED), core)
    bench.failing_up()

    bench.write(*documents)
    bench.up()
    assert (edge1.uids(own, released), edge1.marks(own)) == before
    bench.destroy()
    assert edge1.lacks(own, released)


def test_a_failed_rename_that_also_dropped_an_object_can_be_reverted(bench, edge1):
    t = bench.name
    staying, dropped = config_map(t), config_map(f"{t}-dropped")
    documents = cluster("edge-1"), profile("core", staying, dropped)
    bench.write(*documents)
    bench.up()
    before = edge1.uids(staying, dropped), edge1.marks(staying)
    bench.write(renamed(), profile("core", staying, REFUSED))
    bench.failing_up()

    bench.write(*documents)
    bench.up()
    assert (edge1.uids(staying, dropped), edge1.marks(staying)) == before


@BOTH
def test_protection_covers_what_a_failed_rename_left_under_the_old_name(bench, edge1):
    t = bench.name
    staying, moved = config_map(t), config_map(f"{t}-moved")
    bench.write(cluster("edge-1", protect=True), profile("core", staying, moved))
    bench.up()
    before = edge1.uids(staying, moved)
    first = profile("first", moved, config_map(f"{t}-bad", **{"no key": ""}))
    bench.write(renamed(protect=True), first, profile("core", staying, dependsOn=["first"]))
    bench.failing_up()

    bench.write()
    assert "protect is set" in bench.engine.destroy()[0]
    assert edge1.uids(staying, moved) == before


def test_a_job_that_has_removed_itself_is_not_run_again_after_a_failed_rename(bench, edge1):
    t = bench.name
    once = job(t, ttlSecondsAfterFinished=0)
    bench.write(cluster("edge-1"), profile("core", config_map(t), once))
    bench.up()
    eventually(lambda: edge1.lacks(once))
    bench.write(renamed(), profile("core", config_map(t), config_map(f"{t}-bad", **{"no key": ""}), once))
    bench.failing_up()

    bench.write(renamed(), profile("core", config_map(t), once))
    with edge1.writes() as writes:
        bench.up()
    assert [each for each in writes if each[1] == "jobs"] == []


def test_a_revert_restores_a_release_whose_removal_failed(bench, edge1):
    t = bench.name
    stuck = config_map(t)
    documents = cluster("edge-1"), profile("core", releases=[release(t, bench.chart("app", stuck))])
    bench.write(*documents)
    bench.up()
    edge1.patch(stuck, {"metadata": {"finalizers": ["example.com/hold"]}})
    bench.write(cluster("edge-1"), deleteTimeout="1s")
    bench.failing_up()
    edge1.patch(stuck, {"metadata": {"finalizers": None}})

    bench.write(*documents)
    bench.up()
    assert edge1.uid(stuck)
    assert statuses(edge1, t)[-1] == "deployed"


@pytest.mark.parametrize("granularity", ["object"])
def test_a_revert_restores_a_manifest_whose_removal_failed(bench, edge1):
    stuck = config_map(bench.name)
    bench.manifests(stuck)
    bench.up()
    edge1.patch(stuck, {"metadata": {"finalizers": ["example.com/hold"]}})
    bench.write(cluster("edge-1"), deleteTimeout="1s")
    bench.failing_up()
    edge1.patch(stuck, {"metadata": {"finalizers": None}})

    bench.manifests(stuck)
    bench.up()
    assert edge1.uid(stuck)


@pytest.mark.parametrize("granularity", ["object"])
def test_a_job_that_has_removed_itself_is_not_reported_again_after_a_failed_run(bench, edge1):
    once = job(bench.name, ttlSecondsAfterFinished=0)
    bench.manifests(once, deployment(bench.name, replicas=-1))
    bench.failing_up()
    eventually(lambda: edge1.lacks(once))

    bench.manifests(once, config_map(bench.name))
    assert list(bench.reported_up()) == [f"ConfigMap default/{bench.name}"]
