"""After `kill -9`, plain Pulumi finishes or removes what the killed run had begun."""

import re
import threading
from contextlib import contextmanager

import pytest

from fleettree.sandbox.ports import free_ports
from support.documents import cluster, config_map, crd, deployment, profile, widget
from support.projects import kill
from support.proxy import Proxy, status


@contextmanager
def killing_at(fleet, sandbox, name, unlisted=()):
    """Yields a connection, and a function that runs `up` and kills it once `name` has been written."""
    written, killed = threading.Event(), threading.Event()

    def interfere(request, forward):
        if request.command == "GET" and request.path.partition("?")[0].endswith(unlisted):
            return status(403, "this user may not list them")
        if request.command != "PATCH" or f"/{name}?" not in request.path or not armed or killed.is_set():
            return None
        forward()
        written.set()
        killed.wait(60)
        return "drop"

    def killed_up():
        armed.append(True)
        run = fleet.start("pulumi", "up", "--yes", "--skip-preview")
        assert written.wait(90)
        kill(run)
        killed.set()
        fleet.pulumi("cancel", "--yes")

    armed = []
    with Proxy(sandbox, "edge-1") as proxy:
        proxy.interfere = interfere
        yield proxy.connection(fleet), killed_up


@pytest.mark.parametrize("granularity", ["profile", "object"])
def test_destroy_takes_what_the_state_never_learnt_of_before_its_controller(fleet, shared_sandbox, edge1):
    t, group = fleet.name, f"{fleet.name}.example.com"
    stranger = config_map(f"{t}-stranger")
    with killing_at(fleet, shared_sandbox, f"{t}-w") as (connection, killed_up):
        operator = profile("operator", crd(group), deployment(t))
        uses = profile("uses", widget(group, f"{t}-w"), dependsOn=["operator"])
        never_reached = profile("late", stranger, dependsOn=["uses"])
        fleet.write(cluster("edge-1", connection=connection), operator, uses, never_reached)
        killed_up()
        uid = edge1.create(stranger)

        with edge1.writes() as writes:
            fleet.destroy()
    assert [resource for resource, _ in writes.deleted] == [
        "widgets",
        "deployments",
        "customresourcedefinitions",
    ]
    assert edge1.uids(stranger) == [uid]


def test_up_names_guards_and_deletes_what_is_no_longer_wanted(fleet, shared_sandbox, edge1):
    t = fleet.name
    staying, dropped = config_map(t), config_map(f"{t}-dropped")
    with killing_at(fleet, shared_sandbox, f"{t}-dropped") as (connection, killed_up):
        edge = cluster("edge-1", connection=connection)
        fleet.write(edge, profile("core", staying))
        fleet.up()
        before = edge1.uids(staying)
        fleet.write(edge, profile("core", staying, dropped))
        killed_up()

        fleet.write(edge, profile("core", staying), maxDeletions=0)
        assert "maxDeletions allows 0" in fleet.up(code="failure")
        assert edge1.uids(dropped)
        fleet.write(edge, profile("core", staying))
        assert f"will delete ConfigMap default/{t}-dropped" in fleet.up()
    assert edge1.lacks(dropped)
    assert edge1.uids(staying) == before


def test_a_revert_undoes_an_update_that_was_not_recorded(fleet, shared_sandbox, edge1):
    t = fleet.name
    with killing_at(fleet, shared_sandbox, t) as (connection, killed_up):
        edge = cluster("edge-1", connection=connection)
        fleet.write(edge, profile("core", config_map(t, key="1")))
        fleet.up()
        fleet.write(edge, profile("core", config_map(t, key="2")))
        killed_up()
        assert edge1.get(config_map(t))["data"] == {"key": "2"}

        fleet.write(edge, profile("core", config_map(t, key="1")))
        fleet.up()
    assert edge1.get(config_map(t))["data"] == {"key": "1"}


def test_a_revert_undoes_an_update_by_a_resource_that_was_never_recorded(fleet, shared_sandbox, edge1):
    t = fleet.name
    dropped = config_map(f"{t}-dropped")
    with killing_at(fleet, shared_sandbox, t) as (connection, killed_up):
        edge = cluster("edge-1", connection=connection)
        fleet.write(edge, profile("core", config_map(t, key="1"), dropped))
        fleet.up()
        fleet.write(edge, profile("core", config_map(t, key="2")))
        killed_up()

        fleet.write(edge, profile("core", config_map(t, key="1"), dropped))
        fleet.up()
        assert edge1.get(config_map(t))["data"] == {"key": "1"}
        fleet.pulumi("preview", "--expect-no-changes")


def test_destroy_finds_what_it_may_read_but_not_list(fleet, shared_sandbox, edge1):
    t = fleet.name
    with killing_at(fleet, shared_sandbox, t, unlisted="/configmaps") as (connection, killed_up):
        fleet.write(cluster("edge-1", connection=connection), profile("core", config_map(t)))
        killed_up()
        fleet.destroy()
    assert edge1.lacks(config_map(t))


def test_a_cluster_that_was_never_reached_can_leave_the_files(fleet):
    fleet.write(cluster("edge-1"), profile("core", config_map(fleet.name)))
    kubeconfig = fleet.root / "kubeconfig"
    kubeconfig.write_text(
        re.sub(r"127\.0\.0\.1:\d+", f"127.0.0.1:{next(free_ports(()))}", kubeconfig.read_text())
    )
    fleet.up(code="failure")

    fleet.write()
    fleet.up()
    assert not [each for each in fleet.resources() if "edge-1" in each["urn"]]
