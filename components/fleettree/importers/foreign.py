"""Hands each foreign document to its importer, and accounts for those that none takes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from fleettree.documents.specs import API_VERSION, KINDS, Document, Fleet
from fleettree.errors import BadInput, Problem, Problems, bad_input
from fleettree.formats.wording import closest, dotted
from fleettree.formats.yaml_reading import Parsed
from fleettree.importers.fields import Foreign
from fleettree.importers.importing import Import
from fleettree.objects.reading import object_faults

# Each importer has add_clusters and add_profiles, and is loaded only if a document of its groups is there.
_IMPORTERS = {
    "k0rdent": ("k0rdent.mirantis.com", "hmc.mirantis.com"),
    "cluster_api": ("cluster.x-k8s.io", "addons.cluster.x-k8s.io"),
    "sveltos": ("config.projectsveltos.io", "lib.projectsveltos.io"),
    "kubefleet": ("placement.kubernetes-fleet.io", "cluster.kubernetes-fleet.io", "fleet.azure.com"),
}
_GROUPS = {group for groups in _IMPORTERS.values() for group in groups}
# Taking one of these for a plain object would remove all that it stands for.
_DIRECTIVES = {
    *KINDS,
    *("ClusterProfile", "SveltosCluster", "ClusterResourcePlacement", "ResourcePlacement", "MemberCluster"),
    *("ClusterResourceOverride", "ResourceOverride", "Management", "ClusterDeployment", "ManagedCluster"),
    *("MultiClusterService", "HelmChartProxy", "ClusterResourceSet", "Application", "ApplicationSet"),
}
_EVENTS = "Nothing runs in the clusters to watch for events: write a profile, and pick clusters by label"
_INSTEAD = {
    "EventSource": _EVENTS,
    "EventTrigger": _EVENTS,
    "Classifier": "Put the labels on the cluster's document",
    "ClusterSet": "Name the clusters in clusterRefs, or select them by label",
    "Set": "Name the clusters in clusterRefs, or select them by label",
    "HealthCheck": "Use `healthChecks` in a fleettree Profile",
    "ClusterHealthCheck": "Use `healthChecks` in a fleettree Profile",
    "ClusterPromotion": "Use `rollout.waves` in a fleettree Profile",
    "ClusterStagedUpdateRun": "Use `rollout.waves` in a fleettree Profile",
    "ClusterStagedUpdateStrategy": "Use `rollout.waves` in a fleettree Profile",
    "ClusterResourcePlacementEviction": "Change the placement's policy, so that it does not pick the cluster",
}
_AS_MANIFEST = (
    "To put it on the management cluster, list its file in the `manifests` of a Cluster or Provider"
)
_AS_ROOT = "Flux's files are read from the folders in a Cluster's `roots`, outside stacks/<env>/"
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def import_foreign(
    root: Path, fleet: Fleet, native: Iterable[Document], foreign: Iterable[Parsed], problems: Problems
) -> Import:
    job = collected(root, fleet, native, foreign, problems)
    groups = {each.group for each in job.foreign}
    importers = [
        import_module(f"fleettree.importers.{name}") for name, own in _IMPORTERS.items() if groups & set(own)
    ]
    for importer in importers:
        importer.add_clusters(job)
    for importer in importers:
        importer.add_profiles(job)
    _add_flux_and_argo(job)  # last, since an Application may be an object that another tool places
    for document in job.foreign:
        if not document.used:
            with problems.collect():
                _account_for(document, job)
    problems.found += job.findings.errors
    return job


def _add_flux_and_argo(job: Import) -> None:
    has_roots = any(each.spec.roots for each in job.clusters)
    if has_roots or any(each.group == "argoproj.io" for each in job.foreign):
        import_module("fleettree.importers.gitops.roots").add_profiles(job)


def collected(
    root: Path, fleet: Fleet, native: Iterable[Document], foreign: Iterable[Parsed], problems: Problems
) -> Import:
    job = Import(root, fleet, native, problems)
    for parsed in foreign:
        with problems.collect(parsed.location):
            for each in _unlisted(parsed):
                job.add(_checked(_filled_in(each, fleet)))
    return job


def _unlisted(parsed: Parsed) -> list[Parsed]:
    """`kubectl get -o yaml` writes a List."""
    if parsed.value["kind"] != "List" or not isinstance(parsed.value.get("items"), list):
        return [parsed]
    return [
        Parsed(
            item,
            parsed.where(("items", index)),
            _lines={path[2:]: line for path, line in parsed.lines().items() if path[:2] == ("items", index)},
        )
        for index, item in enumerate(parsed.value["items"])
    ]


def _checked(parsed: Parsed) -> Parsed:
    faults = [
        Problem(f"{dotted(path)}: {fault}", parsed.where(path)) for path, fault in object_faults(parsed.value)
    ]
    if faults:
        raise BadInput(*faults)
    return parsed


def _filled_in(parsed: Parsed, fleet: Fleet) -> Parsed:
    """No server accepts ${…} in a name, so this is meant for envsubst. The Fleet's vars fill it in."""
    metadata = parsed.value.get("metadata") if isinstance(parsed.value, dict) else None
    if not isinstance(metadata, dict) or "${" not in f"{metadata.get('name')} {metadata.get('namespace')}":
        return parsed

    def variable(found: re.Match[str]) -> Any:
        if found[1] not in fleet.spec.vars:
            raise bad_input(f"{found[0]} has no value: set it in the Fleet's vars")
        return fleet.spec.vars[found[1]]

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [filled(item) for item in value]
        if not isinstance(value, str):
            return value
        if "${" in _VARIABLE.sub("", value):
            raise bad_input(
                "only plain ${NAME} is filled in here. For a clusterctl template, keep the file outside "
                "stacks/<env>/ and name it in the `manifests` of a Cluster"
            )
        lone = _VARIABLE.fullmatch(value)
        return variable(lone) if lone else _VARIABLE.sub(lambda found: str(variable(found)), value)

    return replace(parsed, value=filled(parsed.value))


def _account_for(document: Foreign, job: Import) -> None:
    what = f"fleettree does not read {document.value['apiVersion']} {document.kind}"
    if document.group in _GROUPS:
        raise bad_input(f"{what}. {_INSTEAD.get(document.kind, _AS_MANIFEST)}", document.parsed.location)
    if document.kind in _DIRECTIVES and _could_be_ours(document.group):
        raise bad_input(f"{what}. Is its apiVersion misspelt? {_AS_MANIFEST}", document.parsed.location)
    if document.group in ("kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"):
        job.findings.warn(f"{document} is not deployed: {_AS_ROOT}", document.parsed.location)
        return
    job.findings.warn(
        f"{document} is not deployed: no profile or placement uses it. "
        "To deploy it, move it out of stacks/<env>/ and list its file in a Profile's `manifests`",
        document.parsed.location,
    )


def _could_be_ours(group: str) -> bool:
    return not group or closest(group, (*_GROUPS, "argoproj.io", API_VERSION.partition("/")[0])) is not None
