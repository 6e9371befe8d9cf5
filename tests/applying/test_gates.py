"""The gate of a rollout, asked directly about real clusters."""

from contextvars import copy_context

import pytest

from fleettree.documents.specs import Rollout
from fleettree.kube import waiting
from support.documents import cluster, config_map, job, profile

CANARY = {"ring": "canary"}


@pytest.fixture
def probe(bench):
    """The profile is healthy on the clusters that have this."""
    return config_map(f"{bench.name}-probe")


@pytest.fixture
def gates_with(bench, probe, management, edge2):
    """Two canaries run the profile and are healthy, and edge-1 has yet to get it."""
    canaries = cluster("hub", "management", CANARY), cluster("edge-2", labels=CANARY)
    check = {"apiVersion": "v1", "kind": "ConfigMap", "jsonPath": "$.data"} | probe["metadata"]
    addons = {"healthChecks": [check], "timeout": "20s"}
    management.create(probe)
    edge2.create(probe)
    bench.write(*canaries, profile("addons", config_map(bench.name), **addons))
    bench.up()

    def gates(**rollout):
        rollout["waves"] = [{"matchLabels": CANARY}]
        bench.write(
            *canaries, cluster("edge-1"), profile("addons", config_map(bench.name), rollout=rollout, **addons)
        )
        return bench.engine._lay_out().gates

    return gates


def test_a_wave_passes_with_as_many_failures_as_are_allowed(bench, gates_with, edge2):
    edge2.patch(config_map(bench.name), {"data": {"key": "by hand"}})

    assert "stopped at edge-2: " in gates_with().why_held("edge-1", "addons")
    assert gates_with(maxFailures=1).why_held("edge-1", "addons") is None


def test_a_failure_of_this_run_and_one_that_is_found_count_together(bench, gates_with, edge2):
    edge2.patch(config_map(bench.name), {"data": {"key": "by hand"}})

    assert "stopped at edge-2, hub" in gates_with(maxFailures=1).why_held("edge-1", "addons", ["hub"])


def test_a_canary_that_falls_ill_during_the_soak_stops_the_rollout(gates_with, probe, edge2):
    gates, told = gates_with(soak="1h"), []

    def fall_ill(text):
        told.append(text)
        edge2.delete(probe)

    def ask():
        waiting.listener.set(fall_ill)
        return gates.why_held("edge-1", "addons")

    reason = copy_context().run(ask)

    assert told == ["waiting up to 1h: addons must stay healthy on edge-2, hub"]
    assert "stopped at edge-2: " in reason
    assert "the health check finds no ConfigMap" in reason


@pytest.mark.parametrize(("image", "is_held"), [("always-fails", True), ("task:1", False)])
def test_a_hook_that_failed_in_another_run_or_shard_stops_the_rollout(bench, image, is_held):
    canary = cluster("edge-2", labels=CANARY)
    smoke_test = job(bench.name, image=image, annotations={"fleettree.dev/hook": "post-install"})
    addons = profile(
        "addons", config_map(bench.name), smoke_test, rollout={"waves": [{"matchLabels": CANARY}]}
    )
    bench.write(canary, addons)
    bench.engine.up()
    bench.write(canary, cluster("edge-1"), addons)

    reason = bench.engine._lay_out().gates.why_held("edge-1", "addons")

    assert f"Job default/{bench.name} failed" in reason if is_held else reason is None


@pytest.mark.parametrize(
    ("limit", "wave_size", "allowed"),
    [(0, 5, 0), (2, 5, 2), ("25%", 7, 1), (1, 1, 0), ("100%", 3, 2), (1, 0, 0)],
)
def test_a_share_of_failures_is_rounded_down_and_is_never_the_whole_wave(limit, wave_size, allowed):
    assert Rollout(maxFailures=limit).failures_allowed(wave_size) == allowed


@pytest.mark.parametrize("limit", [-1, "some", "1.5%", ""])
def test_a_limit_of_failures_is_a_count_or_a_share(limit):
    with pytest.raises(ValueError, match="maxFailures"):
        Rollout(maxFailures=limit)
