"""A guard holds from the first run, for the whole environment, and when what it needs cannot be read."""

from fleettree.formats.json_text import to_yaml
from support.documents import cluster, config_map, profile


def test_protect_holds_though_an_add_on_failed(fleet, edge1):
    ours, taken = config_map(fleet.name), config_map(f"{fleet.name}-taken")
    edge1.create(taken)
    addons = profile("fine", ours), profile("failing", taken)
    fleet.write(cluster("edge-1", protect=True), *addons)
    fleet.cli("up", "--yes", code=1)
    before = edge1.uids(ours)

    fleet.write(*addons)

    assert "`protect: true`" in fleet.cli("up", "--yes", code=1)
    assert "`protect: true`" in fleet.destroy("--continue-on-error", code="failure")
    assert edge1.uids(ours) == before


def test_protect_is_recorded_while_the_cluster_is_paused(fleet, edge1):
    ours = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", ours))
    fleet.up()
    before = edge1.uids(ours)
    fleet.write(cluster("edge-1", protect=True, paused=True), profile("addons", ours))
    fleet.up()

    fleet.write(profile("addons", ours))

    assert "`protect: true`" in fleet.cli("destroy", "--yes", code=1)
    assert edge1.uids(ours) == before


def test_destroy_refuses_a_cluster_whose_document_cannot_be_read(fleet, edge1):
    ours = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", ours))
    fleet.up()
    before = edge1.uids(ours)

    fleet.write(profile("addons", ours))
    fleet.file("stacks/dev/edge-1.yaml", to_yaml(cluster("edge-1", paused=True)) + " oops: [\n")

    assert "stacks/dev/edge-1.yaml" in fleet.destroy(code="failure")
    assert "stacks/dev/edge-1.yaml" in fleet.cli("destroy", "--yes", code=1)
    assert edge1.uids(ours) == before


def test_max_deletions_holds_for_all_shards_together(fleet, edge1, edge2):
    ours = config_map(fleet.name)
    clusters = cluster("a", "edge-1"), cluster("d", "edge-2")  # one in each of two shards
    fleet.write(*clusters, profile("addons", ours), shards=2)
    fleet.cli("up", "--yes")
    before = edge1.uids(ours), edge2.uids(ours)

    fleet.write(*clusters, shards=2, maxDeletions=1)

    assert "would delete 2 objects" in fleet.cli("up", "--yes", code=1)
    assert "would delete 2 objects" in fleet.up("--stack=dev.shard-0", code="failure")
    assert (edge1.uids(ours), edge2.uids(ours)) == before


def test_an_empty_file_of_documents_stops_a_run_that_would_delete(fleet, edge1):
    ours = config_map(fleet.name)
    fleet.write(cluster("edge-1"))
    fleet.file("stacks/dev/generated.yaml", to_yaml(profile("addons", ours)))
    fleet.up()
    before = edge1.uids(ours)

    fleet.file("stacks/dev/generated.yaml", "")

    assert "generated.yaml: this file is empty" in fleet.cli("up", "--yes", code=1)
    assert edge1.uids(ours) == before


def test_a_cluster_that_answers_is_not_gone(fleet, management, edge1):
    ours = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", ours), profile("hub", ours, target="management"))
    fleet.up()
    before = edge1.uids(ours), management.uids(ours), fleet.leaves()

    assert "--detach" in fleet.cli("retire", "edge-1", "--gone", "--yes", code=1)
    assert "--detach" in fleet.destroy("--continue-on-error", code="failure", FLEETTREE_GONE="edge-1")
    assert (edge1.uids(ours), management.uids(ours), fleet.leaves()) == before


def test_a_change_of_adopt_alone_is_asked_about(fleet, edge1):
    ours = config_map(fleet.name)
    edge1.create(ours)
    fleet.write(cluster("edge-1"), profile("addons", ours, adopt="keep"))
    fleet.up()

    fleet.write(cluster("edge-1"), profile("addons", ours, adopt="own"))

    with edge1.writes() as writes:
        assert "pass --yes" in fleet.cli("up", code=1)
    assert writes == []


def test_what_was_adopted_to_keep_does_not_count_as_a_deletion(fleet, edge1):
    theirs = config_map(fleet.name)
    before = [edge1.create(theirs)]
    fleet.write(cluster("edge-1"), profile("addons", theirs, adopt="keep"))
    fleet.up()

    fleet.write(cluster("edge-1"), maxDeletions=0)
    fleet.up()

    assert edge1.uids(theirs) == before
