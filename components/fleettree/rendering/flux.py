"""`via: flux`: a release as a HelmRelease, with its source, on the management cluster."""

import hashlib

from fleettree.documents.lock import is_remote
from fleettree.documents.specs import AddonSpec, Cluster, ClusterSpec
from fleettree.errors import bad_input
from fleettree.formats.json_text import Json, to_json
from fleettree.objects.flux_releases import GENERATED
from fleettree.ownership.leaves import LeafTarget

_INTERVAL = "10m"


def key_for(values: Json) -> str:
    """It changes with the values, so that the HelmRelease changes too, and is awaited anew."""
    return f"values-{hashlib.sha256(to_json(values).encode()).hexdigest()[:8]}.yaml"


def flux_objects(
    release: Json,
    target: LeafTarget,
    cluster: Cluster | None,
    owner: AddonSpec | ClusterSpec,
    values_key: str,
) -> list[Json]:
    """What the HelmRelease needs, then the HelmRelease. With a `values_key`, the values go in a Secret."""
    if not is_remote(release):
        raise bad_input("via: flux needs a chart in a repository or registry: Flux cannot read a local one")
    if "ignore" in release:
        raise bad_input("`ignore` does not reach a release with via: flux")
    metadata, reach = _placement(release, target, cluster)
    url, chart = _source(release)
    spec = _release_spec(release, target, owner) | reach
    version = release.get("pin", release).get("version", "*")
    source = {"kind": "HelmRepository", "name": metadata["name"]}
    spec["chart"] = {"spec": {"chart": chart, "version": version, "sourceRef": source}}
    repository: Json = {"interval": _INTERVAL, "url": url} | (
        {"type": "oci"} if url.startswith("oci://") else {}
    )
    if release.get("plainHttp"):
        repository["insecure"] = True
    secrets = []
    if "credentials" in release:
        secrets.append(_secret(metadata, "login", release["credentials"]))
        repository["secretRef"] = {"name": secrets[-1]["metadata"]["name"]}
    if values_key:
        secrets.append(_secret(metadata, "values", {values_key: to_json(release["values"])}))
        spec["valuesFrom"] = [
            {"kind": "Secret", "name": secrets[-1]["metadata"]["name"], "valuesKey": values_key}
        ]
    elif release["values"]:
        spec["values"] = release["values"]
    return [
        *secrets,
        {
            "apiVersion": "source.toolkit.fluxcd.io/v1",
            "kind": "HelmRepository",
            "metadata": metadata,
            "spec": repository,
        },
        {
            "apiVersion": "helm.toolkit.fluxcd.io/v2",
            "kind": "HelmRelease",
            "metadata": metadata | {"annotations": {GENERATED: "via-flux"}},
            "spec": spec,
        },
    ]


def _placement(release: Json, target: LeafTarget, cluster: Cluster | None) -> tuple[Json, Json]:
    if target != "cluster" or cluster is None:
        return {"name": release["name"], "namespace": release["namespace"]}, {}
    secret = cluster.spec.connection.secret_ref if cluster.spec.connection else None
    if secret is None:
        raise bad_input("via: flux needs the cluster's connection to be a secretRef, which Flux can read")
    # Under a new name it would be another object, and Flux would uninstall the release with the old one.
    name = f"{cluster.first_name}-{release['name']}"
    if len(name) > 63:
        raise bad_input(f"the HelmRelease would be named {name}, which is too long for Flux's labels (63)")
    metadata = {"name": name, "namespace": secret.namespace or cluster.metadata.namespace}
    return metadata, {"kubeConfig": {"secretRef": {"name": secret.name, "key": secret.key}}}


def _source(release: Json) -> tuple[str, str]:
    if "repository" in release:
        return release["repository"], release["chart"]
    if not release["chart"].startswith("oci://"):
        raise bad_input("via: flux needs `repository`, or an oci:// chart")
    url, _, chart = release["chart"].rpartition("/")
    return url, chart


def _release_spec(release: Json, target: LeafTarget, owner: AddonSpec | ClusterSpec) -> Json:
    action = {
        "crds": release.get("crds", "CreateReplace"),
        # A cluster is not ready before its add-ons, so what defines it is not waited for.
        "disableWait": not release.get("wait", target != "definition"),
        "disableWaitForJobs": not release.get("waitForJobs", False),
        "disableHooks": not release.get("hooks", True),
        # Flux deletes whatever it has taken, so `adopt: keep` cannot let it take a stranger's object.
        "disableTakeOwnership": owner.adopt != "own",
    } | ({"remediation": {"remediateLastFailure": True}} if release.get("atomic") else {})
    spec: Json = {
        "interval": _INTERVAL,
        "releaseName": release["name"],
        "targetNamespace": release["namespace"],
        "storageNamespace": release["namespace"],
        "timeout": release.get("timeout", owner.timeout),
        "install": action,
        "upgrade": action,
    }
    if action["disableHooks"]:
        spec |= {"rollback": {"disableHooks": True}, "uninstall": {"disableHooks": True}}
    if "patches" in release:
        patches = [each | {"patch": to_json(each["patch"])} for each in release["patches"]]
        spec["postRenderers"] = [{"kustomize": {"patches": patches}}]
    return spec


def _secret(metadata: Json, suffix: str, data: Json) -> Json:
    named = metadata | {
        "name": f"{metadata['name']}-{suffix}",
        "labels": {"reconcile.fluxcd.io/watch": "Enabled"},
    }
    return {"apiVersion": "v1", "kind": "Secret", "metadata": named, "stringData": data}
