"""`--profile` and `--through-wave` on real clusters, under both granularities."""

import pytest

from fleettree.changes.narrowing import Narrowing
from fleettree.stack.options import RunOptions
from support.documents import cluster, config_map, namespace, profile


@pytest.fixture(autouse=True, params=["object", "profile"])
def each_granularity(request, bench):
    bench.granularity = request.param


def up(bench, *profiles, refresh=False, **narrowing):
    bench.engine.options = RunOptions(narrowing=Narrowing(profiles=set(profiles), **narrowing))
    bench.up(refresh=refresh)
    assert bench.engine.dangling() == set()


def in_own_namespace(bench, name, *objects, **spec):
    entry = {"objects": list(objects), "namespace": bench.name, "createNamespaces": True}
    return profile(name, manifests=[entry], **spec)


def test_the_other_profiles_changes_drift_and_removals_wait(bench, edge1):
    mine, dropped, other, retired = (
        config_map(each, bench.name) for each in ("mine", "dropped", "other", "retired")
    )

    def write(*profiles):
        bench.write(cluster("edge-1"), *(in_own_namespace(bench, *each) for each in profiles))

    write(("a", other), ("b", mine, dropped), ("c", retired))
    up(bench)
    before = edge1.uids(mine, other, retired, namespace(bench.name))
    edge1.patch(other, {"data": {"key": "by hand"}})
    write(("a", other | {"data": {"key": "2"}}), ("b", mine | {"data": {"key": "2"}}))

    with edge1.writes() as writes:
        up(bench, "b", refresh=True)

    assert {name for _, _, name in writes} == {"mine", "dropped"}
    assert edge1.lacks(dropped)
    assert edge1.uids(mine, other, retired, namespace(bench.name)) == before
    up(bench)
    assert edge1.get(other)["data"] == {"key": "2"}
    assert edge1.lacks(retired)


def test_a_new_cluster_gets_one_profile_and_later_the_rest(bench, edge1):
    first, second = config_map("first", bench.name), config_map("second", bench.name)
    bench.write(cluster("edge-1"), in_own_namespace(bench, "a", first), in_own_namespace(bench, "b", second))

    up(bench, "b")
    assert edge1.lacks(first)
    before = edge1.uids(second, namespace(bench.name))

    up(bench, "a")
    up(bench)
    assert edge1.uids(second, namespace(bench.name)) == before
    bench.destroy()
    assert edge1.lacks(first, second, namespace(bench.name))


def test_a_failure_of_a_profile_that_is_left_is_not_forgotten(bench, edge1):
    taken, mine = config_map(bench.name), config_map(f"{bench.name}-mine")
    edge1.create(taken)
    bench.write(cluster("edge-1"), profile("a", taken), profile("b", mine))
    bench.failing_up()

    up(bench, "b")

    bench.engine.options = RunOptions()
    assert "already exists" in bench.failing_up()


def test_protect_is_recorded_by_a_run_for_one_profile(bench, edge1):
    addon = config_map(bench.name)
    bench.write(cluster("edge-1"), profile("a", addon))
    up(bench)
    before = edge1.uids(addon)
    bench.write(cluster("edge-1", protect=True), profile("a", addon))
    up(bench, "a")

    bench.write(profile("a", addon))

    assert "protect is set" in " ".join(bench.engine.destroy())
    assert edge1.uids(addon) == before


def test_a_later_wave_keeps_even_what_the_profile_drops(bench, edge1, edge2):
    dropped, added = config_map(bench.name), config_map(f"{bench.name}-added")
    clusters = cluster("edge-1"), cluster("edge-2", labels={"ring": "canary"})
    rollout = {"waves": [{"matchLabels": {"ring": "canary"}}]}
    bench.write(*clusters, profile("a", dropped, rollout=rollout))
    up(bench)
    before = edge1.uids(dropped)
    bench.write(*clusters, profile("a", added, rollout=rollout))

    up(bench, through_wave=1)

    assert edge2.lacks(dropped)
    assert edge2.uid(added)
    assert edge1.lacks(added)
    assert edge1.uids(dropped) == before
