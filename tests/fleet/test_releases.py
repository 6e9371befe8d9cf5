"""A release's objects pass the same rules as manifests."""

import json

import pytest

from support.documents import (
    cluster,
    cluster_role,
    config_map,
    deployment,
    job,
    namespace,
    profile,
    release,
    volume_claim,
)


def hook(manifest, events):
    manifest["metadata"].setdefault("annotations", {})["helm.sh/hook"] = events
    return manifest


def test_an_upgrade_drops_objects_by_the_rules_and_has_exactly_the_files_values(fleet, edge1):
    t = fleet.name
    staying, dropped, replaced, moving = (
        config_map(f"{t}-{name}") for name in ("staying", "dropped", "replaced", "moving")
    )
    asked = config_map(f"{t}-asked", annotations={"helm.sh/resource-policy": "keep"})
    entering = config_map(f"{t}-entering")
    chart = fleet.chart("app", staying, dropped, replaced, moving, asked, volume_claim(t), namespace(t))
    fleet.write(cluster("edge-1"), profile("addons", entering, releases=[release(t, chart, values={"a": 1})]))
    fleet.up()
    edge1.delete(replaced)
    edge1.create(replaced)
    edge1.create(config_map("theirs", t))
    survivors = (
        staying,
        replaced,
        moving,
        entering,
        asked,
        volume_claim(t),
        namespace(t),
        config_map("theirs", t),
    )
    before = edge1.uids(*survivors)

    fleet.chart("app", staying, entering)
    fleet.write(cluster("edge-1"), profile("addons", moving, releases=[release(t, chart)]))
    with edge1.writes() as writes:
        result = fleet.up()
    assert writes.deleted == [("configmaps", f"{t}-dropped")] and edge1.uids(*survivors) == before
    assert f"kept PersistentVolumeClaim default/{t}" in result and f"kept Namespace {t}" in result
    assert json.loads(edge1.helm("get", "values", t, "--output=json")) in (None, {})
    assert f"{t}-dropped" in edge1.helm("get", "manifest", t, "--revision=1")
    assert "#fleettree" not in edge1.helm("get", "manifest", t, "--revision=1")
    assert all(edge1.marks(record)["fleettree.dev/fleet"] == f"{t}.dev" for record in edge1.records(t))

    fleet.destroy()
    assert edge1.lacks(staying, moving, entering) and edge1.uids(replaced, *survivors[4:]) == [
        before[1],
        *before[4:],
    ]


def test_a_release_that_changes_namespace_stays_whole(fleet, edge1):
    t = fleet.name
    chart = fleet.chart("app", cluster_role(t), config_map(t, None))
    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart)]))
    fleet.up()
    before = edge1.uids(cluster_role(t))

    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart, "kube-public")]))
    fleet.up()
    assert edge1.uids(cluster_role(t)) == before and edge1.uids(config_map(t, "kube-public"))
    assert edge1.lacks(config_map(t)) and edge1.records(t) == [] and len(edge1.records(t, "kube-public")) == 1

    for record in edge1.records(t, "kube-public"):  # and now its record is lost
        edge1.delete(record | {"apiVersion": "v1", "kind": "Secret"})
    fleet.destroy()
    assert edge1.lacks(cluster_role(t), config_map(t, "kube-public"))


def test_hooks_run_their_leftovers_go_and_a_failing_one_is_named(fleet, edge1):
    t = fleet.name
    setup, farewell = (
        hook(config_map(f"{t}-setup"), "pre-install"),
        hook(config_map(f"{t}-after"), "post-delete"),
    )
    drain = hook(job(f"{t}-drain", image="{{ .Values.image }}"), "pre-delete")
    chart = fleet.chart("app", config_map("{{ .Release.Name }}"), setup, drain, farewell)

    def write(image):
        fleet.write(
            cluster("edge-1"), profile("addons", releases=[release(t, chart, values={"image": image})])
        )

    write("always-fails")
    theirs = edge1.create(config_map(f"{t}-setup"))
    assert f"would replace ConfigMap default/{t}-setup" in fleet.up(code="failure")
    assert edge1.uid(setup) == theirs
    edge1.delete(setup)
    fleet.up()
    before = edge1.uids(config_map(t), setup)

    result = fleet.destroy(code="failure")
    assert f"the pre-delete hook {t}-drain of Release" in result and f"FLEETTREE_SKIP_HOOKS={t}" in result
    assert edge1.uids(config_map(t), setup) == before
    fleet.destroy(FLEETTREE_SKIP_HOOKS=t)
    assert edge1.lacks(config_map(t), setup, drain, farewell) and edge1.records(t) == []

    write("task")
    fleet.up()
    with edge1.writes() as writes:
        fleet.destroy()
    applied = [
        (verb == "delete", name) for verb, _, name in writes if name in (t, f"{t}-drain", f"{t}-after")
    ]
    assert (
        applied.index((False, f"{t}-drain")) < applied.index((True, t)) < applied.index((False, f"{t}-after"))
    )
    assert edge1.lacks(config_map(t), setup, drain, farewell)
    assert not [
        each
        for each in edge1.client.list("v1", "Secret", "default")
        if "fleettree-hooks" in each["metadata"]["name"]
    ]


@pytest.mark.parametrize("atomic", [True, False])
def test_a_failed_upgrade_rolls_back_or_is_removed_whole(fleet, edge1, atomic):
    t = fleet.name
    old, new = config_map(f"{t}-old"), config_map(f"{t}-new")
    chart = fleet.chart("app", deployment(t), old)
    fleet.write(cluster("edge-1"), profile("addons", releases=[release(t, chart)]))
    fleet.up()
    before = edge1.uids(deployment(t), old)

    fleet.chart("app", deployment(t, image="never-ready"), new, volume_claim(t))
    fleet.write(
        cluster("edge-1"),
        profile("addons", releases=[release(t, chart, wait=True, atomic=atomic, timeout="5s")]),
    )
    result = fleet.up(code="failure")
    assert edge1.uids(deployment(t), old) == before and edge1.lacks(new) == atomic
    image = edge1.get(deployment(t))["spec"]["template"]["spec"]["containers"][0]["image"]
    assert ("rolled back to revision 1" in result) == image.endswith("app:1") == atomic
    volume = edge1.uids(volume_claim(t))

    fleet.destroy()
    assert (
        edge1.lacks(deployment(t), old, new)
        and edge1.records(t) == []
        and edge1.uids(volume_claim(t)) == volume
    )


def test_an_unknown_field_in_a_chart_is_refused(fleet, edge1):
    misspelt = config_map(fleet.name) | {"dta": {"key": "value"}}
    fleet.write(
        cluster("edge-1"), profile("addons", releases=[release(fleet.name, fleet.chart("app", misspelt))])
    )
    assert ".dta: field not declared in schema" in fleet.up(code="failure")
    assert edge1.lacks(misspelt)
    fleet.destroy()
    assert edge1.records(fleet.name) == []
