"""The files from two bug reports, byte for byte, on real control planes."""

import shutil

import pytest
from importers.workspace import SAMPLES

from fleettree.formats.json_text import to_yaml
from fleettree.formats.yaml_reading import parse
from support.documents import cluster, manifest, namespace

pytestmark = pytest.mark.samples

REPORTED = SAMPLES / "reported"
ENABLED = {"core-addons": "enabled"}


def drop_in(fleet, *names):
    for name in names:
        shutil.copyfile(REPORTED / name, fleet.root / "stacks" / "dev" / name)


def orchestrator_of(name):
    return (
        manifest("apps/v1", "Deployment", f"{name}-cluster-orchestrator", "default"),
        manifest("v1", "ServiceAccount", f"{name}-cluster-orchestrator", "default"),
        manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", f"{name}-orchestrator-rolebinding"),
    )


def test_what_a_sveltos_profile_put_on_the_management_cluster_goes_with_a_dead_cluster(
    fleet, management, edge1
):
    one, two = cluster("edge-1", labels=ENABLED), cluster("edge-2", labels=ENABLED)
    fleet.write(one, two)
    drop_in(fleet, "local-orchestrator.yaml")
    fleet.up()
    first, others = management.uids(*orchestrator_of("edge-1")), management.uids(*orchestrator_of("edge-2"))

    fleet.write(two)
    with edge1.stopped():
        fleet.up()
    assert management.lacks(*orchestrator_of("edge-1"))
    assert management.uids(*orchestrator_of("edge-2")) == others

    fleet.write(one, two)
    fleet.up()
    assert not set(management.uids(*orchestrator_of("edge-1"))) & set(first)
    assert management.uids(*orchestrator_of("edge-2")) == others

    fleet.destroy()
    assert management.lacks(*orchestrator_of("edge-1"), *orchestrator_of("edge-2"))


def test_a_kubefleet_placement_serves_a_late_member_and_withdraws_from_it(fleet, management, edge1, edge2):
    placed = (parse((REPORTED / "hub-clusterrole.yaml").read_text(), "role")[0].value, namespace("app"))
    originals = [management.create(each) for each in placed]
    early = cluster("aks-member-1", "edge-1")
    fleet.write(early)
    fleet.file("stacks/dev/namespace.yaml", to_yaml(namespace("app")))
    drop_in(fleet, "named-placement.yaml", "hub-clusterrole.yaml")
    assert "aks-member-4, which is not in the fleet yet" in fleet.up()
    served = edge1.uids(*placed)
    assert edge2.lacks(*placed)

    fleet.write(
        early, cluster("aks-member-4", connection={"kubeconfig": "./kubeconfig", "context": "edge-1"})
    )
    with edge1.writes() as writes:
        refusal = fleet.up(code="failure")
    assert "aks-member-1" in refusal and "aks-member-4" in refusal and not writes

    fleet.write(early, cluster("aks-member-4", "edge-2"))
    fleet.up()
    edge2.uids(*placed)

    listed = (REPORTED / "named-placement.yaml").read_text()
    fleet.file("stacks/dev/named-placement.yaml", listed.replace("- aks-member-4", ""))
    fleet.up()
    assert edge2.lacks(*placed)
    assert edge1.uids(*placed) == served

    fleet.destroy()
    assert edge1.lacks(*placed)
    assert management.uids(*placed) == originals
