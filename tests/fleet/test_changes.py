"""Updates, refreshes, and the order of removal."""

import json

import pytest

from support.documents import (
    cluster,
    config_map,
    crd,
    deployment,
    job,
    manifest,
    profile,
    release,
    webhook,
    widget,
)
from support.planes import eventually


@pytest.mark.parametrize("granularity", ["object"])
def test_preview_names_changed_fields_and_refresh_repairs_hand_edits(fleet, edge1):
    t = fleet.name
    edited, deleted, inside, other = (
        config_map(t),
        config_map(f"{t}-b"),
        config_map(f"{t}-inside"),
        config_map(f"{t}-other"),
    )
    web = deployment(t, replicas=1)
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1000m"}}
    scaled = deployment(f"{t}-scaled", replicas=1)
    chart = fleet.chart("app", config_map(f"{t}-inside", key="{{ .Values.colour }}"), other, scaled)
    ignore = [{"paths": ["/spec/replicas"]}]

    def write(colour):
        addons = profile(
            "addons",
            config_map(t, key=colour),
            deleted,
            web,
            ignore=ignore,
            releases=[release(t, chart, values={"colour": colour, "same": 1})],
        )
        fleet.write(cluster("edge-1"), addons)

    write("red")
    fleet.up()
    for each in (web, scaled):
        edge1.patch(each, {"spec": {"replicas": 3}})
    assert "0 differences" in fleet.cli("drift", "--exit-code")
    write("blue")
    preview = fleet.pulumi("preview", "--diff")
    assert (
        '~ key: "red" => "blue"' in preview
        and "~ colour: [secret] => [secret]" in preview
        and "~ same" not in preview
    )
    write("red")

    before = edge1.uids(edited, inside)
    for each in (edited, inside):
        edge1.patch(each, {"data": {"key": "by hand"}})
    for each in (deleted, other):
        edge1.delete(each)
    found = json.loads(fleet.cli("drift", "--exit-code", "--format", "json", code=3).stdout)["findings"]
    assert sorted(each["problem"] for each in found) == [
        f"ConfigMap default/{t}-inside differs in data.key",
        f"ConfigMap default/{t}-other is missing",
        "differs in data.key",
        "is missing",
    ]
    refresh = fleet.pulumi("refresh", "--preview-only", "--diff")
    assert "by hand" in refresh and "1 to delete" in refresh and "2 to update" in refresh

    fleet.cli("up", "--refresh", "--yes")
    assert edge1.uids(edited, inside) == before and edge1.uids(deleted, other)
    assert edge1.get(edited)["data"] == edge1.get(inside)["data"] == {"key": "red"}
    assert [edge1.get(each)["spec"]["replicas"] for each in (web, scaled)] == [3, 3]
    assert "0 differences" in fleet.cli("drift", "--exit-code")


def test_an_immutable_change_is_refused_unless_the_object_opts_in(fleet, edge1):
    t = fleet.name
    fleet.write(cluster("edge-1"), profile("addons", deployment(t)))
    fleet.up()
    before = edge1.uids(deployment(t))

    fleet.write(cluster("edge-1"), profile("addons", deployment(t, app="other")))
    assert "spec.selector cannot be changed in place" in fleet.up(code="failure")
    assert edge1.uids(deployment(t)) == before

    opted_in = deployment(t, app="other", annotations={"fleettree.dev/on-immutable": "recreate"})
    fleet.write(cluster("edge-1"), profile("addons", opted_in))
    with edge1.writes() as writes:
        fleet.up()
    assert [verb for verb, _, _ in writes] == ["patch", "delete", "patch"] and edge1.uids(opted_in) != before
    fleet.destroy()
    assert edge1.lacks(opted_in)


def test_custom_resources_go_first_then_webhooks_then_controllers_then_crds(fleet, edge1):
    t = fleet.name
    charted, plain = f"charted.{t}.example.com", f"plain.{t}.example.com"
    chart = fleet.chart("operator", deployment(t), webhook(t, t), crds=[crd(charted)])
    operator = crd(plain), deployment(f"{t}-plain"), webhook(f"{t}-plain", t), widget(plain, "plain")
    # These keep every stage of the profile alive, so that no marker between stages would go by itself.
    staying = (
        crd(f"stays.{t}.example.com"),
        config_map(t),
        webhook(f"{t}-stays", t),
        widget(f"stays.{t}.example.com", "stays"),
    )
    users = profile("users", widget(charted, "charted"), dependsOn=["operator"])
    fleet.write(
        cluster("edge-1"),
        profile("operator", releases=[release(t, chart)]),
        users,
        profile("mixed", *operator, *staying),
    )
    fleet.up()
    before = edge1.uids(*staying)

    fleet.write(cluster("edge-1"), profile("mixed", *staying))
    with edge1.writes() as writes:
        fleet.up()
    for group, resource, name in ((charted, "charted", t), (plain, "plain", f"{t}-plain")):
        order = [
            ("widgets", resource),
            ("validatingwebhookconfigurations", name),
            ("deployments", name),
            ("customresourcedefinitions", f"widgets.{group}"),
        ]
        assert [each for each in writes.deleted if each in order] == order
    assert edge1.lacks(crd(charted), *operator) and edge1.uids(*staying) == before
    assert "No changes" in fleet.cli("up")


def test_a_stuck_delete_explains_itself_and_a_leftover_is_never_bound_to(fleet, edge1):
    t, finalizer = fleet.name, "fleet.addons.cluster.x-k8s.io"
    held = widget(f"{t}.example.com", "held")
    edge1.create(crd(f"{t}.example.com"))
    fleet.write(cluster("edge-1"), profile("addons", held, timeout="2s"), deleteTimeout="1s")
    fleet.up()
    assert "finalizers" not in edge1.get(held)["metadata"]
    edge1.patch(held, {"metadata": {"finalizers": [finalizer]}})
    old = edge1.uid(held)

    result = fleet.retire("edge-1", code="failure")
    assert "Widget default/held on edge-1 is still being deleted" in result
    assert (
        f"{finalizer} (set by sandbox)" in result
        and f"retire edge-1 --release-finalizer {finalizer}" in result
    )

    fleet.write(cluster("again", "edge-1"), profile("addons", held, timeout="1s"), deleteTimeout="1s")
    with edge1.writes() as writes:
        assert "is still being deleted" in fleet.up(code="failure")
    assert writes == [] and edge1.uid(held) == old

    fleet.cli("retire", "edge-1", "--release-finalizer", finalizer, "--yes")
    assert edge1.lacks(held)
    fleet.up()
    assert edge1.uids(held) != [old]


def test_a_job_that_removes_itself_is_no_drift_and_does_not_run_again(fleet, edge1):
    task = job(fleet.name, ttlSecondsAfterFinished=0)
    left = profile("left", config_map(fleet.name), stopMatchingBehavior="LeavePolicies", dependsOn=["addons"])
    fleet.write(cluster("edge-1"), profile("addons", task), left)
    fleet.up()
    eventually(lambda: edge1.lacks(task))
    before = edge1.uids(config_map(fleet.name))

    fleet.write(cluster("lisbon", "edge-1", previousNames=["edge-1"]), profile("addons", task))
    with edge1.writes() as writes:
        assert "LeavePolicies" in fleet.up("--refresh")
        assert "0 differences" in fleet.cli("drift", "--exit-code")
        fleet.destroy()
    assert writes == [("patch", "configmaps", fleet.name)] and edge1.uids(config_map(fleet.name)) == before


def test_the_server_and_helm_get_what_kubectl_and_helm_would_send(fleet, edge1):
    t, group = fleet.name, f"{fleet.name}.example.com"
    spec = "{date: 2024-01-02, flag: y, octal: 0o14, big: 9007199254740993, time: 12:30:45, "
    spec += "none: [], __x: {}, face: 😀}"
    listed = "apiVersion: v1\nkind: List\nitems:\n"
    listed += f"- {{apiVersion: {group}/v1, kind: Widget, metadata: {{name: w}}, spec: {spec}}}\n"
    fleet.file("list.yaml", "\ufeff" + f"---\n# nothing\n---\n{listed}".replace("\n", "\r\n"))
    dump = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {t}}}\n"
    dump += "data: {values: {{ toJson .Values | quote }} }\n"
    chart = fleet.chart("app", dump, values={"gone": "default", "list": [1], "map": {"a": 1}})
    values = {
        "gone": None,
        "list": [],
        "map": {},
        "yes": "{{ vars.answer }}",
        "version": "{{ vars.version }}",
        "face": "😀",
    }
    secret = manifest("v1", "Secret", t, "default", stringData={"a": "1", "b": "2"})
    addons = profile(
        "addons",
        crd(group),
        secret,
        manifests=[{"path": "list.yaml"}],
        releases=[release(t, chart, values=values)],
    )
    fleet.write(cluster("edge-1"), addons, vars={"answer": "yes", "version": "1.10"})
    fleet.up()

    expected = {"date": "2024-01-02", "flag": True, "octal": 12, "big": 9007199254740993, "time": "12:30:45"}
    assert edge1.get(widget(group, "w"))["spec"] == expected | {"none": [], "__x": {}, "face": "😀"}
    seen = json.loads(edge1.get(config_map(t))["data"]["values"])
    assert seen == {"list": [], "map": {"a": 1}, "yes": "yes", "version": "1.10", "face": "😀"}

    del secret["stringData"]["b"]
    fleet.write(cluster("edge-1"), addons, vars={"answer": "yes", "version": "1.10"})
    fleet.up()
    assert edge1.get(secret)["data"] == {"a": "MQ=="}
