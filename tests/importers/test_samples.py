"""Every public sample, with made-up documents for whatever it refers to."""

import re

import pytest
from importers.workspace import (
    SAMPLES,
    Workspace,
    archive,
    cluster,
    config_map,
    document,
    fleet,
    note,
    secret,
)

from fleettree.errors import BadInput
from fleettree.formats.yaml_reading import parse

pytestmark = pytest.mark.samples

K0RDENT = "k0rdent.mirantis.com/v1beta1"
PLACEMENT = "placement.kubernetes-fleet.io/v1beta1"
KUSTOMIZATION = {"kustomization.yaml": "resources: [a.yaml]", "a.yaml": note("built")}
VARIABLES = {"NAMESPACE": "kcm-system", "KUBECONFIG_DATA": "e30=", "CLUSTER_NAME": "one"}
NETWORK = {
    "clusterNetwork": {"pods": {"cidrBlocks": ["10.0.0.0/16"]}},
    "controlPlaneEndpoint": {"host": "h", "port": 1},
}
# A file that is only referred to is rendered with the one that refers to it.
COMPANIONS = {
    "docs-depends-on-kubevela.yaml": "docs-depends-on-kyverno.yaml",
    "docs-overlays-profile.yaml": "docs-overlays-production-configmaps.yaml",
    "docs-overlays-production-configmaps.yaml": "docs-overlays-profile.yaml",
    "docs-template-resource-refs-profile.yaml": "docs-template-resource-refs-configmap.yaml",
    "docs-template-resource-refs-configmap.yaml": "docs-template-resource-refs-profile.yaml",
    "named-placement.yaml": "hub-clusterrole.yaml",
    "hub-clusterrole.yaml": "named-placement.yaml",
    "adopted-clusterdeployment.yaml": "adopted-credentials.yaml",
    "adopted-credentials.yaml": "adopted-clusterdeployment.yaml",
}
REFUSED_FOR = {"docs-patches-json-no-apiversion.yaml": "apiVersion", "test-crp1.yaml": "numberOfClusters"}


def mappings_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from mappings_in(item)


def clusters_for(documents):
    labels, names = {"environment": "production"}, []
    for each in mappings_in(documents):
        labels |= each.get("matchLabels", {})
        labels |= {term["key"]: term.get("values", ["yes"])[0] for term in each.get("matchExpressions", ())}
        names += each.get("clusterNames", ())
    namespace = next(
        (each["metadata"]["namespace"] for each in documents if each["kind"] == "Profile"), "default"
    )
    for name in [
        *names,
        *(each["metadata"]["name"] for each in documents if each["kind"] == "MemberCluster"),
    ] or ["one"]:
        yield cluster(name, namespace, **labels)
        yield document("cluster.x-k8s.io/v1beta2", "Cluster", name, namespace, spec=NETWORK)


def for_sveltos(each):
    spec = each.get("spec", {})
    for reference in spec.get("policyRefs", ()):
        yield config_map(reference["name"], reference["namespace"], a=note("policy"))
    for reference in spec.get("kustomizationRefs", ()):
        files = {f"{reference['path'].strip('./')}/{name}": text for name, text in KUSTOMIZATION.items()}
        yield document(
            "v1", "ConfigMap", reference["name"], reference["namespace"], binaryData=archive(files)
        )
    if spec.get("templateResourceRefs"):
        yield secret("autoscaler", token="token", **{"ca.crt": "certificate"})


def for_kubefleet(each):
    spec, name, namespace = each.get("spec", {}), each["metadata"]["name"], each["metadata"].get("namespace")
    selectors = spec.get("resourceSelectors", spec.get("clusterResourceSelectors", []))
    for one in (one for one in selectors if "name" in one):
        api_version = f"{one.get('group', '')}/{one.get('version', 'v1')}".lstrip("/")
        home = None if one["kind"] == "Namespace" else namespace
        yield document(api_version, one["kind"], one["name"], home, labels={"given": "yes"})
    if each["kind"].endswith("Envelope"):
        selectors = [{"group": "placement.kubernetes-fleet.io", "kind": each["kind"], "name": name}]
    if each["kind"].endswith(("Envelope", "Override")) and namespace:
        selectors = [{"kind": "Namespace", "name": namespace}]
        yield document("v1", "Namespace", namespace)
    if each["kind"] == "MemberCluster":
        selectors = [{"kind": "Namespace", "name": "app"}]
        yield document("v1", "Namespace", "app")
    if not each["kind"].endswith("Placement"):
        placement = spec.get("placement", {"name": "supplied"})["name"]
        yield document(
            PLACEMENT, "ClusterResourcePlacement", placement, spec={"resourceSelectors": selectors}
        )


def template(kind, name):
    chart = {
        "chart": re.sub(r"(-\d+)+$", "", name),
        "sourceRef": {"kind": "HelmRepository", "name": "kcm-templates"},
    }
    return document(K0RDENT, kind, name, spec={"helm": {"chartSpec": chart}})


def for_k0rdent(each):
    kind, name, spec = each["kind"], each["metadata"]["name"], each.get("spec", {})
    if kind == "Management":
        providers = [
            {"name": one["name"], "template": one.get("template", one["name"])} for one in spec["providers"]
        ]
        core = {"kcm": {"template": "kcm"}, "capi": {"template": "capi"}}
        yield document(K0RDENT, "Release", spec["release"], spec=core | {"providers": providers})
    if kind in ("Release", "ProviderTemplate"):
        providers = spec.get("providers", [{"name": "provider", "template": name}])
        yield document(K0RDENT, "Management", "kcm", spec={"release": name, "providers": providers})
    if kind == "ClusterTemplate":
        yield document(K0RDENT, "ClusterDeployment", "made", spec={"template": name, "credential": "login"})
    if kind == "ServiceTemplate":
        services = {"services": [{"template": name, "name": "service"}]}
        selector = {"matchLabels": {"environment": "production"}}
        yield document(
            K0RDENT, "MultiClusterService", "all", spec={"clusterSelector": selector, "serviceSpec": services}
        )
    if kind == "ClusterDeployment":
        yield document(
            K0RDENT, "Credential", spec["credential"], spec={"identityRef": {"kind": "Secret", "name": "id"}}
        )
    wanted = {"Release": "Provider", "ClusterDeployment": "Cluster", "MultiClusterService": "Service"}.get(
        kind
    )
    for one in mappings_in(spec) if wanted else ():
        if "template" in one:
            yield template(f"{wanted}Template", one["template"])


def supplied(documents):
    """Breadth first, so that a sample's own document is never replaced."""
    known = list(documents)
    for each in known:
        group = each.get("apiVersion", "")
        supply = for_sveltos if "sveltos" in group else for_k0rdent if "k0rdent" in group else for_kubefleet
        for made in supply(each) if re.search("sveltos|k0rdent|fleet", group) else ():
            same = (o for o in known if o["kind"] == made["kind"])
            if made["metadata"]["name"] not in [o["metadata"]["name"] for o in same]:
                known.append(made)
    return known[len(documents) :]


def plan_of(sample, work):
    text = sample.read_text()
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "1" if "COUNT" in text else "x") | VARIABLES
    if sample.parent.name == "clusterctl":
        work.write(sample.name, text)
        manifests = {"manifests": [{"path": sample.name}]}
        provider = document("fleettree.dev/v1", "Provider", "provider", spec=manifests)
        return work.plan(
            fleet(vars=variables), provider if "components" in sample.name else cluster("one", spec=manifests)
        )
    documents = []
    for each in (sample, *([sample.with_name(COMPANIONS[sample.name])] if sample.name in COMPANIONS else ())):
        work.write(f"stacks/dev/{each.name}", each.read_text())
        documents += [parsed.value for parsed in parse(each.read_text(), each.name)]
        variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", each.read_text()), "x") | variables
    for name, content in KUSTOMIZATION.items():
        work.write(f"checkout/helloWorld/{name}", content)
    sources = {"kcm-templates": "oci://r.example/charts", "flux-system": "checkout"}
    more = supplied(documents)
    if sample.name == "envelopes-override-inside-envelope.yaml":
        more = []
    if sample.name.startswith("adopted"):
        services = {"services": [{"template": "web", "name": "web"}]}
        selector = {"matchLabels": {"app.kubernetes.io/managed-by": "Helm"}}
        more += [
            template("ServiceTemplate", "web"),
            document(
                K0RDENT,
                "MultiClusterService",
                "all",
                spec={"clusterSelector": selector, "serviceSpec": services},
            ),
        ]
    return work.plan(fleet(vars=variables, sources=sources), *clusters_for(documents), *more)


def test_samples_render_or_are_refused_by_name(tmp_path, capsys):
    samples, refused = sorted(SAMPLES.glob("*/*.yaml")), {}
    for number, sample in enumerate(samples):
        try:
            plan = plan_of(sample, Workspace(tmp_path / str(number)))
        except BadInput as error:
            refused[sample.name] = str(error)
        else:
            assert any(not leaf.implicit for _, leaf in plan.leaves()), f"{sample} renders nothing"
    with capsys.disabled():
        print(f"\n{len(samples)} samples: {len(samples) - len(refused)} render, {len(refused)} refused")
        print(*refused.values(), sep="\n")
    assert len(samples) - len(refused) >= 0.85 * len(samples) > 0
    for name, message in refused.items():
        assert re.search(rf"{name}:\d+: .*{REFUSED_FOR[name]}", message)
