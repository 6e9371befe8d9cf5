"""Cluster API: Cluster objects as inventory, HelmChartProxy and ClusterResourceSet."""

from fleettree.documents.specs import Profile
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import, adoption, as_stored, data_of, label_selector
from fleettree.importers.inventory import add_cluster, for_templates
from fleettree.importers.releases import chart_at, finished, go_values, helm_options, login
from fleettree.ownership.marks import ON_REMOVAL

_ADDONS = "addons.cluster.x-k8s.io"
_SECRET_TYPE = "addons.cluster.x-k8s.io/resource-set"
_RELATED = {"InfrastructureProvider": "infrastructureRef", "KubeadmControlPlane": "controlPlaneRef"}
_LEAVE = {"stopMatchingBehavior": "LeavePolicies", "onRetirement": "leave"}
_EDITS_APPLY = "later edits are applied too, and `preview` shows them first"


def add_clusters(job: Import) -> None:
    for document in job.of("cluster.x-k8s.io", "Cluster"):
        with job.reading(document):
            spec = document["spec"]
            spec.mapping()
            job.findings.warn(
                "a Cluster API Cluster here is inventory: it is neither created nor deleted. To own it, "
                "name its file in the `manifests` of a fleettree Cluster instead",
                document.parsed.location,
            )
            related = {name: _related(job, document, spec[field]) for name, field in _RELATED.items()}
            native = {
                "connection": {"secretRef": {"name": f"{document.name}-kubeconfig"}},
                "paused": spec["paused"].flag() or "cluster.x-k8s.io/paused" in document.annotations,
                "goContext": {"Cluster": for_templates(document)} | {k: v for k, v in related.items() if v},
            }
            add_cluster(job, document, native)


def _related(job: Import, cluster: Foreign, reference: Field) -> Json | None:
    found = reference and job.find(reference["kind"].text(), cluster.namespace, reference["name"].text())
    return as_stored(found) if isinstance(found, Foreign) else None


def add_profiles(job: Import) -> None:
    for document in job.of(_ADDONS, "HelmChartProxy", "ClusterResourceSet"):
        with job.reading(document):
            if "cluster.x-k8s.io/paused" in document.annotations:
                raise document.error(
                    "cluster.x-k8s.io/paused is not supported here. Pause its clusters instead"
                )
            common = {
                "clusterSelector": label_selector(document["spec"]["clusterSelector"]),
                "clusterNamespace": document.namespace,
                "adopt": adoption(document),
                "wait": False,
            }
            own = (
                _chart_proxy(job, document)
                if document.kind == "HelmChartProxy"
                else _resource_set(job, document)
            )
            job.emit(
                Profile,
                document,
                f"{document.kind.lower()}/{document.namespace}/{document.name}",
                common | own,
            )


def _chart_proxy(job: Import, document: Foreign) -> Json:
    spec = document["spec"]
    options = spec["options"]
    if not spec["releaseName"]:
        raise spec["releaseName"].error(
            "a generated name cannot be found again. Give the name that `helm list` shows"
        )
    spec["tlsConfig"].refuse("Add the repository's CA to this machine's trusted certificates")
    options["install"]["includeCRDs"].notice("a chart's CRDs are installed unless skipCRDs is set")
    release = (
        {"name": spec["releaseName"].text(), "namespace": spec["namespace"].text("default")}
        | chart_at(spec["repoURL"].text(), spec["chartName"].text(), spec["version"].text(""))
        | go_values(spec["valuesTemplate"])
        | helm_options(options, options["install"], options["upgrade"], options["uninstall"])
    )
    if credentials := spec["credentials"]:
        credentials["key"].text("")
        reference = credentials["secret"]
        namespace = reference["namespace"].text(document.namespace)
        secret = job.need("Secret", namespace, reference["name"].text(), reference)
        release["credentials"] = login(secret, spec["repoURL"].text())
    once = spec["reconcileStrategy"].choice("Continuous", "InstallOnce") == "InstallOnce"
    if once:
        spec["reconcileStrategy"].warn(
            f"with InstallOnce the release stays when it stops matching, but {_EDITS_APPLY}"
        )
    everywhere = not label_selector(spec["clusterSelector"])
    return {"allClusters": everywhere, "releases": [spec.placed(finished(release))]} | (
        _LEAVE if once else {}
    )


def _resource_set(job: Import, document: Foreign) -> Json:
    spec = document["spec"]
    if not label_selector(spec["clusterSelector"]):
        raise spec["clusterSelector"].error("must not be empty")
    if spec["strategy"].choice("ApplyOnce", "Reconcile") == "ApplyOnce":
        spec["strategy"].warn(f"with ApplyOnce nothing is ever deleted, but {_EDITS_APPLY}")
    manifests = []
    for reference in spec["resources"]:
        kind = reference["kind"].choice("ConfigMap", "Secret")
        holder = job.need(kind, document.namespace, reference["name"].text(), reference)
        if kind == "Secret" and holder.value.get("type") != _SECRET_TYPE:
            raise holder.error(f"a Secret in a ClusterResourceSet needs type: {_SECRET_TYPE}")
        # A ClusterResourceSet never deletes, not even an object that is taken out of it.
        how = {"secret": kind == "Secret", "annotations": {ON_REMOVAL: "keep"}}
        manifests += [reference.placed({"content": text} | how) for text in data_of(holder).values()]
    return {"manifests": manifests} | _LEAVE
