import base64
import json

import pytest
from applying.bench import hook, store_records_in

from fleettree.live.comparing import manifest_lines, release_lines
from fleettree.runner.project import Project
from support.documents import cluster, config_map, deployment, manifest, profile, release, service


@pytest.fixture(params=["manifests", "chart"])
def deliver(request, lookout):
    return lookout.release if request.param == "chart" else lookout.manifests


def sized(name, cpu, *env):
    workload = deployment(name, replicas=0)
    container = workload["spec"]["template"]["spec"]["containers"][0]
    container |= {"resources": {"limits": {"cpu": cpu}}, "env": [{"name": each, "value": ""} for each in env]}
    return workload


def test_a_hand_edit_is_shown_with_both_values_and_nothing_is_written(lookout, deliver, edge1):
    deliver(settings := config_map(lookout.name, colour="red"))
    lookout.up()
    lookout.edit_by_hand(settings, {"data": {"colour": "blue"}})
    with edge1.writes() as writes:
        assert lookout.changed_fields() == {"data.colour": ("blue", "red")}
        assert lookout.invoke("diff", "--exit-code").exit_code == 3
    assert writes == []


def test_a_field_that_the_files_drop_is_a_difference_and_its_value_is_not_shown(lookout, deliver):
    deliver(config_map(lookout.name, a="1", b="was a secret"))
    lookout.up()
    deliver(config_map(lookout.name, a="1"))
    assert lookout.changed_fields() == {"data.b": ("(not shown)", None)}
    assert lookout.verdict()[0] is False


def test_what_the_server_spells_otherwise_is_no_difference(lookout, deliver):
    deliver(sized(lookout.name, "1000m", "EMPTY"), service(lookout.name))
    lookout.up()
    assert lookout.invoke("diff", "--exit-code").exit_code == 0


def test_drift_names_a_field_that_was_added_by_hand(lookout, deliver):
    deliver(settings := config_map(lookout.name))
    lookout.up()
    lookout.edit_by_hand(settings, {"data": {"extra": "1"}, "metadata": {"labels": {"debug": "on"}}})
    (finding,) = lookout.data("drift", "--exit-code")["findings"]
    assert finding["problem"].endswith("added by hand: data.extra, metadata.labels.debug (kubectl-edit)")


def test_a_user_who_may_only_read_gets_the_same_differences(lookout, edge1):
    t, rbac = lookout.name, "rbac.authorization.k8s.io"
    lookout.manifests(sized(t, "1000m"), config_map(t, a="1", b="2"))
    lookout.up()
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    edge1.create(manifest(f"{rbac}/v1", "ClusterRole", t, rules=rules))
    role, users = {"apiGroup": rbac, "kind": "ClusterRole", "name": t}, [{"kind": "User", "name": t}]
    edge1.create(manifest(f"{rbac}/v1", "ClusterRoleBinding", t, roleRef=role, subjects=users))
    lookout.edit_kubeconfig(lambda config: [each["user"].update({"as": t}) for each in config["users"]])
    lookout.manifests(sized(t, "1000m"), config_map(t, a="2"))
    assert lookout.changed_fields() == {"data.a": ("1", "2"), "data.b": ("(not shown)", None)}
    assert lookout.data("diff")["refusals"] == []


def test_changes_are_folded_across_clusters(lookout):
    def write(version):
        addons = profile("addons", config_map(lookout.name, url=f"{version}/{{{{ cluster.name }}}}"))
        lookout.write(cluster("edge-1"), cluster("edge-2"), addons)

    write("v1")
    lookout.up()
    write("v2")
    (change,) = lookout.data("diff")["changes"]
    assert change["clusters"] == ["edge-1", "edge-2"]
    assert change["fields"] == [{"path": "data.url", "before": "v1/<cluster>", "after": "v2/<cluster>"}]


def test_an_upgrade_shows_its_values_and_what_it_adds_changes_and_drops(lookout):
    t = lookout.name
    staying = config_map(t, size="{{ .Values.size }}")
    lookout.release(staying, config_map(f"{t}-old"), values={"size": "s"})
    lookout.up()
    lookout.release(staying, config_map(f"{t}-new"), values={"size": "m"})
    found = lookout.data("diff")
    assert [each["inRelease"]["name"] for each in found["deletions"]] == [f"{t}-old"]
    assert [each["subject"] for each in found["creations"]] == [
        f"ConfigMap default/{t}-new in Release default/{t}"
    ]
    assert lookout.changed_fields() == {"values.size": ("s", "m"), "data.size": ("s", "m")}


def test_a_strangers_object_is_refused_in_the_words_of_up(lookout, deliver, edge1):
    edge1.create(config_map(lookout.name))
    deliver(config_map(lookout.name))
    (refusal,) = lookout.data("diff")["refusals"]
    assert refusal.removesuffix(" (cluster edge-1)") in lookout.failing_up()


def test_a_hook_that_would_replace_a_strangers_object_is_refused(lookout, edge1):
    edge1.create(config_map(lookout.name))
    lookout.release(hook(config_map(lookout.name), "pre-install"))
    (refusal,) = lookout.data("diff")["refusals"]
    assert "which that release did not make" in refusal


def test_an_immutable_field_is_refused(lookout):
    lookout.manifests(deployment(lookout.name, replicas=0))
    lookout.up()
    lookout.manifests(deployment(lookout.name, app="other", replicas=0))
    (refusal,) = lookout.data("diff")["refusals"]
    assert "field is immutable" in refusal


def test_a_guard_that_would_stop_up_is_shown(lookout):
    lookout.manifests(config_map(lookout.name))
    lookout.up()
    lookout.write(cluster("edge-1"), maxDeletions=0)
    found = lookout.data("diff")
    assert [each["subject"] for each in found["deletions"]] == [f"ConfigMap default/{lookout.name}"]
    assert "maxDeletions allows 0" in found["refusals"][0]


def test_an_adoption_shows_what_it_changes_and_deletes_and_up_then_does_that(lookout, edge1):
    t = lookout.name
    before = sized(t, "1", "GOES"), config_map(t, a="1", b="2"), config_map(f"{t}-lost")
    lookout.install_by_hand(edge1, *before)
    lookout.release(sized(t, "1"), config_map(t, a="3"), profile={"adopt": "own"})
    with edge1.writes() as writes:
        found, fields = lookout.data("diff"), lookout.changed_fields()
    assert writes == []
    assert [each["inRelease"]["name"] for each in found["deletions"]] == [f"{t}-lost"]
    assert found["changes"][0]["remark"] == "adopted, with adopt: own"
    assert fields == {
        "data.a": ("1", "3"),
        "data.b": ("2", None),
        "spec.template.spec.containers[name=main].env": ([{"name": "GOES"}], None),
    }
    lookout.up()
    assert edge1.lacks(before[2])
    assert lookout.invoke("diff", "--exit-code").exit_code == 0


def test_an_adoption_is_foreseen_though_the_records_are_in_another_namespace(lookout, edge1):
    t = lookout.name
    staying, lost = config_map(t), config_map(f"{t}-lost")
    leftover = hook(config_map(f"{t}-hook"), "post-install,post-upgrade")
    lookout.install_by_hand(edge1, staying, lost, leftover)
    store_records_in(edge1, t, t)
    before = edge1.uids(staying)
    lookout.release(staying, leftover, profile={"adopt": "own"})

    with edge1.writes() as writes:
        found = lookout.data("diff")
    assert (writes, found["refusals"]) == ([], [])
    assert [each["inRelease"]["name"] for each in found["deletions"]] == [f"{t}-lost"]
    assert found["changes"][0]["remark"] == "adopted, with adopt: own"

    lookout.up()
    assert edge1.lacks(lost)
    assert edge1.uids(staying) == before


def test_the_lines_for_a_preview_show_only_what_is_public(lookout):
    t, chart_map = (
        lookout.name,
        config_map(lookout.name, open="{{ .Chart.Version }}", hidden="{{ .Values.key }}"),
    )
    lookout.release(chart_map, values={"key": "hunter2"})
    lookout.up()
    lookout.release(chart_map, values={"key": "hunter3"})
    lookout.file("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 0.2.0}")
    body = next(leaf.body for _, leaf in Project(lookout.root, "dev").plan().leaves())
    assert release_lines(lookout.api(), lookout.root, body, body | {"values": {}}) == [
        f"~ ConfigMap default/{t}",
        "!     data.hidden: a secret value changes",
        '-     data.open: "0.1.0"',
        '+     data.open: "0.2.0"',
    ]
    new = config_map(f"{t}-new")
    assert manifest_lines(lookout.api(), new, new) == [f"+ ConfigMap default/{t}-new"]


def test_the_checksum_of_a_secret_is_not_shown_in_a_chart(lookout):
    workload = deployment(lookout.name, replicas=0)
    workload["spec"]["template"]["spec"]["volumes"] = [
        {"name": "key", "secret": {"secretName": lookout.name}}
    ]
    releases = [release(lookout.name, lookout.chart("app", workload))]

    def write(password):
        secret = manifest("v1", "Secret", lookout.name, "default", stringData={"key": password})
        lookout.addons(secret, releases=releases, reload=True)

    write("1234")
    lookout.up()
    write("4321")

    shown = [values for path, values in lookout.changed_fields().items() if "config-checksum" in path]
    assert shown == [("(secret)", "(secret)")]


def test_no_format_shows_a_secret_of_the_files_or_of_the_cluster(fleet, edge1):
    t, token = fleet.name, "{{ secret('token') }}"
    chart = fleet.chart(
        "app", config_map(f"{t}-in", sum="{{ .Values.key | b64enc }}", size="{{ .Values.size }}")
    )

    def write(literal, size, moved):
        secret = manifest("v1", "Secret", t, "default", stringData={"key": literal})
        releases = [release(t, chart, values={"key": token, "size": size})]
        objects = secret, config_map(t, url=f"db://{token}"), config_map(f"{t}-moved", key=moved)
        fleet.write(cluster("edge-1"), profile("addons", *objects, releases=releases))

    fleet.pulumi("config", "set-all", "--secret", "token=hunter2-old", "--secret", "other=hunter2-other")
    write("hunter2-literal", "small", "{{ secret('other') }}")
    fleet.up()
    fleet.pulumi("config", "set", "--secret", "token", "hunter2-new")
    write("hunter2-edited", "large", "public")

    shown = fleet.cli("diff", "--format", "json").stdout
    fields = {f["path"]: (f["before"], f["after"]) for c in json.loads(shown)["changes"] for f in c["fields"]}
    assert fields["data.size"] == ("small", "large")
    assert fields["data.url"] == fields["data.sum"] == fields["values.key"] == ("(secret)", "(secret)")
    shown += fleet.cli("status", "--format", "html").stdout
    assert "hunter2" not in shown
    assert base64.b64encode(b"hunter").decode() not in shown


def test_preview_shows_a_refusal_and_what_an_adoption_changes(fleet, edge1):
    refused, adopted = config_map(fleet.name), config_map(f"{fleet.name}-adopted", key="theirs")
    edge1.create(refused)
    edge1.create(adopted)
    taking = profile("taking", config_map(f"{fleet.name}-adopted", key="ours"), adopt="keep")
    fleet.write(cluster("edge-1"), profile("asking", refused), taking)
    with edge1.writes() as writes:
        result = fleet.cli("preview", code=1)
    assert f"ConfigMap default/{fleet.name} on edge-1 already exists and is not this fleet's" in result
    assert '(adopted, with adopt: keep) - data.key: "theirs" + data.key: "ours"' in result
    assert writes == []
