"""The fields that a Kustomization and a HelmRelease share."""

import posixpath

from fleettree.documents.specs import Cluster
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field
from fleettree.importers.flux.holdings import Home
from fleettree.objects.selectors import ObjectSelector

KUBECONFIG_SECRET = "fleettree.dev/flux-kubeconfig"
MARK = "kustomize.toolkit.fluxcd.io/"


def check_common(spec: Field) -> None:
    spec.notices("interval retryInterval", "changes are applied by `up`")
    spec["suspend"].refuse("The files may not be what runs. Resume it, or set `paused` on the Cluster")
    if spec["serviceAccountName"].text(""):
        spec["serviceAccountName"].warn("its limits are lost: the cluster's connection applies everything")
    if spec["healthCheckExprs"].data():
        spec["healthCheckExprs"].warn("CEL is not run. An object is ready by its Ready condition, if any")
    for each in spec["dependsOn"]:
        each["readyExpr"].refuse("Use `healthChecks` in a fleettree Profile")


def path_in_source(given: Field) -> str:
    """For Flux, `..` at the top of a source is the top again."""
    return posixpath.normpath(f"/{given.text('.').lstrip('/')}").lstrip("/") or "."


def dependencies(spec: Field) -> list[tuple[Field, str, str]]:
    own = spec.document.namespace
    return [(each, each["namespace"].text(own), each["name"].text()) for each in spec["dependsOn"]]


def target_cluster(home: Home, given: Field) -> str:
    """The cluster of a `kubeConfig`; without one, Flux's own."""
    if not given.data():
        return home.cluster
    reference = given["secretRef"] or given["configMapRef"]
    wanted = f"{given.document.namespace}/{reference['name'].text()}"
    found = [each.name for each in home.job.clusters if wanted in _kubeconfig_names(each)]
    if len(found) != 1:
        raise given.error(
            f"exactly one Cluster must stand for {wanted}. Give it that Secret as its "
            f"connection.secretRef, or the annotation {KUBECONFIG_SECRET}: {wanted}"
        )
    return found[0]


def _kubeconfig_names(cluster: Cluster) -> list[str]:
    names = cluster.metadata.annotations.get(KUBECONFIG_SECRET, "").replace(",", " ").split()
    if secret := cluster.spec.connection and cluster.spec.connection.secret_ref:
        names.append(f"{secret.namespace or cluster.metadata.namespace}/{secret.name}")
    return names


def target_of(given: Field) -> Json:
    return given.model(ObjectSelector).model_dump(exclude_defaults=True)


def ignored(rules: Field) -> list[Json]:
    """The empty pointer means all of an object, and only hides its drift."""
    listed = [
        {"paths": list(filter(None, each["paths"].texts())), "target": target_of(each["target"])}
        for each in rules
    ]
    return [each for each in listed if each["paths"]]
