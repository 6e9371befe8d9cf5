import json

import pytest
from importers.workspace import cluster, config_map, document, fleet, leaves, secret

from fleettree.cli.importing import copy_from_hub
from fleettree.errors import BadInput, Refused
from fleettree.sandbox import Client, Sandbox

pytestmark = pytest.mark.cluster

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def hub(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("hub"))
    try:
        sandbox.up(["hub"])
        yield sandbox
    finally:
        sandbox.down()


def placement(namespace):
    selectors = [
        {"group": "", "version": "v1", "kind": "Namespace", "name": namespace},
        {
            "group": RBAC,
            "version": "v1",
            "kind": "ClusterRole",
            "labelSelector": {"matchLabels": {"placed": "yes"}},
        },
    ]
    return document(
        "placement.kubernetes-fleet.io/v1",
        "ClusterResourcePlacement",
        "app",
        spec={"resourceSelectors": selectors},
    )


def test_the_selected_objects_are_copied_and_the_hub_is_only_read(work, hub, monkeypatch):
    client = Client(hub, "hub")
    originals = [
        client.create(each)
        for each in (
            document("v1", "Namespace", "app"),
            document("v1", "Service", "web", "app", spec={"type": "NodePort", "ports": [{"port": 80}]}),
            *(
                config_map("settings", "app", on="y"),
                config_map("declared", "app"),
                secret("key", "app", a="b"),
            ),
            document(f"{RBAC}/v1", "ClusterRole", "reader", labels={"placed": "yes"}),
        )
    ]
    given = (
        fleet(management={"kubeconfig": str(hub.kubeconfig), "context": "hub"}),
        cluster("a"),
        config_map("declared", "app", by="hand"),
    )
    copied = work.directory / "hub-objects.yaml"
    monkeypatch.chdir(work.root)

    work.put(*given, placement("app"))
    with pytest.raises(Refused, match="Secret app/key"):
        copy_from_hub("dev")
    assert not copied.exists()
    copy_from_hub("dev", include_secrets=True)
    first = copied.read_text()
    copy_from_hub("dev", include_secrets=True)
    assert (copied.read_text(), copied.stat().st_mode & 0o777) == (first, 0o600)

    found = leaves(work.plan(*given, placement("app")), "a")
    assert sorted(found) == ["app", "declared", "key", "reader", "settings", "web"]
    assert (found["settings"].body["data"], found["declared"].body["data"]) == ({"on": "y"}, {"by": "hand"})
    assert "nodePort" not in json.dumps(found["web"].body) and "clusterIP" not in found["web"].body["spec"]

    work.put(*given, placement("absent"))
    with pytest.raises(BadInput, match="the hub has no Namespace absent"):
        copy_from_hub("dev")
    assert copied.read_text() == first
    for each in originals:
        metadata = each["metadata"]
        assert (
            client.get(each["apiVersion"], each["kind"], metadata["name"], metadata.get("namespace")) == each
        )
