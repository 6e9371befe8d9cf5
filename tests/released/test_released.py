"""What the first release published. A failure here breaks users: change the code, not the expectation."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from library.mocked import Engine, is_secret
from planning.fleets import cluster, write
from released.surface import all_facts, command_line

from fleettree import Fleet
from fleettree.documents.lock import read_lock
from fleettree.ownership import marks, release_marks
from fleettree.ownership.leaves import LeafId
from fleettree.programs import cache_directory
from fleettree.stack.options import RunOptions
from support.projects import REPOSITORY

HERE = Path(__file__).parent
STORED = REPOSITORY / "tests/stored/v1"


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(STORED / "project", tmp_path, dirs_exist_ok=True)
    (tmp_path / "Pulumi.yaml").write_text("name: stored\nruntime: python\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_commands_flags_fields_defaults_classes_and_json_keys_are_all_still_there(project):
    released = set((HERE / "v1.txt").read_text().splitlines())
    assert len(released) > 400
    assert released - all_facts(project) == set()


def test_the_digest_of_a_plan_is_the_same(project):
    assert (
        json.loads(command_line(project, "plan", "--format=json")[1])["digest"]
        == "sha256:901d292a86f678303dd3379718f30414f948fe8b3e2f5c11e48c9988ea1e7a44"
    )


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["plan"], 0), (["why", "nobody"], 1), (["plan", "--no-such-flag"], 2), (["plan", "--exit-code"], 3)],
)
def test_exit_codes(project, arguments, code):
    assert command_line(project, *arguments)[0] == code


def test_the_program_registers_the_stored_names_with_the_stored_inputs(project):
    def place(urn):
        return urn.split("::", 2)[2]

    def public(inputs):
        """`adding` is a note for recovery, which no diff shows."""
        return {
            key: "(secret)" if is_secret(each) or key == "values" else each
            for key, each in inputs.items()
            if key != "adding"
        }

    resources = json.loads((STORED / "state.json").read_text())["deployment"]["resources"]
    stored = {
        place(each["urn"]): public(each.get("inputs", {}))
        for each in resources
        if each["type"].startswith("fleettree:")
    }
    engine = Engine().run(Fleet.from_directory)
    assert {place(urn): public(engine.inputs(urn)) for urn in engine.requests} == stored


def test_the_stored_marks_are_read_and_would_be_written_the_same():
    read = 0
    for plane in json.loads((STORED / "objects.json").read_text()).values():
        for live in plane["objects"]:
            if live.get("type") == "helm.sh/release.v1":
                claims = release_marks.claims_on_record(live, plane["uid"]).values()
                assert release_marks.record_remarking(live, claims) == {}
            else:
                claims = marks.claims_on(live, plane["uid"]).values()
                assert marks.remarking(live, claims) == {}
            read += len(claims)
    assert read == 10


def test_field_managers_and_the_names_of_marks():
    assert (marks.CONTENT_MANAGER, marks.CLAIMS_MANAGER) == ("fleettree", "fleettree-claims")
    assert (marks.KEPT, marks.KEPT_BY) == ("fleettree.dev/kept", "fleettree.dev/kept-by")
    assert marks.fleet_label("my.project", "dev") == "my-project-dev-ac7563ad0e1939c9"
    leaf = LeafId.parse("edge-1/cluster//ConfigMap/default/a")
    assert marks.claim_key("stored.dev", leaf) == "claim.fleettree.dev/7b496f5d0650e1806c0bcf46"


def test_each_cluster_stays_in_its_shard(tmp_path):
    renamed = cluster("renamed", previousNames=["first", "second"])
    write(tmp_path, *(cluster(f"edge-{number}") for number in range(8)), renamed, shards=3)
    stacks = json.loads(command_line(tmp_path, "shards", "--format=json")[1])
    assert {each["stack"]: each["clusters"] for each in stacks} == {
        "dev": [],
        "dev.shard-0": ["edge-3", "edge-6"],
        "dev.shard-1": ["edge-2", "edge-5", "edge-7", "renamed"],
        "dev.shard-2": ["edge-0", "edge-1", "edge-4"],
    }


def test_the_users_variables(monkeypatch):
    names = ("GONE", "DETACH", "RELEASE_FINALIZERS", "SKIP_HOOKS", "CLUSTERS")
    given = {f"FLEETTREE_{name}": f"{name},b" for name in names}
    options = RunOptions.read(given | {"FLEETTREE_ALLOW_DELETIONS": "7", "FLEETTREE_HOLD_PROVIDERS": "1"})
    for name in names:
        assert getattr(options, name.lower()) == {name, "b"}
    assert (options.allow_deletions, options.hold_providers) == (7, True)
    monkeypatch.setenv("FLEETTREE_CACHE", "/somewhere")
    assert cache_directory() == Path("/somewhere")


def test_a_released_lock_is_read(tmp_path):
    shutil.copy(HERE / "v1.lock", tmp_path / "fleettree.lock")
    ((key, pin),) = read_lock(tmp_path).charts.items()
    assert (key, pin.version, pin.digest) == (
        "https://charts.example.com/app 1.x",
        "1.2.3",
        f"sha256:{'ab' * 32}",
    )


@pytest.mark.parametrize("module", ["fleettree.plugin.server", "fleettree.plugin.stock_launcher"])
def test_the_modules_that_launchers_name_can_be_run(module, tmp_path):
    stock = tmp_path / "pulumi-resource-kubernetes"
    stock.write_text("#!/bin/sh\necho 'a stand-in for the resource plugin' >&2\n")
    stock.chmod(0o755)
    command = [sys.executable, "-P", "-m", module]
    done = subprocess.run(command, env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert "resource plugin" in done.stderr
