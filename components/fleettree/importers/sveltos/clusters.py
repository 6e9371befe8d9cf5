"""A SveltosCluster is a Cluster that is reached through a kubeconfig Secret."""

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Foreign
from fleettree.importers.importing import Import
from fleettree.importers.inventory import add_cluster, for_templates


def add_clusters(job: Import) -> None:
    for document in job.of("lib.projectsveltos.io", "SveltosCluster"):
        with job.reading(document):
            spec = document["spec"]
            spec["data"].text_mapping()
            spec.notices(
                "tokenRequestRenewalOption consecutiveFailureThreshold livenessChecks readinessChecks",
                "nothing watches a cluster between runs",
            )
            spec["activeWindow"].refuse("Run `up` within the window, or set paused: true outside it")
            connected = any(each.name == document.name and each.spec.connection for each in job.clusters)
            for field in ("pullMode", "workloadIdentity"):
                if connected:
                    spec[field].notice("the cluster is reached through its fleettree Cluster's connection")
                else:
                    spec[field].refuse("Add a fleettree Cluster of this name, with a connection")
            native = {
                "connection": {"secretRef": _kubeconfig(job, document, connected)},
                "paused": spec["paused"].flag(),
                "goContext": {"Cluster": for_templates(document)},
            }
            add_cluster(job, document, native)


def _kubeconfig(job: Import, cluster: Foreign, connected: bool) -> Json:
    name = cluster["spec"]["kubeconfigName"].text(f"{cluster.name}-sveltos-kubeconfig")
    given = cluster["spec"]["kubeconfigKeyName"]
    secret = job.find("Secret", cluster.namespace, name)
    keys = sorted(secret["data"].mapping() | secret["stringData"].mapping()) if secret else []
    if not (given or keys or connected):
        given.warn("is not set, so the kubeconfig is read from the Secret's key `kubeconfig`")
    return {"name": name, "key": given.text(keys[0] if keys else "kubeconfig")}
