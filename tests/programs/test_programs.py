import subprocess
import sys

import pytest
import rattler

from fleettree import programs
from fleettree.errors import FleetError


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """An empty PATH and an empty cache."""
    monkeypatch.setenv("FLEETTREE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    return tmp_path / "path"


def helm_stand_in(directory, version):
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "helm"
    path.write_text(f'#!/bin/sh\necho probed >> "$0.calls"\necho "{version}"\n')
    path.chmod(0o755)
    return path


def find_in_new_process(name):
    code = "import sys; from fleettree.programs import find; find(sys.argv[1])"
    return subprocess.run([sys.executable, "-c", code, name], capture_output=True, text=True)


def test_a_new_enough_program_on_path_wins_over_the_cache(on_path):
    helm_stand_in(programs.bin_directory(), "v4.2.0")
    own = helm_stand_in(on_path, "v4.0.0+gabc")
    assert programs.find("helm") == own


def test_an_old_program_on_path_gives_way_to_the_cache(on_path):
    helm_stand_in(on_path, "v3.19.0")
    cached = helm_stand_in(programs.bin_directory(), "v4.2.0")
    assert programs.find("helm") == cached


@pytest.mark.parametrize(
    ("printed", "reason"),
    [(None, "neither on PATH"), ("v3.19.0", "helm is version 3.19.0"), ("?", "does not report a version")],
)
def test_a_missing_program_is_named_with_the_reason_and_the_remedy(on_path, printed, reason):
    if printed:
        helm_stand_in(on_path, printed)
    with pytest.raises(FleetError, match=rf"helm 4\.0 or newer .*{reason}.*`fleettree tools install`"):
        programs.find("helm")


def test_a_version_is_probed_once_across_processes_until_the_file_changes(on_path):
    helm_stand_in(on_path, "v4.0.0")
    assert [find_in_new_process("helm").returncode for _ in range(2)] == [0, 0]
    assert (on_path / "helm.calls").read_text() == "probed\n"

    helm_stand_in(on_path, "v3.19.0")
    assert "is version 3.19.0" in find_in_new_process("helm").stderr


def test_install_passes_over_a_program_that_is_found(on_path):
    helm_stand_in(on_path, "v4.0.0")
    said = []
    programs.install(["helm"], said.append)
    assert said == []
    assert not programs.bin_directory().exists()


def test_a_failed_download_is_one_message_and_clears_what_a_killed_run_left(on_path, monkeypatch):
    async def offline(*_, **__):
        raise RuntimeError("connection refused")

    monkeypatch.setattr(rattler, "solve", offline)
    (programs.cache_directory() / "staging" / "prefix").mkdir(parents=True)
    with pytest.raises(FleetError, match="Could not download helm from conda-forge: connection refused"):
        programs.install(["helm"], print)
    assert sorted(path.name for path in programs.cache_directory().rglob("*")) == ["bin", "install.lock"]


def test_children_do_not_inherit_pulumis_variables(monkeypatch):
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "secret")
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", "keys.txt")
    environment = programs.child_environment()
    assert "PULUMI_CONFIG_PASSPHRASE" not in environment
    assert environment["SOPS_AGE_KEY_FILE"] == "keys.txt"
