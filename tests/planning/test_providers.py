import re
from pathlib import Path

import pytest
from planning.fleets import (
    cluster,
    config,
    contents,
    crd,
    holders,
    leaves,
    manifest,
    planned,
    profile,
    provider,
    refusal,
)

from fleettree.ownership.marks import KeepWhen

SAMPLES = Path(__file__).parents[3] / "shared/samples/clusterctl"
POD = {"metadata": {"labels": {"app": "hook"}}, "spec": {"serviceAccountName": "hook-account"}}
WEBHOOK = (
    manifest(
        "ValidatingWebhookConfiguration",
        "registration",
        "admissionregistration.k8s.io/v1",
        webhooks=[{"clientConfig": {"service": {"namespace": "default", "name": "hook-service"}}}],
    ),
    manifest("Service", "hook-service", spec={"selector": {"app": "hook"}}),
    manifest("Deployment", "hook-server", "apps/v1", spec={"template": POD}),
    manifest("ServiceAccount", "hook-account"),
)
REMOTE = {
    "name": "app",
    "namespace": "apps",
    "chart": "oci://example.com/charts/app",
    "version": "1.0.0",
    "via": "flux",
}
BY_SECRET = cluster("a", connection={"secretRef": {"name": "a-kubeconfig"}})


def test_crds_webhooks_and_what_serves_them_belong_to_the_family(tmp_path):
    instances = (provider(name, crd(), *WEBHOOK, config(name), family="cloud") for name in ("east", "west"))
    plan = planned(tmp_path, *instances)
    assert {name for owner, name in holders(plan) if owner == "family:cloud"} == {
        "widgets.example.com",
        "registration",
        "hook-service",
        "hook-server",
        "hook-account",
    }
    assert [leaf.id.ref.name for part in plan.providers.values() for leaf in part.leaves] == ["east", "west"]


@pytest.mark.parametrize(("second", "keep_when"), [(True, set()), (False, {KeepWhen.CRDS})])
def test_crds_go_only_if_every_instance_says_so(tmp_path, second, keep_when):
    east = provider("east", crd(), family="cloud", includeCRDs=True)
    [leaf] = leaves(planned(tmp_path, east, provider("west", crd(), family="cloud", includeCRDs=second)))
    assert leaf.keep_when == keep_when


def test_providers_come_after_what_they_depend_on(tmp_path):
    plan = planned(tmp_path, provider("aws", crd(), dependsOn=["core"]), provider("core"))
    assert (list(plan.providers), plan.families["aws"].after) == (["core", "aws"], ("core",))


def sharing(name, *objects):
    return provider(name, family="cloud", shared=contents(*objects))


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([cluster("a", providers=["aws"])], r"there is no Provider aws.*\(cluster a\)"),
        ([provider("aws", dependsOn=["core"])], "core, which is not a Provider here"),
        ([provider("x", dependsOn=["z"]), provider("z", dependsOn=["x"])], "circle: . → . → ."),
        (
            [sharing("east", config("x", v="1")), sharing("west", config("x", v="2"))],
            "east and west .* differ",
        ),
        ([sharing("east", config("x")), sharing("west", config("z"))], "only one has"),
        ([provider("east", config("x", v="1")), provider("west", config("x", v="2"))], "differs from what"),
        ([provider("aws", **contents(config("x"), target="cluster"))], "always on the management cluster"),
    ],
)
def test_providers_that_do_not_fit_together_are_refused(tmp_path, documents, words):
    assert re.search(words, refusal(tmp_path, *documents))


def test_a_flux_release_is_the_clusters_but_lives_on_the_management_cluster(tmp_path):
    namespace, source, release = leaves(
        planned(tmp_path, BY_SECRET, profile("p", releases=[REMOTE | {"values": {"v": 1}}]))
    )
    assert (str(namespace.id), namespace.implicit) == ("a/cluster//Namespace//apps", True)
    assert str(release.id) == "a/management/helm.toolkit.fluxcd.io/HelmRelease/default/a-app"
    assert (source.body["spec"]["url"], source.body["spec"]["type"]) == ("oci://example.com/charts", "oci")
    spec = release.body["spec"]
    assert spec["kubeConfig"] == {"secretRef": {"name": "a-kubeconfig", "key": "value"}}
    assert (spec["releaseName"], spec["targetNamespace"], spec["values"]) == ("app", "apps", {"v": 1})


def test_a_flux_release_keeps_secret_values_in_a_secret(tmp_path):
    secretive = profile("p", releases=[REMOTE | {"values": {"v": "{{ secret('key') }}"}}])
    _, secret, _, release = leaves(planned(tmp_path, BY_SECRET, secretive, secrets={"key": "hunter2"}))
    [(key, values)] = secret.body["stringData"].items()
    assert "hunter2" in values and release.secret and key not in str([secret.shown, release.shown])
    assert "hunter2" not in str([secret.shown, release.body])
    assert release.body["spec"]["valuesFrom"] == [
        {"kind": "Secret", "name": secret.id.ref.name, "valuesKey": key}
    ]
    *_, changed = leaves(planned(tmp_path, BY_SECRET, secretive, secrets={"key": "hunter3"}))
    assert changed.body["spec"] != release.body["spec"]


def helm_release_spec(tmp_path, release, **spec):
    *_, own = leaves(planned(tmp_path, BY_SECRET, profile("p", releases=[REMOTE | release], **spec)))
    return own.body["spec"]


@pytest.mark.parametrize(("release", "expected"), [({}, "20m"), ({"timeout": "1h"}, "1h")])
def test_flux_gets_the_releases_timeout_or_else_the_profiles(tmp_path, release, expected):
    assert helm_release_spec(tmp_path, release, timeout="20m")["timeout"] == expected


def test_hooks_false_reaches_every_action_of_flux(tmp_path):
    spec = helm_release_spec(tmp_path, {"hooks": False})
    assert all(spec[action]["disableHooks"] for action in ("install", "upgrade", "rollback", "uninstall"))


@pytest.mark.parametrize(("adopt", "takes"), [("never", False), ("keep", False), ("own", True)])
def test_flux_may_take_a_strangers_object_only_with_adopt_own(tmp_path, adopt, takes):
    spec = helm_release_spec(tmp_path, {}, adopt=adopt)
    assert {spec[action]["disableTakeOwnership"] for action in ("install", "upgrade")} == {not takes}


def test_flux_needs_a_kubeconfig_that_it_can_read(tmp_path):
    assert "secretRef" in refusal(tmp_path, cluster("a"), profile("p", releases=[REMOTE]))


@pytest.mark.samples
def test_each_clusterctl_sample_renders(tmp_path):
    files = sorted(SAMPLES.glob("*.yaml"))
    assert files
    for file in files:
        required = set(re.findall(r"\$\{(\w+)\}", file.read_text())) - {"CLUSTER_NAME", "NAMESPACE"}
        variables = {name: "3" if name.endswith("COUNT") else "given" for name in required}
        owner = provider if file.name.endswith("-components.yaml") else cluster
        plan = planned(tmp_path, owner("edge", manifests=[{"path": str(file)}], vars=variables))
        assert len(leaves(plan)) == len(re.findall("^kind:", file.read_text(), re.MULTILINE))
        assert not any(f"${{{name}}}" in str(leaves(plan)) for name in (*required, "CLUSTER_NAME"))


@pytest.mark.samples
def test_a_published_providers_crds_webhooks_and_controller_are_shared(tmp_path):
    [file] = SAMPLES.glob("*-components.yaml")
    plan = planned(tmp_path, provider("metal3", manifests=[{"path": str(file)}]))
    shared, own = ({leaf.id.ref.kind for leaf in part.leaves} for part in plan.parts())
    webhooks = {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
    wanted = {"CustomResourceDefinition", "Deployment", "Service", "Certificate", "Namespace", *webhooks}
    assert wanted <= shared
    assert not wanted & own
