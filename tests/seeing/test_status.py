import json
import socket

import pytest

from fleettree.errors import FleetError
from fleettree.formats.json_text import to_yaml
from fleettree.sources import helm_program
from support.documents import cluster, config_map, deployment, document, manifest, profile, provider, release
from support.planes import eventually


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_fleet_that_is_as_wanted_is_seen_without_helm_or_a_write(lookout, edge1, monkeypatch):
    t = lookout.name
    chart = lookout.chart("app", deployment(t), *(config_map(f"{t}-{number}") for number in range(4)))
    lookout.addons(config_map(t), releases=[release(t, chart)])
    lookout.up()
    monkeypatch.setattr(helm_program, "_finished", lambda command, *_: pytest.fail(f"it ran {command}"))
    log = edge1.sandbox.audit_log("edge-1")
    start = log.stat().st_size

    found = lookout.statuses("--exit-code")

    common = {"environment": "dev", "cluster": "edge-1", "profile": "addons", "paused": False}
    common |= {"synced": True, "healthy": True, "reason": ""}
    manifests = {"name": "addons", "kind": "manifests", "namespace": "", "target": ""}
    own = {"name": t, "kind": "release", "namespace": "default", "target": "cluster"}
    assert found == [
        common | manifests | {"wanted": None, "live": None},
        common | own | {"wanted": "0.1.0", "live": "0.1.0"},
    ]
    requests = log.read_bytes()[start:]
    assert b"dryRun" not in requests
    assert f"configmaps/{t}-0".encode() not in requests  # one listing has all four


def test_a_crash_loop_is_unhealthy_though_nothing_differs(lookout):
    lookout.release(deployment(lookout.name, image="always-fails"), profile={"wait": False})
    lookout.up()
    eventually(lambda: "CrashLoopBackOff" in lookout.verdict()[2])
    assert lookout.verdict()[:2] == (True, False)
    assert lookout.invoke("status", "--exit-code").exit_code == 3
    lookout.destroy()


def test_a_daemon_set_that_no_node_matches_is_said_to_have_no_pods(lookout):
    agent = deployment(lookout.name) | {"kind": "DaemonSet"}
    agent["spec"]["template"]["spec"]["nodeSelector"] = {"no": "such-node"}
    lookout.manifests(agent)
    lookout.up()
    assert lookout.verdict()[2] == f"DaemonSet default/{lookout.name} has no Pods: no node matches it"


def test_a_newer_chart_is_out_of_sync_and_still_healthy(lookout):
    lookout.release(config_map(lookout.name))
    lookout.up()
    lookout.file("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 0.2.0}")
    assert lookout.verdict() == (False, True, "it runs 0.1.0, and the files want 0.2.0")
    assert "~ 0.1.0 → 0.2.0" in lookout.output("status")


def test_a_deleted_object_is_unhealthy_and_a_new_one_is_not(lookout, edge1):
    kept, old, new = (config_map(f"{lookout.name}-{each}") for each in ("kept", "old", "new"))
    lookout.manifests(kept, old)
    lookout.up()
    lookout.manifests(kept, old, new)
    assert lookout.verdict()[:2] == (False, True)
    edge1.delete(old)
    assert lookout.verdict()[:2] == (False, False)


def test_what_was_never_installed_is_not_healthy(lookout):
    lookout.release(config_map(lookout.name))
    assert lookout.verdict() == (False, False, "it is not installed")


def test_what_the_files_have_dropped_is_out_of_sync(lookout):
    lookout.release(config_map(lookout.name))
    lookout.up()
    lookout.nothing()
    assert lookout.verdict() == (False, None, f"Release default/{lookout.name} is no longer wanted")


def test_a_failing_health_check_is_unhealthy(lookout, edge1):
    t = lookout.name
    check = {"apiVersion": "v1", "kind": "ConfigMap", "name": f"{t}-probe", "jsonPath": "{.data.key}"}
    edge1.create(probe := config_map(f"{t}-probe"))
    lookout.addons(config_map(t), healthChecks=[check])
    lookout.up()
    edge1.delete(probe)
    assert lookout.verdict() == (True, False, f"the health check finds no ConfigMap {t}-probe on edge-1")


def test_an_unreachable_cluster_is_unknown_and_hides_no_other(lookout, closed_port):
    lookout.write(cluster("edge-1"), cluster("edge-2"), profile("addons", config_map(lookout.name)))
    lookout.up()

    def move_edge2(config):
        entry = next(each for each in config["clusters"] if "edge-2" in each["name"])
        entry["cluster"]["server"] = f"https://127.0.0.1:{closed_port}"

    lookout.edit_kubeconfig(move_edge2)
    first, second = lookout.statuses()
    assert (first["cluster"], first["synced"], first["healthy"]) == ("edge-1", True, True)
    assert (second["cluster"], second["synced"], second["healthy"]) == ("edge-2", None, None)
    assert "edge-2 is unreachable" in second["reason"]
    assert lookout.invoke("status", "--exit-code").exit_code == 3
    with pytest.raises(FleetError, match="edge-2 is unreachable"):
        lookout.invoke("diff")


def test_a_cluster_whose_templates_cannot_be_rendered_now_hides_no_other(lookout):
    t = lookout.name
    needy = profile("needy", config_map(f"{t}-needy", key="{{ cluster.live.spec }}"), clusterNames=["edge-2"])
    lookout.write(cluster("edge-1"), cluster("edge-2"), profile("addons", config_map(t)), needy)
    found = {(each["cluster"], each["name"]): each["synced"] for each in lookout.statuses()}
    assert found == {("edge-1", "addons"): False, ("edge-2", "addons"): None, ("edge-2", "needy"): None}


def test_a_corrupt_record_is_unknown(lookout, edge1):
    lookout.release(config_map(lookout.name))
    lookout.up()
    edge1.patch(
        manifest("v1", "Secret", f"sh.helm.release.v1.{lookout.name}.v1", "default"),
        {"data": {"release": "bm8="}},
    )
    synced, healthy, reason = lookout.verdict()
    assert (synced, healthy) == (None, None)
    assert "cannot be read" in reason


def test_a_paused_cluster_is_looked_at(lookout):
    addons = profile("addons", config_map(lookout.name))
    lookout.write(cluster("edge-1"), addons)
    lookout.up()
    lookout.write(cluster("edge-1", paused=True), addons)
    assert [(each["paused"], each["healthy"]) for each in lookout.statuses()] == [(True, True)]


def test_clusters_profiles_and_environments_narrow_or_widen_it(lookout):
    t = lookout.name
    profiles = profile("a", config_map(f"{t}-a")), profile("b", config_map(f"{t}-b"))
    lookout.write(cluster("edge-1"), cluster("edge-2", labels={"tier": "far"}), *profiles)
    prod = document("Fleet", "prod"), cluster("hub", "management"), profiles[0]
    lookout.file("stacks/prod/fleet.yaml", "---\n".join(map(to_yaml, prod)))

    def seen(*arguments):
        return [
            f"{each['environment']} {each['cluster']} {each['name']}" for each in lookout.statuses(*arguments)
        ]

    assert seen("--cluster", "edge-2", "--profile", "b") == ["dev edge-2 b"]
    assert seen("--all", "--profile", "a") == ["dev edge-1 a", "dev edge-2 a", "prod hub a"]
    assert seen("--all", "--cluster", "hub") == ["prod hub a"]
    assert seen("--all", "-l", "tier=far") == ["dev edge-2 a", "dev edge-2 b"]
    for flag in ("--cluster", "--profile"):
        with pytest.raises(FleetError, match=f"there is no {flag[2:]} typo"):
            seen("--all", flag, "typo")


def test_a_failed_upgrade_is_unhealthy_and_keeps_the_version_before(lookout):
    lookout.release(config_map(lookout.name))
    lookout.up()
    lookout.release(config_map(lookout.name, **{"no spaces in a key": "x"}))
    lookout.file("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 0.2.0}")
    lookout.failing_up()
    (addon,) = lookout.statuses()
    assert (addon["live"], addon["wanted"], addon["synced"], addon["healthy"]) == (
        "0.1.0",
        "0.2.0",
        False,
        False,
    )
    assert addon["reason"].startswith("its newest revision is failed")


def test_a_provider_has_no_cluster(lookout):
    lookout.write(provider("metal", config_map(lookout.name)))
    lookout.up()
    assert [(each["cluster"], each["name"], each["healthy"]) for each in lookout.statuses()] == [
        (None, "metal", True)
    ]


def test_it_covers_the_states_of_all_shards_and_creates_no_stack(fleet):
    def write(*profiles):
        fleet.write(cluster("edge-1"), cluster("edge-2"), *profiles, shards=2)

    write(profile("addons", config_map(fleet.name)))
    fleet.cli("status", "--exit-code", code=3)
    assert "shard" not in fleet.pulumi("stack", "ls")
    fleet.cli("up", "--yes")
    write()
    found = json.loads(fleet.cli("status", "--format", "json").stdout)["addons"]
    unwanted = f"ConfigMap default/{fleet.name} is no longer wanted"
    assert {each["cluster"]: each["reason"] for each in found} == {"edge-1": unwanted, "edge-2": unwanted}
