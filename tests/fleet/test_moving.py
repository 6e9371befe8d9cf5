"""`fleettree move`: what both environments want keeps its UID."""

from contextlib import nullcontext
from unittest import mock

import pytest
from applying.bench import hook, killed_after
from fleet.moves import fleet_of, kill_before_letting_go, write_prod

from fleettree.formats.json_text import to_yaml
from fleettree.live.handing_over import Handover
from fleettree.runner.departures import find_departure
from fleettree.runner.moving import Move
from fleettree.runner.operations import Operation
from fleettree.runner.project import Project
from support.documents import cluster, config_map, crd, profile, release


def test_a_move_that_is_killed_again_and_again_ends_with_the_same_objects(fleet, edge1, management):
    t, definition = fleet.name, crd(f"{fleet.name}.example.com")
    both, charted, dev_only, prod_only, on_hub, crossing = (
        config_map(f"{t}-{each}") for each in ("both", "charted", "dev", "prod", "hub", "crossing")
    )
    hub = profile("hub", on_hub, target="management")
    shared_chart = release(t, fleet.chart("app", charted, crds=[definition]))
    prod_chart = release(f"{t}-more", fleet.chart("more", crossing))  # a manifest in dev
    fleet.write(cluster("edge-1"), hub, profile("addons", both, dev_only, crossing, releases=[shared_chart]))
    fleet.up()
    before = edge1.uids(both, charted, definition, crossing), management.uids(on_hub), edge1.revisions(t)

    fleet.write(hub)
    addons = profile("addons", both, prod_only, releases=[shared_chart, prod_chart])
    write_prod(fleet, cluster("edge-1"), hub, addons, shards=2)

    with mock.patch.dict("os.environ", fleet.variables):
        kill_after_each_write(fleet)
    assert fleet_of(edge1, both) == "prod"
    assert "fleettree move edge-1 --to prod" in fleet.up(code="failure")
    fleet.cli("move", "edge-1", "--to=prod", "--yes")

    assert (
        edge1.uids(both, charted, definition, crossing),
        management.uids(on_hub),
        edge1.revisions(t),
    ) == before
    assert edge1.lacks(dev_only)
    assert edge1.uid(prod_only)
    assert fleet.leaves() == []
    assert [fleet_of(edge1, definition), fleet_of(management, on_hub)] == ["prod", "prod"]


def kill_after_each_write(fleet):
    """Hands the claims over in this process, one write at a time, and stops before the engine would run."""
    target = Operation(project=Project(fleet.root, "prod"), variables={}, progress=None)
    departure = find_departure([Project(fleet.root, "dev")], target.project, "edge-1")
    made = ["a first attempt"]
    while made:
        with killed_after(1) as made:
            for handover in Move(target, departure).handovers:
                handover.carry_out()


def test_a_move_that_was_killed_is_called_off_by_a_move_back(fleet, edge1):
    addon, charted = config_map(fleet.name), config_map(f"{fleet.name}-charted")
    addons = profile("addons", addon, releases=[release(fleet.name, fleet.chart("app", charted))])
    fleet.write(cluster("edge-1"), addons)
    fleet.up()
    before = edge1.uids(addon, charted), edge1.revisions(fleet.name)
    fleet.write(addons)
    write_prod(fleet, cluster("edge-1"), addons)
    with mock.patch.dict("os.environ", fleet.variables):
        kill_after_each_write(fleet)

    write_prod(fleet, addons)
    # With no document anywhere, the `up` that ends a move would retire the cluster.
    assert "must be in stacks/dev/ alone" in fleet.cli("move", "edge-1", "--to=dev", "--yes", code=1)
    fleet.write(cluster("edge-1"), addons)
    fleet.cli("move", "edge-1", "--to=dev", "--yes")

    assert (edge1.uids(addon, charted), edge1.revisions(fleet.name)) == before
    assert [fleet_of(edge1, each) for each in (addon, *edge1.records(fleet.name))] == ["dev", "dev"]


def test_a_move_keeps_the_old_terms_and_a_late_move_back_restores_the_content(fleet, edge1):
    t = fleet.name
    addon, stays, kept, charted = (config_map(f"{t}-{each}") for each in ("a", "stays", "kept", "charted"))
    chart = fleet.chart("app", charted, hook(config_map(f"{t}-hook"), "pre-delete"))
    sparing = profile("sparing", stays, kept, keep=["dropped"])
    dev = profile("addons", addon), sparing, profile("app", releases=[release(t, chart, hooks=False)])
    fleet.write(cluster("edge-1"), *dev)
    fleet.up()
    before = edge1.uids(addon, stays, kept)
    fleet.write()
    edited = profile("addons", addon | {"data": {"key": "prod"}})
    write_prod(fleet, cluster("edge-1"), edited, profile("sparing", stays, keep=["dropped"]))

    with edge1.writes() as writes:
        kill_before_letting_go(fleet)

    assert edge1.uids(addon, stays, kept) == before
    assert edge1.lacks(charted)
    assert f"{t}-hook" not in {name for _, _, name in writes}

    fleet.write(cluster("edge-1"), dev[0], profile("sparing", stays, keep=["dropped"]))
    write_prod(fleet)
    fleet.cli("move", "edge-1", "--to=dev", "--yes")

    assert edge1.uids(addon, stays, kept) == before
    assert edge1.get(addon)["data"] == addon["data"]


def test_a_refused_move_writes_nothing_and_leaves_the_file(fleet, edge1, management):
    addon, shared = config_map(fleet.name), config_map(f"{fleet.name}-shared")
    profiles = profile("addons", addon), profile("hub", shared, target="management")
    fleet.write(cluster("edge-2"), *profiles)
    file = fleet.file("stacks/dev/edge-1.yaml", to_yaml(cluster("edge-1", protect=True)))
    fleet.up()
    write_prod(fleet, *profiles)

    def refusal(**spec):
        fleet.file(file, to_yaml(cluster("edge-1", **spec)))
        with edge1.writes() as on_edge, management.writes() as on_hub:
            result = fleet.cli("move", "edge-1", "--to=prod", "--yes", code=1)
        assert on_edge == on_hub == []
        assert (fleet.root / file).exists()
        return result

    refused = refusal(paused=True)
    assert "in dev: protect is set on edge-1" in refused
    assert "edge-1 is paused" in refused

    fleet.file(file, to_yaml(cluster("edge-1")))
    fleet.up()
    assert f"{fleet.name}-shared is shared with a cluster that stays" in refusal()


@pytest.mark.parametrize(("name", "record_moves"), [("renamed", True), ("edge-1", False)])
@pytest.mark.parametrize("secrets_provider", ["passphrase"])
def test_the_claims_of_a_killed_move_are_no_leftovers(fleet, management, name, record_moves):
    t, definition = fleet.name, crd(f"{fleet.name}.example.com")
    on_hub, charted, leftover = (config_map(f"{t}-{each}") for each in ("hub", "charted", "leftover"))
    on_hub["data"] = {"key": "{{ secret('token') }}"}
    chart = release(t, fleet.chart("app", charted, crds=[definition]), target="management")
    hub = profile("hub", on_hub, releases=[chart], target="management")
    write_prod(fleet, cluster("edge-2"), profile("other", leftover, target="management"))
    fleet.cli("up", "--stack=prod", "--yes")
    fleet.write(cluster("edge-1"), hub)
    fleet.pulumi("config", "set", "--secret", "token", "hunter2", "--stack=dev")
    fleet.up("--stack=dev")
    before = management.uids(on_hub, charted, definition)
    fleet.write(hub)
    write_prod(fleet, cluster(name, "edge-1"), hub)
    killed_earlier = nullcontext() if record_moves else mock.patch.object(Handover, "_remark_release")
    with mock.patch.dict("os.environ", fleet.variables), killed_earlier:
        kill_after_each_write(fleet)
    assert fleet_of(management, definition) == "prod"
    fleet.pulumi("stack", "rm", "prod", "--force", "--yes")  # it comes back with a passphrase of its own
    fleet.write(cluster("edge-1"), hub)
    write_prod(fleet, cluster("edge-2"))

    for command in ("up", "destroy"):
        shown = fleet.cli(
            command, "--stack=prod", "--delete-recovered", "--yes", PULUMI_CONFIG_PASSPHRASE="only prod's"
        )
        assert management.uids(on_hub, charted, definition) == before
        assert f"in dev: ConfigMap default/{t}-hub on the management cluster" in shown

    assert management.lacks(leftover)
