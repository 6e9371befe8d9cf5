"""What a run says that it will do, and that it did, is what the API servers saw."""

import re

from support.documents import cluster, config_map, job, namespace, profile, release, volume_claim


def test_what_is_reported_as_deleted_is_what_the_audit_log_shows(fleet, management, edge1):
    t = fleet.name
    plain, replaced, adopted, vanished, released = (
        config_map(f"{t}-{each}") for each in ("plain", "replaced", "adopted", "vanished", "released")
    )
    marked = config_map(f"{t}-marked", annotations={"argocd.argoproj.io/sync-options": "Prune=false"})
    shared = config_map(f"{t}-shared")
    edge1.create(adopted)
    edge1.create(namespace(t))
    chart = fleet.chart("app", released, volume_claim(t))
    addons = profile(
        "addons",
        *(plain, replaced, adopted, vanished, marked, namespace("default")),
        releases=[release(t, chart, t)],
        adopt="keep",
        clusterNames=["edge-1"],
    )
    fleet.write(cluster("edge-1"), cluster("edge-2"), addons, profile("hub", shared, target="management"))
    assert "1 borrowed" in fleet.cli("up", "--yes")
    edge1.delete(vanished)
    edge1.delete(replaced)
    edge1.create(replaced)
    staying = replaced, adopted, marked, volume_claim(t), namespace(t), namespace("default")
    before = edge1.uids(*staying)

    with edge1.writes() as on_edge, management.writes() as on_hub:
        result = fleet.cli("destroy", "--yes")

    reported = re.findall(r"(?m)^\S+: deleted \S+ \S+/(\S+) on ", result.stdout)
    audited = [
        re.sub(r"sh.helm.release.v1.(.*).v1", r"\1", name) for _, name in on_edge.deleted + on_hub.deleted
    ]
    assert sorted(reported) == sorted(audited) == [t, f"{t}-plain", f"{t}-released", f"{t}-shared"]
    assert "4 deleted, 6 kept, 1 already gone for edge-1" in result
    assert f"kept ConfigMap default/{t}-marked on edge-1: it is annotated argocd" in result
    assert f"kept Namespace {t} on edge-1: it was there before" in result
    assert edge1.uids(*staying) == before


def test_a_rename_is_a_move_and_a_detach_is_no_deletion(fleet, edge1):
    addon = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", addon))
    fleet.up()
    before = edge1.uids(addon)
    fleet.write(cluster("renamed", "edge-1"), profile("addons", addon))

    assert fleet.cli("preview").stdout.endswith("\n1 to move for renamed.\n")
    assert fleet.cli("up", "--yes").stdout.endswith("\n1 moved for renamed.\n")
    assert fleet.cli("destroy", "--detach", "--yes").stdout.endswith("\n1 detached for renamed.\n")
    assert edge1.uids(addon) == before


def test_a_failed_hook_after_an_upgrade_is_not_reported_as_no_changes(fleet):
    def write(*objects):
        releases = [release(fleet.name, fleet.chart("app", *objects))]
        fleet.write(cluster("edge-1"), profile("addons", releases=releases, timeout="20s"))

    write(config_map(fleet.name))
    fleet.up()
    hook = job(fleet.name, image="always-fails", annotations={"helm.sh/hook": "post-upgrade"})
    write(config_map(fleet.name, key="new"), hook)

    assert fleet.cli("up", "--yes", code=1).stdout.endswith("1 left unfinished for edge-1; FAILED: edge-1.\n")


def test_plain_pulumi_names_what_it_will_delete_and_keep(fleet):
    t = fleet.name
    fleet.write(cluster("edge-1"), profile("addons", config_map(t), volume_claim(t)))
    fleet.up()
    fleet.write(cluster("edge-1"))

    for result in (fleet.pulumi("preview"), fleet.up()):
        assert f"will delete ConfigMap default/{t} on edge-1" in result
        assert f"will keep PersistentVolumeClaim default/{t} on edge-1 (it is a volume" in result
