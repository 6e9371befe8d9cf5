"""A move that was cut short, and whose file went back, has left the cluster in two states."""

import shutil

import pytest
from changes.fleets import environment_of
from fleet.moves import fleet_of, kill_before_letting_go, write_prod

from fleettree.documents.environment import shard_stack
from support.documents import cluster, config_map, crd, deployment, document, namespace, profile, release
from support.planes import eventually
from support.projects import kill


@pytest.mark.parametrize(("name", "shards"), [("edge-1", 1), ("renamed", 2)])
def test_a_destroy_spares_what_a_killed_move_left_in_both_states(fleet, edge1, name, shards):
    addon, charted, prod_only = (config_map(f"{fleet.name}-{each}") for each in ("a", "charted", "prod"))
    addons = profile("addons", addon, releases=[release(fleet.name, fleet.chart("app", charted))])
    fleet.write(cluster("edge-1"), addons)
    fleet.up()
    before = edge1.uids(addon, charted)
    fleet.write(addons)
    write_prod(fleet, cluster(name, "edge-1"), addons, profile("more", prod_only), shards=shards)
    kill_before_letting_go(fleet)
    fleet.write(cluster("edge-1"), addons)
    write_prod(fleet, shards=shards)
    holder = (
        "prod" if shards == 1 else shard_stack("prod", environment_of(cluster(name), shards=2).shard_of(name))
    )

    def refuse(*command):
        shown = fleet.run(*command, "--yes", code="failure")
        assert edge1.uids(addon, charted) == before
        assert "fleettree move edge-1 --to dev" in shown

    history = fleet.pulumi("stack", "history", "--json", f"--stack={holder}").stdout
    for command in (("destroy",), ("retire", name), ("retire", name, "--detach")):
        refuse("fleettree", *command, "--stack=prod")
    assert fleet.pulumi("stack", "history", "--json", f"--stack={holder}").stdout == history  # no engine ran
    refuse("pulumi", "destroy", f"--stack={holder}")

    fleet.cli("move", "edge-1", "--to=dev", "--yes")
    fleet.cli("destroy", "--stack=prod", "--yes")

    assert edge1.uids(addon, charted) == before
    assert edge1.lacks(prod_only)
    assert fleet_of(edge1, addon) == "dev"


def test_one_of_two_environments_on_a_cluster_can_retire_it(fleet, edge1):
    def in_namespace(each):
        name = each["metadata"]["name"]
        app = release(name, fleet.chart(name, crds=[crd(f"{fleet.name}.example.com")]), fleet.name)
        return profile("addons", manifests=[{"objects": [each], "createNamespaces": True}], releases=[app])

    ours, theirs = (config_map(each, fleet.name) for each in ("ours", "theirs"))
    fleet.write(cluster("edge-1"), in_namespace(ours))
    fleet.up()
    write_prod(fleet, cluster("edge-1"), in_namespace(theirs))
    fleet.cli("up", "--stack=prod", "--yes")
    before = edge1.uids(theirs)
    fleet.write()

    fleet.cli("retire", "edge-1", "--stack=dev", "--yes")

    assert edge1.lacks(ours)
    assert edge1.uids(theirs) == before


@pytest.mark.parametrize("in_common", ["a namespace", "an object of a chart", "a namespace of a chart"])
def test_one_object_in_common_is_enough_to_refuse(fleet, edge1, in_common):
    addon = namespace(fleet.name) if "namespace" in in_common else config_map(fleet.name)
    in_prod = profile("addons", addon)
    if "chart" in in_common:
        in_prod = profile("addons", releases=[release(fleet.name, fleet.chart("app", addon))])
    fleet.write(cluster("edge-1"), profile("addons", addon))
    fleet.up()
    before = edge1.uids(addon)
    fleet.write()
    write_prod(fleet, cluster("edge-1"), in_prod)
    kill_before_letting_go(fleet)
    fleet.write(cluster("edge-1"), profile("addons", addon))
    write_prod(fleet)

    assert "fleettree move edge-1 --to dev" in fleet.cli("destroy", "--stack=prod", "--yes", code=1)
    assert edge1.uids(addon) == before

    fleet.cli("move", "edge-1", "--to=dev", "--yes")
    assert edge1.uids(addon) == before
    assert fleet_of(edge1, addon) == "dev"


def test_the_definition_survives_the_revert_of_the_whole_new_environment(fleet, management):
    definition = config_map(fleet.name)
    member = document("Cluster", "member", manifests=[{"objects": [definition]}])
    fleet.write(member)
    fleet.up()
    before = management.uids(definition)
    fleet.write()
    write_prod(fleet, member)
    kill_before_letting_go(fleet, "member")
    fleet.write(member)
    shutil.rmtree(fleet.root / "stacks/prod")

    way_out = "move member --to dev --stack prod"
    assert f"fleettree {way_out}" in fleet.destroy("--stack=prod", code="failure")
    fleet.cli(*way_out.split(), "--yes")
    fleet.destroy("--stack=prod")

    assert management.uids(definition) == before
    assert fleet_of(management, definition) == "dev"


@pytest.mark.parametrize(
    ("granularity", "count"), [("profile", 0), ("object", 75)], ids=["checkpoints", "no checkpoints"]
)
def test_a_move_back_removes_what_the_killed_run_made_and_did_not_record(fleet, edge1, count):
    addon, slow = config_map(fleet.name), deployment(fleet.name, image="never-ready")
    addons = profile("addons", addon, *(config_map(f"{fleet.name}-{each}") for each in range(count)))
    fleet.write(cluster("edge-1"), addons)
    fleet.up()
    before = edge1.uids(addon)
    fleet.write(addons)
    write_prod(fleet, cluster("edge-1"), addons, profile("more", slow))
    run = fleet.start("fleettree", "move", "edge-1", "--to=prod", "--yes")
    eventually(lambda: edge1.get(slow), 90)
    kill(run)
    fleet.pulumi("cancel", "--yes", "--stack=prod")
    fleet.write(cluster("edge-1"), addons)
    write_prod(fleet, addons)

    assert "fleettree move edge-1 --to dev" in fleet.cli("destroy", "--stack=prod", "--yes", code=1)
    fleet.cli("move", "edge-1", "--to=dev", "--yes")

    assert edge1.uids(addon) == before
    assert edge1.lacks(slow)


def test_the_definition_of_a_cluster_that_never_came_up_is_handed_over(fleet, management):
    definition, secret = config_map(fleet.name), {"secretRef": {"name": fleet.name}}
    member = document(
        "Cluster", "member", connection=secret, manifests=[{"objects": [definition]}], timeout="2s"
    )
    addons = profile("addons", config_map(fleet.name))
    fleet.write(member, addons)
    fleet.up(code="failure")
    before = management.uids(definition)
    fleet.write(addons)
    write_prod(fleet, member, addons)

    fleet.cli("move", "member", "--to=prod", "--yes", code=1)  # it waits for the cluster in vain here too

    assert management.uids(definition) == before
    assert fleet_of(management, definition) == "prod"
