import json
import os
import shlex
import shutil
import subprocess

import pytest
from planning.fleets import cluster, config, profile, write
from reports.commands import commit, in_new_process

from fleettree import programs
from fleettree.documents.lock import read_lock
from fleettree.formats.json_text import to_yaml
from support.chart_servers import ChartRepository, OciRegistry, digest_of, packaged

LOGIN = {"username": "robot", "password": "hunter2 :$'"}
either_server = pytest.mark.parametrize("kind", [ChartRepository, OciRegistry])


@pytest.fixture(autouse=True)
def helm_calls(tmp_path_factory, monkeypatch):
    """Gives the test an empty cache, and the real helm behind a script that records its arguments."""
    folder = tmp_path_factory.mktemp("home")
    log, helm = (shlex.quote(str(each)) for each in (folder / "calls", programs.find("helm")))
    (folder / "helm").write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {helm} "$@"\n')
    (folder / "helm").chmod(0o755)
    monkeypatch.setenv(
        "PATH", os.pathsep.join(map(str, (folder, os.environ["PATH"], programs.bin_directory())))
    )
    monkeypatch.setenv("FLEETTREE_CACHE", str(folder / "cache"))
    monkeypatch.setenv("HELM_CONFIG_HOME", str(folder / "config"))
    return folder / "calls"


def app(version, text="x"):
    return packaged("app", version, {"templates/a.yaml": to_yaml(config("app", text=text))})


def using(server, **fields):
    return profile("core", releases=[{"name": "app", "version": "^1.0.0"} | server.source("app") | fields])


def run(root, *arguments):
    done = in_new_process(root, *arguments, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def cluster_uids(root):
    return [(pin.version, pin.digest) for pin in read_lock(root).charts.values()]


@either_server
def test_a_pin_holds_until_update_and_needs_no_server(tmp_path, kind):
    with kind() as server:
        server.publish(app("1.0.0"))
        write(tmp_path, cluster("a"), using(server))
        run(tmp_path, "lock")
        server.publish(app("1.1.0", "newer"))
        assert [each["change"] for each in run(tmp_path, "lock")] == ["unchanged"]
        assert cluster_uids(tmp_path) == [("1.0.0", digest_of(app("1.0.0").archive))]
        commit(tmp_path)
        assert [each["version"] for each in run(tmp_path, "lock", "--update")] == ["1.1.0"]
    plan = run(tmp_path, "plan")
    assert plan["notes"] == []
    assert plan["changes"][-1]["fields"] == [{"path": "data.text", "before": "x", "after": "newer"}]


@either_server
def test_a_login_is_used_and_is_in_no_command_line(tmp_path, kind, helm_calls):
    with kind(login=tuple(LOGIN.values())) as server:
        server.publish(app("1.0.0"))
        write(tmp_path, cluster("a"), using(server, credentials=LOGIN | {"password": "hunter1"}))
        refused = in_new_process(tmp_path, "lock")
        assert (refused.returncode, cluster_uids(tmp_path)) == (1, [])
        write(tmp_path, cluster("a"), using(server, credentials=LOGIN))
        run(tmp_path, "lock")
    assert [version for version, _ in cluster_uids(tmp_path)] == ["1.0.0"]
    assert "pull" in helm_calls.read_text()
    assert "hunter" not in helm_calls.read_text() + refused.stderr + json.dumps(run(tmp_path, "render"))


def test_a_login_can_come_from_the_stacks_secrets(tmp_path, monkeypatch, helm_calls):
    monkeypatch.setenv("PULUMI_BACKEND_URL", tmp_path.as_uri())
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE", "test")
    monkeypatch.setenv("PULUMI_SKIP_UPDATE_CHECK", "true")
    with OciRegistry(login=tuple(LOGIN.values())) as server:
        server.publish(app("1.0.0"))
        write(tmp_path, cluster("a"), using(server, credentials=LOGIN | {"password": "{{ secret('key') }}"}))
        for arguments in (["stack", "init", "dev"], ["config", "set", "--secret", "key", LOGIN["password"]]):
            subprocess.run([programs.find("pulumi"), *arguments], cwd=tmp_path, check=True)
        run(tmp_path, "lock")
    assert run(tmp_path, "plan")["notes"] == []
    assert "hunter" not in helm_calls.read_text()


def test_a_republished_chart_is_refused(tmp_path):
    with ChartRepository() as server:
        server.publish(app("1.0.0"))
        write(tmp_path, cluster("a"), using(server))
        run(tmp_path, "lock")
        shutil.rmtree(programs.cache_directory() / "charts")
        server.publish(app("1.0.0", "altered"))
        assert "no longer the chart that fleettree.lock pins" in in_new_process(tmp_path, "lock").stderr
    assert cluster_uids(tmp_path) == [("1.0.0", digest_of(app("1.0.0").archive))]


def test_all_environments_are_pinned_with_paused_clusters_and_flux_and_unused_pins_go(tmp_path):
    with ChartRepository() as server:
        server.publish(app("1.0.0"))
        server.publish(app("2.0.0"))
        write(tmp_path, cluster("a", paused=True), using(server))
        write(
            tmp_path,
            cluster("a"),
            using(server, version="2.0.0", via="flux", target="management"),
            environment="prod",
        )
        assert {each["version"] for each in run(tmp_path, "lock")} == {"1.0.0", "2.0.0"}
        write(tmp_path, cluster("a"))
        run(tmp_path, "lock")
    assert [version for version, _ in cluster_uids(tmp_path)] == ["2.0.0"]


def test_a_chart_that_cannot_be_fetched_is_a_note_in_the_plan(tmp_path):
    with ChartRepository() as server:
        write(tmp_path, cluster("a"), using(server))
        unseen, unpinned = run(tmp_path, "plan")["notes"]
    assert "The objects of Release default/app are NOT shown" in unseen
    assert "is not pinned" in unpinned
