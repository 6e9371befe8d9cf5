"""What holds for a manifest holds for a chart's object. Each test runs for both."""

import time

import pytest
from applying.bench import annotated

from support.documents import config_map, crd, deployment, manifest, namespace, volume_claim, webhook, widget
from support.planes import eventually

RECREATE = {"fleettree.dev/on-immutable": "recreate"}
RBAC = "rbac.authorization.k8s.io/v1"


def secret(name, **texts):
    return manifest("v1", "Secret", name, "default", stringData=texts)


def with_container(workload, **fields):
    workload["spec"]["template"]["spec"]["containers"][0] |= fields
    return workload


def container_of(live):
    return live["spec"]["template"]["spec"]["containers"][0]


def stateful_set(name, size="1Gi", **spec):
    template = volume_claim("data")
    template["spec"]["resources"]["requests"]["storage"] = size
    base = deployment(name, serviceName=name, volumeClaimTemplates=[template], **spec)
    return base | {"kind": "StatefulSet"}


def test_a_strangers_object_is_refused(bench, deliver, edge1):
    edge1.create(config_map(bench.name, key="theirs"))
    deliver(config_map(bench.name))
    with edge1.writes() as writes:
        assert "already exists and is not this fleet's" in bench.failing_up()
    assert writes == []


@pytest.mark.parametrize("adopt", ["own", "keep"])
def test_an_adopted_object_goes_or_stays_as_adopt_says(bench, deliver, edge1, adopt):
    uid = edge1.create(config_map(bench.name, key="theirs"))
    deliver(config_map(bench.name), adopt=adopt)
    bench.up()
    assert edge1.uid(config_map(bench.name)) == uid
    bench.destroy()
    assert edge1.uid(config_map(bench.name)) == (uid if adopt == "keep" else None)


def test_an_adopted_object_is_reported_as_adopted(bench, deliver, edge1):
    edge1.create(config_map(bench.name))
    deliver(config_map(bench.name), adopt="own")
    outcomes = bench.reported_up()
    assert outcomes[f"ConfigMap default/{bench.name}"] == "adopted"
    assert outcomes.get(f"Release default/{bench.name}", "created") == "created"


def test_a_field_that_the_files_drop_leaves_an_adopted_object(bench, deliver, edge1):
    edge1.create(config_map(bench.name, a="1", b="2", theirs="3"))
    for data in ({"a": "1", "b": "2"}, {"a": "1"}):
        deliver(config_map(bench.name, **data), adopt="own")
        bench.up()
    assert edge1.get(config_map(bench.name))["data"] == {"a": "1", "theirs": "3"}


def test_a_key_that_leaves_string_data_leaves_the_secret(bench, deliver, edge1):
    for texts in ({"kept": "a", "revoked": "b"}, {"kept": "a"}):
        deliver(secret(bench.name, **texts))
        bench.up()
    assert list(edge1.get(secret(bench.name))["data"]) == ["kept"]


@pytest.mark.parametrize("later", [{"replicas": 1}, {}], ids=["changed", "dropped"])
def test_an_ignored_field_keeps_its_live_value(bench, deliver, edge1, later):
    for spec in ({"replicas": 2}, later):
        deliver(deployment(bench.name, **spec), ignore=[{"paths": ["/spec/replicas"]}], wait=False)
        bench.up()
    assert edge1.get(deployment(bench.name))["spec"]["replicas"] == 2


@pytest.mark.parametrize("path", ["/stringData", "/stringData/token"])
def test_an_ignored_text_of_a_secret_keeps_its_live_value(bench, deliver, edge1, path):
    deliver(secret(bench.name, token="fill me in"), ignore=[{"paths": [path]}])
    bench.up()
    edge1.patch(secret(bench.name), {"data": {"token": "cmVhbA=="}})
    deliver(annotated(secret(bench.name, token="fill me in"), {"new": "yes"}), ignore=[{"paths": [path]}])
    bench.up(refresh=True)
    assert edge1.get(secret(bench.name))["data"] == {"token": "cmVhbA=="}


def test_an_ignored_field_of_a_container_that_leaves_the_files_keeps_its_value(bench, deliver, edge1):
    limits = {"limits": {"cpu": "2"}}
    ignore = [{"paths": ["/spec/template/spec/containers/*/resources/limits"]}]
    for fields in ({"resources": limits}, {}):
        deliver(with_container(deployment(bench.name), **fields), ignore=ignore, wait=False)
        bench.up()
    assert container_of(edge1.get(deployment(bench.name)))["resources"] == limits


def test_a_patch_reaches_the_items_of_a_list_with_an_anchor(bench, edge1):
    t = bench.name
    text = (
        "apiVersion: v1\nkind: List\nitems:\n"
        f"- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {t}-a}}, data: &same {{key: value}}}}\n"
        f"- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {t}-b}}, data: *same}}\n"
    )
    patch = {"target": {"name": f"{t}-b"}, "patch": [{"op": "add", "path": "/data/more", "value": "x"}]}
    bench.release(text, profile={"patches": [patch]})
    bench.up()
    assert edge1.get(config_map(f"{t}-a"))["data"] == {"key": "value"}
    assert edge1.get(config_map(f"{t}-b"))["data"] == {"key": "value", "more": "x"}


def test_a_patch_that_fails_on_a_charts_object_names_the_object_and_the_path(bench, edge1):
    patch = {"target": {"kind": "ConfigMap"}, "patch": [{"op": "remove", "path": "/spec/nothing"}]}
    bench.release(config_map(bench.name), profile={"patches": [patch]})
    assert f"ConfigMap default/{bench.name}: operation 1 (remove /spec/nothing)" in bench.failing_up()
    assert edge1.records(bench.name) == []


def test_an_immutable_change_is_refused_by_name(bench, deliver, edge1):
    deliver(deployment(bench.name), wait=False)
    bench.up()
    before = edge1.uids(deployment(bench.name))
    deliver(deployment(bench.name, app="other"), wait=False)
    assert "spec.selector cannot be changed in place" in bench.failing_up()
    assert edge1.uids(deployment(bench.name)) == before


def test_an_immutable_change_recreates_an_object_that_asks_for_it(bench, deliver, edge1):
    for key in ("one", "two"):
        deliver(config_map(bench.name, annotations=RECREATE, key=key) | {"immutable": True})
        bench.up()
    assert edge1.get(config_map(bench.name))["data"] == {"key": "two"}


def owned_claim(bench, deliver, edge1, annotations):
    """Deploys a StatefulSet whose claim the garbage collector would take with it."""
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
    deliver(annotated(stateful_set(bench.name, **policy), annotations))
    bench.up()
    claim = volume_claim(f"data-{bench.name}-0")
    eventually(lambda: edge1.get(claim)["metadata"].get("ownerReferences"))
    return claim, policy


def test_a_recreate_that_would_take_a_volume_along_is_refused(bench, deliver, edge1):
    claim, policy = owned_claim(bench, deliver, edge1, RECREATE)
    before = edge1.uids(claim, stateful_set(bench.name))
    deliver(annotated(stateful_set(bench.name, "2Gi", **policy), RECREATE))
    assert f"PersistentVolumeClaim default/data-{bench.name}-0" in bench.failing_up()
    assert edge1.uids(claim, stateful_set(bench.name)) == before


def test_a_removal_that_would_take_a_volume_along_keeps_its_owner(bench, deliver, edge1):
    claim, _ = owned_claim(bench, deliver, edge1, {})
    before = edge1.uids(claim, stateful_set(bench.name))
    assert f"kept StatefulSet default/{bench.name}" in bench.destroy()
    assert edge1.uids(claim, stateful_set(bench.name)) == before


@pytest.mark.parametrize(
    ("make", "field", "kind"),
    [(deployment, "strategy", "Recreate"), (stateful_set, "updateStrategy", "OnDelete")],
)
def test_a_workload_can_leave_the_default_strategy_and_come_back(bench, deliver, edge1, make, field, kind):
    seen = []
    for spec in ({}, {field: {"type": kind}}, {}):
        deliver(make(bench.name, **spec), wait=False)
        bench.up()
        seen.append(edge1.get(make(bench.name)))
    assert [each["spec"][field]["type"] for each in seen] == ["RollingUpdate", kind, "RollingUpdate"]
    assert len({each["metadata"]["uid"] for each in seen}) == 1


def test_an_env_name_may_appear_twice_through_every_change(bench, deliver, edge1):
    for values in (["default", "mine"], ["default", "other"], ["only"], ["one", "two"], []):
        env = [{"name": "MODE", "value": each} for each in values]
        deliver(with_container(deployment(bench.name), env=env), wait=False)
        bench.up()
        assert container_of(edge1.get(deployment(bench.name))).get("env", []) == env


def test_a_repeated_env_name_is_no_drift(bench, deliver, edge1):
    env = [{"name": "MODE", "value": each} for each in ("default", "mine")]
    deliver(with_container(deployment(bench.name), env=env, resources={"limits": {"cpu": "1000m"}}))
    bench.up()
    with edge1.writes() as writes:
        bench.up(refresh=True)
    assert writes == []


def test_an_aggregated_role_is_no_drift(bench, deliver, edge1):
    t = bench.name
    rule = {"clusterRoleSelectors": [{"matchLabels": {"part-of": t}}]}
    whole = manifest(RBAC, "ClusterRole", t, aggregationRule=rule, rules=[])
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    deliver(whole, manifest(RBAC, "ClusterRole", f"{t}-pods", labels={"part-of": t}, rules=rules))
    bench.up()
    eventually(lambda: edge1.get(whole).get("rules"))
    with edge1.writes() as writes:
        bench.up(refresh=True)
    assert writes == []


def test_an_injected_ca_bundle_is_no_drift(bench, deliver, edge1):
    registration = webhook(bench.name, "nobody")
    registration["webhooks"][0]["clientConfig"]["caBundle"] = ""
    deliver(registration)
    bench.up()
    hooks = edge1.get(registration)["webhooks"]
    hooks[0]["clientConfig"]["caBundle"] = "Y2E="
    edge1.patch(registration, {"webhooks": hooks})
    with edge1.writes() as writes:
        bench.up(refresh=True)
    assert writes == []


def test_drift_is_repaired_by_a_refresh(bench, deliver, edge1):
    deliver(config_map(bench.name))
    bench.up()
    edge1.patch(config_map(bench.name), {"data": {"key": "edited"}})
    bench.up(refresh=True)
    assert edge1.get(config_map(bench.name))["data"] == {"key": "value"}


def test_what_others_need_is_written_first(bench, deliver, edge1):
    t = bench.name
    token = annotated(secret(f"{t}-a"), {"kubernetes.io/service-account.name": f"{t}-z"})
    deliver(deployment(t), token, manifest("v1", "ServiceAccount", f"{t}-z", "default"), wait=False)
    with edge1.writes() as writes:
        bench.up()
    written = [resource for _, resource, name in writes if name and name.startswith(t)]
    assert written == ["serviceaccounts", "secrets", "deployments"]


def test_a_custom_resource_may_stand_beside_its_definition(bench, deliver, edge1):
    group = f"{bench.name}.example.com"
    deliver(widget(group, "first"), crd(group))
    bench.up()
    assert edge1.uid(widget(group, "first"))
    bench.destroy()
    assert edge1.lacks(crd(group))


def test_a_cluster_scoped_custom_resource_survives_losing_its_ignored_namespace(bench, deliver, edge1):
    group = f"{bench.name}.example.com"
    definition = crd(group)
    definition["spec"]["scope"] = "Cluster"
    edge1.create(definition)
    deliver(widget(group, "one", "kube-public"))
    bench.up()
    before = edge1.uids(widget(group, "one", None))
    deliver(widget(group, "one", None))
    bench.up()
    assert edge1.uids(widget(group, "one", None)) == before


def test_an_api_that_is_down_holds_back_a_namespace_by_name_and_with_a_way_out(bench, deliver, edge1):
    group = f"{bench.name}.example.com"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": {"name": "nobody", "namespace": "default"}, "insecureSkipTLSVerify": True}
    down = manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec)
    deliver(namespace(bench.name), config_map(bench.name))
    bench.up()
    edge1.create(down)
    try:
        eventually(lambda: edge1.get(down).get("status", {}).get("conditions"))
        bench.nothing()
        errors = bench.failing_up()
        assert f"Namespace {bench.name} on edge-1 is not deleted" in errors
        assert "fleettree.dev/on-removal: keep" in errors
        assert edge1.lacks(config_map(bench.name))
        edge1.patch(
            namespace(bench.name), {"metadata": {"annotations": {"fleettree.dev/on-removal": "keep"}}}
        )
        assert f"kept Namespace {bench.name}" in bench.up()
    finally:
        edge1.delete(down)


def test_a_paused_deployment_is_ready(bench, deliver, edge1):
    for image, paused in (("app:1", False), ("app:2", True)):
        deliver(deployment(bench.name, image=image, paused=paused))
        bench.up()
    assert container_of(edge1.get(deployment(bench.name)))["image"].endswith("app:2")


def test_a_crash_loop_ends_the_wait_with_its_name(bench, deliver):
    deliver(deployment(bench.name, image="always-fails"), timeout="10m")
    assert "CrashLoopBackOff" in bench.failing_up()


def test_the_crashing_pods_of_the_version_before_do_not_end_a_wait(bench, deliver):
    deliver(deployment(bench.name, image="always-fails"), wait=False)
    bench.up()
    time.sleep(0.5)
    deliver(deployment(bench.name, minReadySeconds=5))
    bench.up()


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_pods_that_the_server_denies_end_the_wait_in_its_words(bench, edge1, kind):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    space = manifest("v1", "Namespace", bench.name, labels=labels)
    bench.manifests(space, deployment("web", bench.name) | {"kind": kind}, timeout="10m")
    assert "violates PodSecurity" in bench.failing_up()


def test_a_quota_that_denies_the_pods_ends_the_wait_in_its_words(bench, deliver, edge1):
    t = bench.name
    quota = manifest("v1", "ResourceQuota", "none", t, spec={"hard": {"pods": "0"}})
    edge1.create(namespace(t))
    edge1.create(quota)
    # The sandbox runs no quota controller to write this.
    used_up = {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}
    edge1.client.patch("v1", "ResourceQuota", "none", t, used_up, "status")
    deliver(deployment("web", t), timeout="10m")
    assert "exceeded quota" in bench.failing_up()
