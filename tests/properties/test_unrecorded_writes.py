"""A run is killed between a write and its record, and then the documents change their mind."""

import pytest
from properties.killing import outwait

from support.documents import cluster, config_map, profile, release

# The real plugin, which kills itself, and perhaps its engine, once it has written to one object.
DOOMED_PLUGIN = """#!{python}
import os, signal
from fleettree.kube.transport import Transport
from fleettree.plugin.server import main

real = Transport.request

def request(transport, method, path, *arguments, **options):
    reply = real(transport, method, path, *arguments, **options)
    if method != "GET" and path.endswith("/configmaps/{name}"):
        for pid in [os.getppid()] * {engine_too} + [os.getpid()]:
            os.kill(pid, signal.SIGKILL)
    return reply

Transport.request = request
main()
"""
FAST_PATH = ("--refresh",)  # which saves no checkpoints, however small the fleet
KILLS = pytest.mark.parametrize(
    ("engine_too", "flags"), [(False, ()), (True, FAST_PATH)], ids=["plugin", "engine on the fast path"]
)


def up_killed_after(fleet, manifest, engine_too, flags):
    launcher = fleet.root / "plugins" / "pulumi-resource-fleettree"
    original = launcher.read_text()
    python, name = fleet.variables["PULUMI_PYTHON_CMD"], manifest["metadata"]["name"]
    launcher.write_text(DOOMED_PLUGIN.format(python=python, name=name, engine_too=engine_too))
    with fleet.start("fleettree", "up", "--yes", *flags) as run:
        assert run.wait() == 1
        assert outwait(run) == []
    launcher.write_text(original)
    fleet.pulumi("cancel", "--yes", "--stack=dev")


@KILLS
def test_what_a_killed_run_put_on_a_new_cluster_goes_with_that_clusters_document(
    fleet, edge1, edge2, engine_too, flags
):
    settings = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("core", settings))
    fleet.up()
    survivor = edge1.uids(settings)
    fleet.write(cluster("edge-1"), cluster("edge-2"), profile("core", settings))
    up_killed_after(fleet, settings, engine_too, flags)
    assert edge2.uid(settings)

    fleet.write(cluster("edge-1"), profile("core", settings))
    fleet.cli("up", "--yes")

    assert edge2.lacks(settings)
    assert edge1.uids(settings) == survivor


@KILLS
def test_a_release_that_a_killed_run_half_removed_is_made_whole(fleet, edge1, engine_too, flags):
    settings = config_map(fleet.name)
    core = profile("core", releases=[release(fleet.name, fleet.chart("app", settings))])
    fleet.write(cluster("edge-1"), core)
    fleet.up()
    revisions = edge1.revisions(fleet.name)
    fleet.write(cluster("edge-1"))
    up_killed_after(fleet, settings, engine_too, flags)
    assert edge1.lacks(settings)

    fleet.write(cluster("edge-1"), core)
    fleet.cli("up", "--yes")

    assert edge1.uid(settings)
    assert edge1.revisions(fleet.name)[:1] == revisions


def test_an_update_by_a_killed_run_is_undone_when_the_documents_go_back(fleet, edge1):
    before, after = (config_map(fleet.name, key=each) for each in ("before", "after"))
    fleet.write(cluster("edge-1"), profile("core", before))
    fleet.up()
    survivor = edge1.uids(before)
    fleet.write(cluster("edge-1"), profile("core", after))
    up_killed_after(fleet, after, True, FAST_PATH)
    assert edge1.get(after)["data"] == after["data"]

    fleet.write(cluster("edge-1"), profile("core", before))
    fleet.cli("up", "--yes")

    assert edge1.get(before)["data"] == before["data"]
    assert edge1.uids(before) == survivor


def test_a_state_whose_metadata_file_a_kill_left_empty_is_opened_all_the_same(fleet, edge1):
    settings = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("core", settings))
    fleet.up()
    for each in (fleet.root / "state/.pulumi").rglob("*.json.attrs"):
        each.write_text("")
    assert "EOF" in fleet.pulumi("stack", "export", code="failure")

    fleet.cli("destroy", "--yes")

    assert edge1.lacks(settings)
