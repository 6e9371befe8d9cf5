"""Rollouts, narrowed runs, reviewed plans, shards, patches and remote charts."""

import json

import pytest

from fleettree import programs
from support.chart_servers import ChartRepository, OciRegistry, packaged
from support.documents import (
    cluster,
    cluster_role,
    config_map,
    crd,
    deployment,
    document,
    namespace,
    profile,
    provider,
    release,
    volume_claim,
    widget,
)


def test_a_canary_that_never_gets_ready_leaves_later_waves_untouched(fleet, edge1, edge2):
    t = fleet.name
    clusters = cluster("edge-1"), cluster("edge-2", labels={"ring": "canary"})
    check = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": t,
        "jsonPath": "{.data.key}",
        "equals": "healthy",
    }

    def write(image, key, *more):
        rollout = {"waves": [{"matchLabels": {"ring": "canary"}}]}
        objects = deployment(t, image=image), config_map(t, key=key), *more
        fleet.write(
            *clusters, profile("addons", *objects, rollout=rollout, healthChecks=[check], timeout="3s")
        )

    write("app:1", "healthy", config_map(f"{t}-dropped"))
    fleet.cli("up", "--yes")
    with edge1.writes() as writes:
        write("never-ready", "healthy")
        result = fleet.cli("up", "--yes", code=1)
        assert "is not ready" in result and "edge-1: held back: the rollout has stopped at edge-2" in result
        write("app:2", "sick")
        assert "finds 'sick', not 'healthy'" in fleet.up(code="failure")
    assert writes == []

    write("app:2", "healthy")
    fleet.up()
    assert edge1.lacks(config_map(f"{t}-dropped"))
    later = edge1.uids(deployment(t), config_map(t))
    fleet.retire("edge-2")  # the later wave does not depend on the canary
    assert edge2.lacks(deployment(t)) and edge1.uids(deployment(t), config_map(t)) == later


def test_a_narrowed_run_replays_the_other_clusters(fleet, edge1, edge2):
    t = fleet.name
    releases = [release(t, fleet.chart("app", config_map(f"{t}-released")), values={"a": 1})]
    fleet.write(cluster("edge-1"), cluster("edge-2"), profile("addons", config_map(t), releases=releases))
    fleet.up()
    before = fleet.leaves()

    fleet.write(
        cluster("edge-1", labels={"ring": "canary"}),
        profile("renamed", config_map(t, key="new"), releases=releases),
    )
    with edge2.writes() as writes:
        preview = fleet.cli("preview", "--cluster", "edge-1", "--exit-code", code=3)
        fleet.cli("up", "-l", "ring=canary", "--yes")
    assert f"~ edge-1: ConfigMap default/{t} on edge-1" in preview and "1 to update" in preview
    assert writes == [] and fleet.leaves() == before and edge1.get(config_map(t))["data"] == {"key": "new"}
    assert "there is no cluster edge-7" in fleet.cli("up", "--cluster", "edge-7", "--yes", code=1)


def test_the_plan_names_exactly_the_deletions_that_up_performs(fleet, management, edge1, edge2):
    t, group = fleet.name, f"{fleet.name}.example.com"
    hub = profile(
        "hub",
        config_map(t + "-{{ cluster.name }}"),
        cluster_role(t + "-{{ cluster.name }}"),
        config_map(t),
        target="management",
    )
    chart = fleet.chart("app", config_map(f"{t}-released"), volume_claim(t))
    shared = crd(group), namespace(t), deployment("hooks", t)
    a, b, unused = (
        provider(name, config_map(f"{t}-{name}"), shared=parts, family=family)
        for name, parts, family in (("a", shared, "f"), ("b", shared, "f"), ("aws", (), "aws"))
    )
    defined = document(
        "Cluster", "defined", manifests=[{"objects": [widget(group, "defined")]}], providers=["a"]
    )
    hub["spec"] |= {"allClusters": False, "clusterNames": ["edge-1", "edge-2"]}

    def placed(name, *clusters):
        return profile(name, cluster_role(t), clusterNames=list(clusters), releases=[release(t, chart)])

    one, two = cluster("edge-1"), cluster("edge-2")
    edits = [
        (
            one,
            two,
            hub,
            placed("renamed", "edge-1"),
            a,
            b,
            defined,
        ),  # unlisted, renamed, an unused provider goes
        (one, hub, placed("renamed", "edge-1"), a),  # two clusters retired, one instance of a family goes
        (one, hub),  # a profile and the last instance go
    ]
    fleet.write(one, two, hub, placed("placed", "edge-1", "edge-2"), a, b, unused, defined)
    fleet.up()
    fleet.run("git", "init", "--quiet")
    for documents in edits:
        fleet.run("git", "add", "Pulumi.yaml", "stacks", "charts")
        fleet.run(
            "git",
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "--quiet",
            "--message=base",
        )
        fleet.write(*documents)
        fleet.cli("plan", "--base", "HEAD", "--out", "plan.json")
        with management.writes() as on_hub, edge1.writes() as on_one, edge2.writes() as on_two:
            fleet.up()
        performed = [
            (cluster_name, name)
            for cluster_name, writes in (("management", on_hub), ("edge-1", on_one), ("edge-2", on_two))
            for _, name in writes.deleted
        ]
        planned = json.loads((fleet.root / "plan.json").read_text())["deletions"]
        assert planned and sorted(map(deleted_by, planned)) == sorted(performed)


def deleted_by(deletion):
    owner, target, _, kind, _, name = deletion["leaf"].split("/")
    cluster = owner if target == "cluster" else "management"
    if "inRelease" in deletion:
        return cluster, deletion["inRelease"]["name"]
    return cluster, f"sh.helm.release.v1.{name}.v1" if kind == "Release" else name


def test_up_with_a_plan_does_only_what_was_reviewed(fleet, edge1):
    first, second = config_map(fleet.name), config_map(f"{fleet.name}-b")
    fleet.write(cluster("edge-1"), profile("addons", first, second))
    fleet.cli("plan", "--out", "plan.json")
    fleet.cli("up", "--plan", "plan.json", "--yes")
    before = edge1.uids(first, second)

    fleet.write(cluster("edge-1"), profile("addons", first))
    assert "the files have changed" in fleet.cli("up", "--plan", "plan.json", "--yes", code=1)
    fleet.cli("plan", "--out", "plan.json")  # against no base, so it shows no deletion
    assert "would delete what the reviewed plan does not" in fleet.cli(
        "up", "--plan", "plan.json", "--yes", code=1
    )
    assert edge1.uids(first, second) == before


@pytest.mark.parametrize("secrets_provider", ["passphrase"])
def test_moving_clusters_between_shards_deletes_nothing(fleet, management, edge1, edge2):
    t = fleet.name
    fleet.pulumi("config", "set", "--secret", "token", "of-the-environment")
    plain, common = config_map(t, key='{{ secret("token") }}'), config_map(f"{t}-common")
    addons = profile("addons", plain, releases=[release(t, fleet.chart("app", config_map(f"{t}-released")))])
    documents = provider("infra", config_map(t)), addons, profile("hub", common, target="management")
    clusters = cluster("edge-1", providers=["infra"]), cluster("edge-2")

    def snapshot():
        return edge1.uids(plain), edge2.uids(plain), edge1.revisions(t), management.uids(plain, common)

    fleet.write(*clusters, *documents)
    fleet.up()
    before = snapshot()
    for count in (2, 3):
        fleet.write(*clusters, *documents, shards=count, maxDeletions=0)
        fleet.cli("up", "--yes")
        assert snapshot() == before and fleet.leaves() == [
            f"provider:infra/management//ConfigMap/default/{t}"
        ]

    fleet.cli("retire", "edge-1", "--yes")
    assert (
        edge1.lacks(plain) and edge2.uids(plain) == before[1] and management.uids(plain, common) == before[3]
    )
    fleet.cli("destroy", "--yes")
    assert edge2.lacks(plain) and management.lacks(plain, common)


def test_repository_and_oci_charts_install_with_patches(fleet, edge1):
    t = fleet.name
    fleet.variables["FLEETTREE_CACHE"] = str(fleet.root / "cache")
    fleet.variables["PATH"] += f":{programs.bin_directory()}"
    chart = packaged("app", "1.0.0", {"templates/a.yaml": json.dumps(config_map("{{ .Release.Name }}"))})
    patches = [
        {
            "target": {"name": f"{t}-oci"},
            "patch": [{"op": "add", "path": "/data/cluster", "value": "{{ cluster.name }}"}],
        }
    ]
    with ChartRepository() as repository, OciRegistry() as registry:
        repository.publish(chart)
        registry.publish(chart)
        releases = [
            {"name": f"{t}-{name}", "version": "1.0.0"} | server.source("app")
            for name, server in (("repo", repository), ("oci", registry))
        ]
        fleet.write(cluster("edge-1"), profile("addons", releases=releases, patches=patches))
        fleet.up()
        fleet.cli("lock")
    assert edge1.get(config_map(f"{t}-oci"))["data"] == {"key": "value", "cluster": "edge-1"}
    assert edge1.get(config_map(f"{t}-repo"))["data"] == {"key": "value"}
    revisions = edge1.revisions(f"{t}-oci")

    fleet.up()  # pinned and cached: no network, and no new revision
    assert edge1.revisions(f"{t}-oci") == revisions
    fleet.destroy()
    assert edge1.lacks(config_map(f"{t}-oci"), config_map(f"{t}-repo"))
