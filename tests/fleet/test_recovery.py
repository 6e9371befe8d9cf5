"""After a killed run, or with no state at all, the next run finishes from the live marks."""

import re
import threading

import pytest

from support.documents import cluster, config_map, crd, deployment, profile, release, widget
from support.planes import eventually
from support.projects import kill
from support.proxy import Proxy


@pytest.mark.parametrize(
    ("command", "granularity"),
    [(("pulumi", "up", "--yes", "--skip-preview"), "profile"), (("fleettree", "up", "--yes"), "object")],
)
def test_what_a_killed_run_created_is_found(fleet, shared_sandbox, edge1, command):
    t = fleet.name
    objects = [config_map(f"{t}-{number}") for number in range(75)]  # enough for the run without checkpoints
    written, killed = threading.Event(), threading.Event()

    def interfere(request, forward):
        if request.command != "PATCH" or killed.is_set():
            return None
        forward()
        written.set()
        killed.wait(60)
        return "drop"

    with Proxy(shared_sandbox, "edge-1") as proxy:
        proxy.interfere = interfere
        edge = cluster("edge-1", connection=proxy.connection(fleet))
        fleet.write(edge, profile("addons", *objects))
        run = fleet.start(*command)
        assert written.wait(90)
        kill(run)
        killed.set()
        survivor = next(each for each in objects if edge1.get(each))
        before = edge1.uids(survivor)
        assert fleet.leaves() == []

        fleet.write(edge, profile("addons", survivor))
        [advice] = re.findall(
            r"pulumi cancel --yes --stack (?:\S+/)?dev\b", fleet.cli("up", "--yes", code=1).text
        )
        fleet.run(*advice.split())
        if command[0] == "fleettree":
            assert "was cut short" in fleet.destroy(code="failure")
        assert "recovered" in fleet.cli("up", "--yes")
        assert edge1.uids(survivor) == before and edge1.lacks(
            *(each for each in objects if each is not survivor)
        )
        fleet.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes")


def test_a_release_left_pending_is_finished_or_removed(fleet, edge1):
    t = fleet.name
    old, new = config_map(f"{t}-old"), config_map(f"{t}-new")

    def kill_while_pending(*objects):
        chart = fleet.chart("app", deployment(t, image="never-ready"), *objects)
        fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart, wait=True)]))
        run = fleet.start("pulumi", "up", "--yes", "--skip-preview")
        eventually(lambda: edge1.get(objects[0]) and edge1.get(deployment(t)), 90)
        kill(run)
        fleet.pulumi("cancel", "--yes")
        assert edge1.records(t)[-1]["metadata"]["labels"]["status"].startswith("pending")

    kill_while_pending(old)
    before = edge1.uids(deployment(t), old)
    fleet.chart("app", deployment(t), old)
    fleet.up()
    assert edge1.uids(deployment(t), old) == before

    kill_while_pending(new)
    fleet.cli("destroy", "--yes")
    assert edge1.lacks(deployment(t), old, new) and edge1.records(t) == []


@pytest.mark.parametrize("secrets_provider", ["passphrase"])
def test_a_lost_state_is_rebuilt_from_the_marks(fleet, management, edge1, edge2):
    t, group = fleet.name, f"{fleet.name}.example.com"
    adopted, dropped, released = (
        config_map(f"{t}-adopted"),
        config_map(f"{t}-dropped"),
        config_map(f"{t}-released"),
    )
    edge1.create(adopted)
    chart = fleet.chart("app", released, crds=[crd(group)])
    addons = profile("addons", widget(group, "w"), releases=[release(t, chart)], clusterNames=["edge-1"])
    hub = profile("hub", config_map(t + "-{{ cluster.name }}"), target="management")
    going = profile("going", adopted, dropped, adopt="keep")
    fleet.write(cluster("edge-1"), cluster("edge-2"), addons, hub, going)
    fleet.up()
    staying = crd(group), widget(group, "w"), released, adopted
    before = edge1.uids(*staying), edge1.revisions(t)

    fleet.lose_state()
    fleet.write(cluster("edge-1"), cluster("edge-2", labels={}), addons, hub)
    assert "does not know" in fleet.cli("audit", "--exit-code", code=3)
    fleet.cli("up", "--yes", "--delete-recovered")
    assert (
        (edge1.uids(*staying), edge1.revisions(t)) == before
        and edge1.lacks(dropped)
        and edge2.lacks(adopted, dropped)
    )
    assert "0 differences" in fleet.cli("audit", "--exit-code")

    fleet.lose_state()
    fleet.write(cluster("edge-1"))
    with edge1.writes() as writes:
        fleet.cli("destroy", "--yes", "--delete-recovered")
    assert [resource for resource, _ in writes.deleted] == [
        "widgets",
        "configmaps",
        "customresourcedefinitions",
        "secrets",
    ]
    assert edge1.uids(adopted) == before[0][3:] and management.lacks(
        config_map(f"{t}-edge-1"), config_map(f"{t}-edge-2")
    )
