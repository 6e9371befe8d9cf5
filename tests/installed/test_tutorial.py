import pytest

from fleettree.sandbox import Sandbox
from support.documents import config_map, deployment, manifest, namespace
from support.planes import Plane

pytestmark = pytest.mark.installed

RETENTION = config_map("retention")
ADD_ONS = (
    config_map("fleet-membership", "kube-public"),
    deployment("metrics", "monitoring"),
    namespace("monitoring"),
)


def orchestrator(cluster):
    name = f"{cluster}-orchestrator"
    binding = manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name)
    return deployment(name), manifest("v1", "ServiceAccount", name, "default"), binding


@pytest.fixture
def sandbox(shell):
    started = Sandbox(shell.folder / "my-fleet/.fleettree/sandbox")
    yield started
    started.down()


def test_the_tutorial_does_what_it_says(shell, sandbox):
    assert "Cluster edge-3" in shell.follow("Start a fleet")
    shell.follow("Start the clusters")
    hub, edge1, edge2, edge3 = (Plane(sandbox, name) for name in ("management", "edge-1", "edge-2", "edge-3"))

    def bystander():
        return edge2.uids(*ADD_ONS), hub.uids(*orchestrator("edge-2"))

    shell.follow("Fill them")
    untouched = bystander()
    assert all(each.uids(*ADD_ONS) and hub.uids(*orchestrator(each.name)) for each in (edge1, edge3))
    pulumi_needs_only_path_backend_and_passphrase(shell)

    assert "edge-3 no longer matches core-addons" in shell.follow("Review a change")
    shell.follow("Apply it")
    assert edge3.lacks(RETENTION, *ADD_ONS) and hub.lacks(*orchestrator("edge-3"))
    assert edge1.get(RETENTION)["data"] == {"days": "30", "cluster": "edge-1"}

    retention = edge2.uids(RETENTION)
    assert "edge-2: ConfigMap default/retention" in shell.follow("Find drift")
    shell.follow("Repair it")
    assert edge2.get(RETENTION)["data"]["days"] == "30"

    shell.follow("Retire a cluster")
    assert edge1.lacks(RETENTION, *ADD_ONS) and hub.lacks(*orchestrator("edge-1"))
    assert (bystander(), edge2.uids(RETENTION)) == (untouched, retention)

    shell.follow("Remove everything")
    assert edge2.lacks(RETENTION, *ADD_ONS) and hub.lacks(*orchestrator("edge-2"))
    shell.follow("Stop the clusters")
    assert not sandbox.directory.exists() and not shell.unread
    assert not list(shell.folder.glob("pulumi-home/plugins/*")), "Pulumi fetched a plugin, or tried to"


def pulumi_needs_only_path_backend_and_passphrase(shell):
    shell.run("env -u PULUMI_PYTHON_CMD pulumi up --yes --skip-preview --expect-no-changes")
