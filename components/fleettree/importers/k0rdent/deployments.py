"""A ClusterDeployment becomes a Cluster that one Helm release defines."""

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Foreign
from fleettree.importers.importing import Import, adoption
from fleettree.importers.inventory import add_cluster
from fleettree.importers.k0rdent.management import add_providers, delivery, providers_for
from fleettree.importers.k0rdent.templates import chart_of, documents_of, need
from fleettree.importers.releases import finished

KINDS = ("ClusterDeployment", "ManagedCluster")


def add_clusters(job: Import) -> None:
    offers = add_providers(job)
    for document in documents_of(job, *KINDS):
        with job.reading(document):
            # These are read when all clusters are known.
            for field in (
                "serviceSpec",
                "services",
                "servicesPriority",
                "stopOnConflict",
                "propagateCredentials",
            ):
                document["spec"][field].data()
            _add(job, document, offers)


def identity_of(job: Import, deployment: Foreign) -> Json:
    credential = need(job, "Credential", deployment.namespace, deployment["spec"]["credential"])
    credential["spec"]["region"].refuse(
        "Make the regional cluster the management cluster of another environment"
    )
    reference = credential["spec"]["identityRef"]
    return {field: reference[field].text("") for field in ("apiVersion", "kind", "name", "namespace")}


def _add(job: Import, document: Foreign, offers: dict[str, str]) -> None:
    spec = document["spec"]
    spec.refusals(
        "clusterAuth dataSource auditPolicy ipamClaim", "Put the values that it stands for in `config`"
    )
    spec["cleanupOnDeletion"].notice("the fleet's own Services go before the cluster, and others' are named")
    if dry_run := spec["dryRun"].flag():
        spec["dryRun"].warn("the cluster is paused: nothing is created, changed or deleted for it")
    template = need(job, "ClusterTemplate", document.namespace, spec["template"])
    chart, identity = chart_of(job, template), identity_of(job, document)
    values = {"clusterLabels": document.labels} | spec["config"].mapping() | {"clusterIdentity": identity}
    # What the chart and Flux put on the cluster's object, which is what services select.
    labels = spec["config"]["clusterLabels"].text_mapping() | {
        "app.kubernetes.io/managed-by": "Helm",
        "helm.toolkit.fluxcd.io/name": document.name,
        "helm.toolkit.fluxcd.io/namespace": document.namespace,
    }
    chart_name = chart["chart"].rpartition("/")[2]
    native: Json = {"paused": dry_run, "adopt": adoption(document)}
    if chart_name == "adopted-cluster":
        spec["template"].warn(
            "an adopted cluster needs no release: it is reached through its Credential's Secret"
        )
        secret = {"name": identity["name"], "namespace": identity["namespace"] or None}
        job.find("Secret", identity["namespace"] or document.namespace, identity["name"])
    else:
        secret = {"name": f"{document.name}-kubeconfig"}
        release = {"name": document.name, "namespace": document.namespace, "values": values}
        native["releases"] = [spec.placed(finished(release | chart | delivery(document)))]
        native["providers"] = providers_for(job, template, chart_name, offers, spec["template"])
    add_cluster(job, document, native | {"connection": {"secretRef": secret}}, labels)
