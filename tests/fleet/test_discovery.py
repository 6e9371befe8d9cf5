"""`fleettree discover` writes Cluster documents that work."""

import yaml

from fleettree.sandbox.stand_ins import ClusterApiStandIn
from support.documents import cluster, config_map, manifest, profile
from support.planes import eventually

OUTPUT = "stacks/dev/discovered.yaml"


def names_in(fleet):
    return [each["metadata"]["name"] for each in yaml.safe_load_all((fleet.root / OUTPUT).read_text())]


def test_a_kubeconfigs_contexts_become_clusters_but_for_those_that_are_known(fleet, edge2):
    info = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", info))
    for _ in range(2):
        fleet.cli("discover", "--from-kubeconfig", "kubeconfig", "--output", OUTPUT)
        assert names_in(fleet) == ["edge-2"]
    fleet.up()
    assert edge2.uids(info)

    documents = (fleet.root / "stacks/dev/fleet.yaml").read_text()
    refused = fleet.cli("discover", "--from-kubeconfig", "kubeconfig", "-o", "stacks/dev/fleet.yaml", code=1)
    assert "is not replaced" in refused and (fleet.root / "stacks/dev/fleet.yaml").read_text() == documents


def test_cluster_api_clusters_are_found_by_label_and_never_owned(fleet, shared_sandbox, management, edge1):
    t, info = fleet.name, config_map(fleet.name)
    chosen, other = (
        manifest("cluster.x-k8s.io/v1beta1", "Cluster", name, "default", labels={"team": name}, spec={})
        for name in (t, f"{t}-other")
    )
    fleet.write(profile("addons", info, clusterSelector={"matchLabels": {"team": t}}))
    with ClusterApiStandIn(shared_sandbox, "management", {t: "edge-1"}):
        before = [management.create(chosen), management.create(other)]
        eventually(lambda: management.get(manifest("v1", "Secret", f"{t}-kubeconfig", "default")))
        fleet.cli("discover", "--from-management", "-l", f"team={t}", "--output", OUTPUT)
        assert "no cluster was found" in fleet.cli(
            "discover", "--from-management", "-l", "team=none", "--output", OUTPUT, code=1
        )
        assert names_in(fleet) == [t]
        fleet.up()
        assert edge1.uids(info)

        fleet.retire(t)
        assert edge1.lacks(info) and management.uids(chosen, other) == before
        management.delete(chosen)
        management.delete(other)
