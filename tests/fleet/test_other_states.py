"""Claims that are another state's, or that are on their way to another stack."""

from support.documents import cluster, config_map, namespace, profile, release
from support.projects import FleetProject


def test_a_copy_with_its_own_state_deletes_the_originals_objects_only_when_told_to(
    fleet, shared_sandbox, tmp_path, management
):
    hub = profile("hub", config_map(fleet.name + "-{{ cluster.name }}"), target="management")
    original = config_map(f"{fleet.name}-edge-1")
    fleet.write(cluster("edge-1", protect=True), hub)
    fleet.up()
    before = management.uids(original)
    copy = FleetProject(tmp_path / "copy", shared_sandbox.kubeconfig, fleet.name)
    copy.write(cluster("edge-2"), hub)

    listed = f"edge-1: ConfigMap default/{fleet.name}-edge-1 on the management cluster"
    assert listed in copy.cli("preview")
    assert listed in copy.cli("up", "--yes")
    assert management.uids(original) == before

    copy.cli("up", "--yes", "--delete-recovered")
    assert management.lacks(original)


def test_an_old_checkout_deletes_nothing_newer_even_after_a_failed_run(fleet, edge1):
    old, newer, taken = (config_map(f"{fleet.name}-{each}") for each in ("old", "newer", "taken"))
    edge1.create(taken)
    fleet.write(cluster("edge-1"), profile("addons", old, newer))
    fleet.up()
    before = edge1.uids(old, newer)

    fleet.lose_state()
    fleet.write(cluster("edge-1"), profile("addons", old, taken))
    fleet.cli("up", "--yes", code=1)
    fleet.write(cluster("edge-1"), profile("addons", old))
    fleet.cli("up", "--yes")

    assert edge1.uids(old, newer) == before


def test_a_cluster_that_could_not_move_to_its_shard_is_still_emptied(fleet, edge1):
    addon = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", addon))
    fleet.up()
    fleet.write(cluster("edge-1"), profile("addons", addon), shards=2)
    with edge1.stopped():
        fleet.cli("up", "--yes", code=1)

    fleet.cli("destroy", "--yes")

    assert edge1.lacks(addon)


def test_a_renamed_stack_is_told_a_way_that_works(fleet, edge1):
    addon = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", addon, adopt="own"))
    fleet.up()
    before = edge1.uids(addon)
    fleet.pulumi("stack", "rename", "prod")
    (fleet.root / "stacks/dev").rename(fleet.root / "stacks/prod")

    assert "`fleettree destroy --detach`, and then `up` with `adopt: own`" in fleet.up(code="failure")

    fleet.cli("destroy", "--detach", "--yes", "--stack=prod")
    fleet.up("--stack=prod")
    assert edge1.uids(addon) == before
    assert edge1.marks(addon)["fleettree.dev/fleet"] == f"{fleet.name}.prod"


def test_a_namespace_that_another_fleet_detached_is_deleted_or_reported_as_kept(
    fleet, shared_sandbox, tmp_path, edge1
):
    t, other = (
        fleet.name,
        FleetProject(tmp_path / "other", shared_sandbox.kubeconfig, None, fleet.granularity),
    )
    declared, implied = namespace(t), namespace(f"{t}-implied")
    for project, adopt in ((fleet, "never"), (other, "own")):
        chart = release(t, project.chart("app", config_map(t, None)), f"{t}-implied")
        project.write(cluster("edge-1"), profile("core", declared, releases=[chart], adopt=adopt))
    fleet.up()
    before = edge1.uids(implied)
    fleet.cli("retire", "edge-1", "--detach", "--yes")
    other.up()

    shown = other.cli("destroy", "--yes")
    assert edge1.lacks(declared)
    assert edge1.uids(implied) == before
    assert f"kept Namespace {t}-implied on edge-1" in shown
    assert f"deleted Namespace {t}-implied" not in shown
