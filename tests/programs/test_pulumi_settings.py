"""The stack, backend, secrets provider and variables that fleettree takes are those of the real `pulumi`."""

import json
import os
import shlex
import stat
from pathlib import Path
from unittest import mock

import pytest
import yaml

from fleettree import programs
from fleettree.runner.project import Project
from fleettree.runner.shell import variables_for
from fleettree.runner.stacks import enter, open_state
from fleettree.stack.other_environments import find_holders
from fleettree.stack.pulumi_cli import PulumiError, pulumi
from fleettree.stack.shards import EnvironmentStates
from support.vault import VAULT, vault_variables


@pytest.fixture
def root(tmp_path):
    """A project with two environments, on a machine where Pulumi has never run."""
    programs.install(["pulumi"], print)
    root = tmp_path / "fleet"
    for name in ("dev", "prod"):
        (root / "stacks" / name).mkdir(parents=True)
    (root / "Pulumi.yaml").write_text("name: shop\nruntime: python\nstackConfigDir: stacks\n")
    variables = programs.child_environment() | {"PULUMI_HOME": str(tmp_path / "home")}
    with mock.patch.dict(os.environ, variables, clear=True):
        yield root


def stand_in_pulumi(folder, cases):
    """Answers what only Pulumi Cloud or a keychain could, and leaves the rest to the real program."""
    real, script = programs.find("pulumi"), folder / "stand-in" / "pulumi"
    script.parent.mkdir()
    answers = "".join(f"  {shlex.quote(start)}*) {action};;\n" for start, action in cases.items())
    script.write_text(f'#!/bin/sh\ncase "$*" in\n{answers}  *) exec {real} "$@";;\nesac\n')
    script.chmod(0o755)
    os.environ["PATH"] = f"{script.parent}{os.pathsep}{os.environ['PATH']}"


def printing(value):
    return f"printf %s {shlex.quote(json.dumps(value))}"


def save_login(folder, content):
    folder.mkdir(exist_ok=True)
    (folder / "credentials.json").write_text(json.dumps(content))


def is_local(root):
    return "PULUMI_BACKEND_URL" in variables_for(Project(root))


def test_the_stack_selected_through_a_symbolic_link_is_taken_from_a_folder_below(root, tmp_path):
    (tmp_path / "link").symlink_to(root)
    enter(Project(root, "dev"))
    assert os.system(f"cd {tmp_path}/link && pulumi stack init prod --non-interactive") == 0
    os.environ["PWD"] = str(tmp_path / "link" / "stacks")
    del os.environ["PULUMI_BACKEND_URL"]
    assert Project(root).stack == "prod"


def test_with_no_stack_selected_dev_is_taken(root):
    open_state(Project(root, "prod"))
    assert Project(root).stack == "dev"


def test_an_offline_command_makes_no_backend(root):
    assert Project.offline(root, None).stack == "dev"
    assert not (root / ".fleettree").exists()


def test_a_backend_that_fails_stops_a_run_and_only_warns_an_offline_command(root, capsys):
    os.environ["PULUMI_BACKEND_URL"] = f"file://{root}/unmounted"
    with pytest.raises(PulumiError, match="unmounted"):
        open_state(Project(root))
    assert Project.offline(root, None).stack == "dev"
    assert "taking dev, as the selected stack is not known" in capsys.readouterr().err


def test_a_login_under_the_credentials_path_is_kept(root, tmp_path):
    os.environ["PULUMI_CREDENTIALS_PATH"] = str(tmp_path / "logins")
    assert is_local(root)
    pulumi(root, None, "login", f"file://{tmp_path}")
    assert not is_local(root)


@pytest.mark.parametrize(
    ("whoami", "local"),
    [
        (printing({"url": "s3://states"}), False),
        ("echo 'error: the keychain is locked' >&2; exit 1", False),
        (printing({"url": "file:///other/.fleettree/state"}), True),
    ],
)
def test_an_encrypted_login_is_asked_about(root, tmp_path, whoami, local):
    save_login(tmp_path / "home", {"$pulumiSecureStore": 1, "data": "c2VhbGVk"})
    stand_in_pulumi(tmp_path, {"whoami": whoami})
    assert is_local(root) is local


@pytest.mark.parametrize("command", ["stack ls", "stack export"])
def test_other_stacks_are_read_again_if_a_run_was_saving_its_state(root, tmp_path, command):
    open_state(Project(root, "prod"))
    real, failed = programs.find("pulumi"), tmp_path / "failed"
    every_other_time = f'rm {failed} && exec {real} "$@"; touch {failed}; echo "list bucket" >&2; exit 1'
    stand_in_pulumi(tmp_path, {command: every_other_time})

    assert len(EnvironmentStates(root, "prod.shard-0").others()) == 1
    assert find_holders(root, "dev") == {}


def test_stacks_that_cannot_be_listed_are_not_taken_for_none(root, tmp_path):
    stand_in_pulumi(tmp_path, {"stack ls": "echo 'list bucket' >&2; exit 1"})
    with pytest.raises(PulumiError, match="list bucket"):
        EnvironmentStates(root, "prod.shard-0").others()


def test_the_local_backend_works_in_a_folder_whose_name_is_no_url(root):
    odd = root.rename(root.with_name("100% #1? é"))
    open_state(Project(odd, "dev"))
    assert (odd / ".fleettree/state/.pulumi/stacks/shop/dev.json").is_file()


@pytest.mark.parametrize("stack", ["prod", "prod.shard-0"])
def test_a_new_stack_or_shard_gets_the_environments_secrets_provider(root, stack):
    os.environ.update(vault_variables())
    (root / "stacks/Pulumi.prod.yaml").write_text(f"secretsprovider: {VAULT}\n")
    open_state(Project(root, stack))
    settings = yaml.safe_load((root / f"stacks/Pulumi.{stack}.yaml").read_text())
    assert (settings["secretsprovider"], "encryptedkey" in settings) == (VAULT, True)


def test_the_variables_and_files_of_esc_environments_reach_this_process(root, tmp_path):
    (root / "stacks/Pulumi.prod.yaml").write_text("environment: [cloud/base, cloud/prod]\n")
    base = {"environmentVariables": {"REGION": "north", "RETRIES": 3}}
    prod = {"environmentVariables": {"REGION": "south"}, "files": {"KUBECONFIG": "clusters: []"}}
    opening = "env open --format=json acme/cloud"
    stand_in_pulumi(tmp_path, {f"{opening}/base": printing(base), f"{opening}/prod": printing(prod)})
    enter(Project(root, "acme/shop/prod.shard-0"))
    kubeconfig = Path(os.environ["KUBECONFIG"])
    assert (os.environ["REGION"], os.environ["RETRIES"]) == ("south", "3")
    assert kubeconfig.read_text() == "clusters: []"
    assert stat.S_IMODE(kubeconfig.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(("version", "own_wins"), [("v3.300.0", True), ("v3.100.0", False)])
def test_the_shell_gets_the_users_pulumi_unless_it_is_too_old(root, tmp_path, version, own_wins):
    os.environ["FLEETTREE_CACHE"] = str(tmp_path / "cache")
    for folder, printed in ((programs.bin_directory(), "v3.125.0"), (tmp_path / "own", version)):
        folder.mkdir(parents=True)
        (folder / "pulumi").write_text(f"#!/bin/sh\necho {printed}\n")
        (folder / "pulumi").chmod(0o755)
    os.environ["PATH"] = os.pathsep.join([str(programs.bin_directory()), str(tmp_path / "own")])
    folders = variables_for(Project(root))["PATH"].split(os.pathsep)
    first = next(Path(each) for each in folders if Path(each, "pulumi").exists())
    assert first == programs.find("pulumi").parent
    assert first == (tmp_path / "own" if own_wins else programs.bin_directory())
