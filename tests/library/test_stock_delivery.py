"""What `delivery: pulumi-kubernetes` asks of the engine, under Pulumi's mocks."""

from functools import partial

import pulumi
import pytest
from library.mocked import is_secret

from support.documents import (
    cluster,
    config_map,
    crd,
    manifest,
    namespace,
    profile,
    provider,
    release,
    volume_claim,
    widget,
)

STOCK = "pulumi-kubernetes"
EDGE = cluster("edge-1")
REMOTE = release("web", "oci://registry.example.com/web", version="1.0.0")


@pytest.fixture
def up(mocked_up):
    return partial(mocked_up, delivery=STOCK)


def leaves(engine):
    return engine.of_type("kubernetes:")


def aliases(request):
    return {each.urn for each in request.aliases}


def test_leaves_are_stock_resources_and_secrets_stay_secret(up):
    secret = manifest("v1", "Secret", "key", "default", stringData={"password": "open-sesame"})
    engine = up(EDGE, profile("addons", config_map("a"), secret, releases=[REMOTE | {"values": {"n": 1}}]))
    assert {each.type for each in leaves(engine).values()} == {
        "kubernetes:core/v1:ConfigMap",
        "kubernetes:core/v1:Secret",
        "kubernetes:helm.sh/v3:Release",
    }
    assert not engine.of_type("fleettree:index:Manifest")
    assert is_secret(engine.inputs("/default/key")["stringData"])
    assert is_secret(engine.inputs("/default/web")["values"])
    assert set(engine["edge-1/identity"].dependencies) == leaves(engine).keys()


def test_what_the_rules_spare_is_retained(up):
    doomed = namespace("doomed", {"fleettree.dev/on-removal": "delete"})
    kept = config_map("kept", annotations={"fleettree.dev/on-removal": "keep"})
    engine = up(
        EDGE,
        profile("addons", config_map("plain"), kept, volume_claim("data"), namespace("apps"), doomed),
        profile("cni", config_map("cni"), onRetirement="leave"),
        provider("vsphere", crd("example.com"), namespace("included"), includeNamespace=True),
    )
    retained = {urn.rpartition("/")[2] for urn, each in leaves(engine).items() if each.retainOnDelete}
    assert retained == {"kept", "data", "apps", "cni", "widgets.example.com"}


def test_a_new_name_or_version_has_the_old_urn_as_its_alias(up):
    first = up(EDGE, profile("before", widget("example.com", "w")))
    renamed = cluster("east", "edge-1", previousNames=["edge-1"])
    second = up(renamed, profile("after", widget("example.com", "w", version="v2")), after=first)
    assert second["/default/w"].type == "kubernetes:example.com/v2:Widget"
    assert first.urn("/default/w") in aliases(second["/default/w"])


def test_a_shared_object_is_one_leaf_that_depends_on_no_cluster(up):
    hub = profile("hub", config_map("shared"), target="management")
    alone = up(EDGE, hub)
    both = up(EDGE, cluster("edge-2"), hub, after=alone)
    (urn,) = leaves(both)
    assert both[urn].parent == both.urn("Fleet::dev")
    assert aliases(both[urn]) == leaves(alone).keys()
    assert not any("Cluster" in each for each in both.prerequisites(urn))
    assert urn in both.prerequisites("edge-2/hub/ready")
    assert leaves(up(cluster("edge-1", paused=True), after=both)).keys() == {urn}


def test_a_removal_replaces_the_marker_that_checks_the_clusters_identity(up):
    first = up(EDGE, profile("addons", config_map("a"), config_map("b")))
    second = up(EDGE, profile("addons", config_map("a")), after=first)
    assert first.urn("edge-1/identity") not in second.requests
    assert second["edge-1/identity~1"].dependencies == [second.urn("/default/a")]


@pytest.mark.parametrize("paused", [True, False], ids=["paused", "not selected"])
def test_a_cluster_that_is_left_alone_keeps_its_leaves(up, monkeypatch, paused):
    addons = profile("addons", config_map("a"), volume_claim("data"), releases=[REMOTE])
    first = up(EDGE, cluster("edge-2"), addons)
    if not paused:
        monkeypatch.setenv("FLEETTREE_CLUSTERS", "edge-2")
    second = up(cluster("edge-1", paused=paused), cluster("edge-2"), after=first)

    def summary(engine):
        return {
            urn: (each.object, each.provider, each.retainOnDelete) for urn, each in leaves(engine).items()
        }

    assert summary(second) == {urn: each for urn, each in summary(first).items() if "::edge-1/" in urn}
    assert len(summary(second)) == 3


def test_max_deletions_and_protect_hold(up):
    addons = profile("addons", config_map("a"), config_map("b"), volume_claim("data"))
    with pytest.raises(pulumi.RunError, match="would delete 2 objects"):
        up(EDGE, after=up(EDGE, addons), maxDeletions=1)
    protected = up(cluster("edge-1", protect=True), addons)
    assert all(each.protect for each in leaves(protected).values())
    with pytest.raises(pulumi.RunError, match="protect: true"):
        up(after=protected)


def test_leave_policies_must_be_in_the_state_before_the_removal(up):
    leaving = profile("addons", config_map("a"), clusterNames=[], stopMatchingBehavior="LeavePolicies")
    with pytest.raises(pulumi.RunError, match="should stay, but would be deleted"):
        up(EDGE, leaving, after=up(EDGE, profile("addons", config_map("a"))))


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ({"adopt": "keep"}, "adopt: keep"),
        ({"adopt": "own", "releases": [REMOTE]}, "adopting a release"),
        ({"ignore": [{"paths": ["/data/key"]}]}, "`ignore`"),
        ({"releases": [REMOTE | {"plainHttp": True}]}, "plainHttp"),
        ({"releases": [REMOTE | {"crds": "CreateReplace"}]}, "crds: CreateReplace"),
        ({"releases": [REMOTE], "patches": [{"patch": config_map("a")}]}, "patching a release"),
    ],
)
def test_what_the_stock_plugin_cannot_do_is_refused_by_name(up, spec, name):
    with pytest.raises(pulumi.RunError, match=f"{name} does not work under delivery"):
        up(EDGE, profile("addons", config_map("a"), **spec))


def test_detaching_is_refused_since_it_would_delete(up, monkeypatch):
    first = up(EDGE, profile("addons", config_map("a")))
    monkeypatch.setenv("FLEETTREE_DETACH", "edge-1")
    with pytest.raises(pulumi.RunError, match="FLEETTREE_DETACH does not work"):
        up(after=first)


@pytest.mark.parametrize(("old", "new"), [("guarded", STOCK), (STOCK, "guarded")])
def test_only_an_empty_stack_changes_its_delivery(mocked_up, old, new):
    documents = EDGE, profile("addons", config_map("a"))
    assert mocked_up(*documents, delivery=new, after=mocked_up(delivery=old)).urn("/default/a")
    used = mocked_up(*documents, delivery=old)
    del used.requests[used.urn("::dev/start")]  # as after a destroy that failed
    with pytest.raises(pulumi.RunError, match=f"made with delivery: {old}"):
        mocked_up(*documents, delivery=new, after=used)
