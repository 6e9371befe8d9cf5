"""What an earlier release stored, in the state and on live objects, is read whole by this one."""

import json
import shutil

import pytest

from support.documents import config_map, namespace
from support.planes import Plane, eventually
from support.projects import REPOSITORY, FleetProject

VERSIONS = sorted((REPOSITORY / "tests/stored").glob("v*"))


def restore(folder, fleet, sandbox):
    """Makes the objects again, with their field managers, and imports the state with their new UIDs."""
    shutil.copytree(folder / "project", fleet.root, dirs_exist_ok=True)
    state, restored = (folder / "state.json").read_text(), []
    for name, recorded in json.loads((folder / "objects.json").read_text()).items():
        plane = Plane(sandbox, name)
        identity = recorded["uid"], plane.uid(namespace("kube-system"))
        state = state.replace(*identity)
        for live in json.loads(json.dumps(recorded["objects"]).replace(*identity)):
            eventually(lambda: plane.client.serves(live["apiVersion"], live["kind"]))  # noqa: B023
            state = state.replace(live["metadata"].pop("uid"), plane.create(live))
            plane.patch(live, {"metadata": {"managedFields": live["metadata"]["managedFields"]}})
            restored.append((plane, live))
    fleet.pulumi("stack", "import", "--file", fleet.file("state.json", state))
    return restored


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_stack_has_an_empty_preview_and_its_marks_alone_remove_it(
    folder, shared_sandbox, tmp_path, management, edge1
):
    fleet = FleetProject(tmp_path / "fleet", shared_sandbox.kubeconfig, name="stored", secrets="passphrase")
    shutil.copytree(REPOSITORY / "tests/released/plugins", fleet.root / "plugins", dirs_exist_ok=True)
    restored = restore(folder, fleet, shared_sandbox)
    before = {live["metadata"]["name"]: plane.uid(live) for plane, live in restored}

    with management.writes() as on_management, edge1.writes() as on_edge:
        fleet.pulumi("preview", "--expect-no-changes")
        fleet.up("--refresh", "--expect-no-changes")
        fleet.cli("audit", "--exit-code")
    assert on_management == on_edge == []

    fleet.lose_state()
    fleet.cli("destroy", "--yes")
    left = {live["metadata"]["name"]: uid for plane, live in restored if (uid := plane.uid(live))}
    assert left == {"stored-adopted": before["stored-adopted"]}
    edge1.delete(config_map("stored-adopted"))  # the next version has the same names
