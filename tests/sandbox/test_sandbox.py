"""One cluster of its own serves all of these tests, since they stop it and take it down."""

import base64
import json
import os
import subprocess
import sys

import pytest

from fleettree import programs
from fleettree.errors import FleetError
from fleettree.sandbox import ApiError, Client, Sandbox
from fleettree.sandbox.daemon import eventually
from fleettree.sandbox.stand_ins import ClusterApiStandIn, FluxStandIn

CLUSTER = ("cluster.x-k8s.io/v1beta2", "Cluster")
HELM_RELEASE = ("helm.toolkit.fluxcd.io/v2", "HelmRelease")
PATIENCE = 60

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def own_sandbox(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("sandbox"))
    try:
        sandbox.up(["one"])
        yield sandbox
    finally:
        pids = running_pids(sandbox)
        sandbox.down()
    assert not sandbox.directory.exists()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


@pytest.fixture
def client(own_sandbox):
    return Client(own_sandbox, "one")


@pytest.fixture
def chart(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: note, version: 1.0.0}")
    (tmp_path / "templates" / "note.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\n"
        "metadata:\n  name: {{ .Release.Name }}\ndata: {{ toJson .Values }}\n"
    )
    return tmp_path


def running_pids(sandbox):
    return sorted(int(path.read_text()) for path in sandbox.directory.rglob("*.pid"))


def manifest(api_version, kind, name, **content):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **content}


def pod_spec(image, restart_policy):
    return {"restartPolicy": restart_policy, "containers": [{"name": "main", "image": image}]}


def status_when(client, api_version, kind, name, field):
    assert eventually(lambda: client.get(api_version, kind, name).get("status", {}).get(field), PATIENCE)
    return client.get(api_version, kind, name)["status"]


def delete_and_wait(client, api_version, kind, name, **options):
    client.delete(api_version, kind, name, options=options)
    assert eventually(lambda: client.get(api_version, kind, name) is None, PATIENCE)


def audit(sandbox):
    return [json.loads(line) for line in sandbox.audit_log("one").read_text().splitlines()]


def kubectl(kubeconfig, *arguments):
    command = [programs.find("kubectl"), f"--kubeconfig={kubeconfig}", "--context=one", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_up_from_another_process_changes_nothing(own_sandbox):
    before = running_pids(own_sandbox), own_sandbox.kubeconfig.read_text()
    code = "import sys, pathlib, fleettree.sandbox as s; s.Sandbox(pathlib.Path(sys.argv[1])).up(['one'])"
    subprocess.run([sys.executable, "-c", code, own_sandbox.directory], check=True)
    assert (running_pids(own_sandbox), own_sandbox.kubeconfig.read_text()) == before
    assert "current-context" not in json.loads(before[1])


def test_credentials_are_private(own_sandbox):
    files = [
        path for pattern in ("*.key", "*kubeconfig", "*.csv") for path in own_sandbox.directory.rglob(pattern)
    ]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}


def test_a_restricted_user_has_their_groups_and_no_rights(own_sandbox, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(json.dumps(own_sandbox.kubeconfig_for("one", "reader", ["a", "b"])))
    assert "Forbidden" in kubectl(kubeconfig, "get", "--raw=/api/v1/secrets").stderr
    assert eventually(
        lambda: any(entry["user"]["username"] == "reader" for entry in audit(own_sandbox)), PATIENCE
    )
    user = next(entry["user"] for entry in audit(own_sandbox) if entry["user"]["username"] == "reader")
    assert sorted(user["groups"]) == ["a", "b", "system:authenticated"]


def test_the_token_is_an_administrators(own_sandbox, tmp_path):
    config = own_sandbox.kubeconfig_for("one")
    config["users"][0]["user"] = {"token": own_sandbox.token("one")}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    assert "SecretList" in kubectl(tmp_path / "kubeconfig", "get", "--raw=/api/v1/secrets").stdout


def test_a_stopped_cluster_comes_back_with_its_data_and_its_kubelet_stand_in(own_sandbox, client):
    uid = client.create(manifest("v1", "ConfigMap", "kept"))["metadata"]["uid"]
    own_sandbox.stop("one")
    with pytest.raises(ApiError):
        client.get("v1", "ConfigMap", "kept")

    own_sandbox.start("one")
    assert client.get("v1", "ConfigMap", "kept")["metadata"]["uid"] == uid
    client.create(manifest("v1", "Pod", "after", spec=pod_spec("app", "Always")))
    assert status_when(client, "v1", "Pod", "after", "startTime")["phase"] == "Running"


@pytest.mark.parametrize(
    ("kind", "ready"),
    [("Deployment", "availableReplicas"), ("StatefulSet", "readyReplicas"), ("DaemonSet", "numberReady")],
)
def test_a_workload_becomes_ready_and_goes_with_its_pods(own_sandbox, client, kind, ready):
    template = {"metadata": {"labels": {"app": kind}}, "spec": pod_spec("app", "Always")}
    spec = {"selector": {"matchLabels": {"app": kind}}, "template": template}
    client.create(manifest("apps/v1", kind, "app", spec=spec))
    assert status_when(client, "apps/v1", kind, "app", ready)[ready] == 1

    delete_and_wait(client, "apps/v1", kind, "app", propagationPolicy="Foreground")
    assert client.list("v1", "Pod", selector=f"app={kind}") == []
    assert not [entry for entry in audit(own_sandbox) if entry["user"]["username"].startswith("system:")]


@pytest.mark.parametrize(
    ("image", "phase"), [("app", "Succeeded"), ("always-fails", "Failed"), ("never-ready", "Pending")]
)
def test_the_image_name_decides_how_a_pod_ends(client, image, phase):
    client.create(manifest("v1", "Pod", image, spec=pod_spec(image, "Never")))
    assert status_when(client, "v1", "Pod", image, "startTime")["phase"] == phase


def test_only_a_backed_cluster_comes_up_and_its_secret_goes_with_it(own_sandbox, client):
    with ClusterApiStandIn(own_sandbox, "one", {"backed": "one"}):
        for name in ("absent", "backed"):
            client.create(manifest(*CLUSTER, name, spec={"paused": False}))
        (condition,) = status_when(client, *CLUSTER, "backed", "conditions")["conditions"]
        assert (condition["type"], condition["status"]) == ("ControlPlaneInitialized", "True")
        kubeconfig = json.loads(
            base64.b64decode(client.get("v1", "Secret", "backed-kubeconfig")["data"]["value"])
        )
        assert kubeconfig["current-context"] == "one"
        assert client.get(*CLUSTER, "absent")["metadata"]["finalizers"] == ["cluster.cluster.x-k8s.io"]
        assert client.get("v1", "Secret", "absent-kubeconfig") is None

        delete_and_wait(client, *CLUSTER, "backed")
        assert client.get("v1", "Secret", "backed-kubeconfig") is None


def create_helm_release(sandbox, name, **spec):
    client = Client(sandbox, "one")
    data = {"value": json.dumps(sandbox.kubeconfig_for("one")), "values.yaml": "{a: secret, b: secret}"}
    client.create(manifest("v1", "Secret", name, stringData=data))
    source = {"url": "oci://charts.invalid/note", "interval": "1h"}
    client.create(manifest("source.toolkit.fluxcd.io/v1", "OCIRepository", name, spec=source))
    spec |= {
        "interval": "1h",
        "chartRef": {"kind": "OCIRepository", "name": name},
        "kubeConfig": {"secretRef": {"name": name}},
        "valuesFrom": [{"kind": "Secret", "name": name}],
    }
    client.create(manifest(*HELM_RELEASE, name, spec=spec))
    (ready,) = status_when(client, *HELM_RELEASE, name, "conditions")["conditions"]
    assert ready["status"] == "True", ready["message"]


def test_a_helm_release_is_installed_left_alone_upgraded_and_uninstalled(own_sandbox, client, chart):
    def records(namespace):
        return client.list("v1", "Secret", namespace, "owner=helm,name=apps-web")

    with FluxStandIn(own_sandbox, "one", {"note": chart}):
        spec = {"targetNamespace": "apps", "install": {"createNamespace": True}, "values": {"b": "inline"}}
        create_helm_release(own_sandbox, "web", **spec)
        assert client.get("v1", "ConfigMap", "apps-web", "apps")["data"] == {"a": "secret", "b": "inline"}

        client.patch(*HELM_RELEASE, "web", None, {"spec": {"interval": "2h"}})
        assert eventually(
            lambda: client.get(*HELM_RELEASE, "web")["status"]["observedGeneration"] == 2, PATIENCE
        )
        assert (len(records("default")), records("apps")) == (1, [])

        client.patch("v1", "Secret", "web", None, {"stringData": {"values.yaml": "a: changed"}})
        assert eventually(lambda: len(records("default")) == 2, PATIENCE)
        assert client.get("v1", "ConfigMap", "apps-web", "apps")["data"]["a"] == "changed"

        delete_and_wait(client, *HELM_RELEASE, "web")
    assert (client.get("v1", "ConfigMap", "apps-web", "apps"), records(None)) == (None, [])


@pytest.mark.parametrize("obstacle", ["suspended", "no-kubeconfig"])
def test_a_release_outlives_a_helm_release_that_cannot_uninstall_it(own_sandbox, client, chart, obstacle):
    with FluxStandIn(own_sandbox, "one", {"note": chart}):
        create_helm_release(own_sandbox, obstacle)
        uid = client.get("v1", "ConfigMap", obstacle)["metadata"]["uid"]
        if obstacle == "suspended":
            client.patch(*HELM_RELEASE, obstacle, None, {"spec": {"suspend": True}})
        else:
            client.delete("v1", "Secret", obstacle)
        delete_and_wait(client, *HELM_RELEASE, obstacle)
    assert client.get("v1", "ConfigMap", obstacle)["metadata"]["uid"] == uid


def test_bad_names_and_a_foreign_kubeconfig_are_refused_together(tmp_path):
    (tmp_path / "kubeconfig").write_text("mine")
    with pytest.raises(FleetError, match=r"(?s)'\.\./up' cannot name a cluster.*is not a sandbox's"):
        Sandbox(tmp_path).up(["../up"])
    Sandbox(tmp_path).down()
    assert list(tmp_path.iterdir()) == [tmp_path / "kubeconfig"]


def test_down_spares_the_users_files_and_a_process_that_took_over_a_pid(tmp_path):
    (tmp_path / "sandbox-state").mkdir()
    (tmp_path / "notes").write_text("mine")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (tmp_path / "sandbox-state" / "etcd.pid").write_text(str(stranger.pid))
        Sandbox(tmp_path).down()
        assert stranger.poll() is None
    assert list(tmp_path.iterdir()) == [tmp_path / "notes"]
