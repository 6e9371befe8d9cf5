"""Where the engine runs from, how it is stopped, and what its oldest version must survive."""

import os
import signal

import pytest

from support.documents import cluster, config_map, deployment, profile
from support.planes import eventually


def test_a_program_in_a_folder_named_by_main_finds_the_projects_files(fleet, edge1):
    fleet.file("program/__main__.py", (fleet.root / "__main__.py").read_text())
    fleet.file("Pulumi.yaml", (fleet.root / "Pulumi.yaml").read_text() + "main: program/\n")
    fleet.write(cluster("edge-1"), profile("addons", config_map(fleet.name)))
    fleet.up()
    assert edge1.uids(config_map(fleet.name))
    fleet.destroy()
    assert edge1.lacks(config_map(fleet.name))


@pytest.mark.parametrize(
    ("send", "number", "before"),
    [
        pytest.param(os.kill, signal.SIGINT, "", id="sigint-alone"),
        pytest.param(os.kill, signal.SIGTERM, "", id="sigterm-alone"),
        pytest.param(os.killpg, signal.SIGINT, "", id="sigint-to-the-group"),
        # A script's background jobs start with SIGINT ignored.
        pytest.param(os.killpg, signal.SIGINT, "trap '' INT;", id="sigint-to-a-background-job"),
    ],
)
def test_a_signal_ends_the_run_in_order(fleet, edge1, send, number, before):
    slow, later = deployment(fleet.name, image="never-ready"), config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("first", slow), profile("second", later, dependsOn=["first"]))
    run = fleet.start("sh", "-c", f"{before} exec fleettree up --yes")
    eventually(lambda: edge1.get(slow), 90)
    send(run.pid, number)
    printed = "".join(run.communicate(timeout=90))
    assert run.returncode == 1 and "Traceback" not in printed, printed
    assert edge1.lacks(later)
    assert not list((fleet.root / "state/.pulumi/locks").rglob("*.json"))
    assert fleet.leaves() == [f"edge-1/cluster/apps/Deployment/default/{fleet.name}"]


def test_a_failed_update_whose_old_dependency_goes_leaves_a_state_that_loads(fleet, edge1):
    """Pulumi 3.125 would delete the dependency, and keep the reference to it."""
    base = config_map(fleet.name)
    app = profile("app", deployment(fleet.name), dependsOn=["base"])
    fleet.write(cluster("edge-1"), profile("base", base), app)
    fleet.up()
    before = edge1.uids(base)
    fleet.write(cluster("edge-1"), profile("app", deployment(fleet.name, app="immutable")))
    assert "cannot be changed in place" in fleet.up("--continue-on-error", code="failure")
    assert edge1.uids(base) == before
    fleet.destroy()
    assert edge1.lacks(base, deployment(fleet.name))
