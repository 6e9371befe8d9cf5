"""An object on the management cluster that every cluster declares."""

from importers.workspace import cluster, document


def sharing(count):
    shared = {"objects": [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shared"}}]}
    spec = {"allClusters": True, "manifests": [shared | {"target": "management"}]}
    clusters = [cluster(f"edge-{number}") for number in range(count)]
    return [*clusters, document("fleettree.dev/v1", "Profile", "accounts", spec=spec)]


def test_more_owners_than_the_annotations_hold_are_refused_with_the_limit(work):
    message = work.refusal(*sharing(1300))
    assert "Namespace shared on the management cluster has 1,300 owners" in message
    assert "256 KiB: about 1,2" in message


def test_a_thousand_owners_fit(work):
    assert len(work.plan(*sharing(1000)).clusters) == 1000
