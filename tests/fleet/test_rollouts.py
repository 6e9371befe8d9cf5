"""A later wave moves only while the earlier ones run the wanted version and are healthy."""

from support.documents import cluster, config_map, deployment, profile, release

CANARY_FIRST = {"waves": [{"matchLabels": {"ring": "canary"}}]}
CLUSTERS = cluster("edge-1", labels={"ring": "rest"}), cluster("edge-2", labels={"ring": "canary"})


def test_a_canary_that_was_rolled_back_by_hand_still_holds_the_next_wave(fleet, edge1, edge2):
    def write(image):
        releases = [release(fleet.name, fleet.chart("app", deployment(fleet.name, image=image)))]
        fleet.write(*CLUSTERS, profile("addons", releases=releases, rollout=CANARY_FIRST, timeout="8s"))

    write("app:1")
    fleet.cli("up", "--yes")
    write("never-ready")
    fleet.cli("up", "--yes", code=1)
    edge2.helm("rollback", fleet.name, "1", "--namespace=default")

    with edge1.writes() as writes:
        result = fleet.cli("up", "--yes", code=1)

    assert writes == []
    assert "is not at the wanted version" in result
    assert result.stdout.endswith("held back: edge-1.\n")


def test_a_refresh_does_not_forget_a_failed_wait(fleet, edge1):
    first, second = deployment(fleet.name, image="never-ready"), config_map(fleet.name)
    fleet.write(
        cluster("edge-1"),
        profile("first", first, timeout="2s"),
        profile("second", second, dependsOn=["first"]),
    )
    fleet.up(code="failure")

    assert "is not ready" in fleet.up("--refresh", code="failure")
    assert edge1.lacks(second)


def test_only_a_cluster_that_is_named_passes_a_canary_that_was_left_out(fleet, edge1):
    addon = config_map(fleet.name)
    fleet.write(*CLUSTERS, profile("addons", addon, rollout=CANARY_FIRST))

    assert "the rollout has stopped at edge-2" in fleet.cli("up", "--yes", "-l", "ring=rest", code=1)
    assert edge1.lacks(addon)

    assert "goes out ahead of its rollout" in fleet.cli("up", "--yes", "--cluster", "edge-1")
    assert edge1.uid(addon)


def test_a_paused_canary_holds_back_what_it_has_not_got(fleet, edge1):
    fleet.write(*CLUSTERS, profile("addons", config_map(fleet.name), rollout=CANARY_FIRST))
    fleet.up()

    paused = cluster("edge-2", labels={"ring": "canary"}, paused=True)
    fleet.write(
        CLUSTERS[0], paused, profile("addons", config_map(fleet.name, key="new"), rollout=CANARY_FIRST)
    )

    assert "differs in data.key" in fleet.up(code="failure")
    assert edge1.get(config_map(fleet.name))["data"] == {"key": "value"}


# The later wave is in the first of two shards, and the canary in the second.
SHARDED = cluster("a", "edge-1"), cluster("d", "edge-2", {"ring": "canary"})


def test_one_run_takes_a_rollout_through_all_shards(fleet, edge1, edge2):
    addon = config_map(fleet.name)
    fleet.write(*SHARDED, profile("addons", addon, rollout=CANARY_FIRST | {"soak": "1s"}), shards=2)

    with edge1.writes() as later, edge2.writes() as canary:
        result = fleet.cli("up", "--yes")

    assert canary.times[-1] < later.times[0]
    assert result.stdout.endswith("2 created for a, d.\n")


def test_a_canary_that_fails_holds_back_another_shard_and_is_tried_once(fleet, edge1, edge2):
    addon, other = config_map(fleet.name), config_map(f"{fleet.name}-other")
    edge2.create(addon)
    fleet.write(*SHARDED, profile("addons", addon, rollout=CANARY_FIRST), profile("other", other), shards=2)
    edge2.patch(addon, {"data": {"key": "a stranger's"}})

    result = fleet.cli("up", "--yes", code=1)

    assert edge1.lacks(addon)
    assert edge1.uid(other)
    assert result.stdout.count("d: failed") == 1
    assert result.stdout.endswith("held back: a; FAILED: d.\n")
