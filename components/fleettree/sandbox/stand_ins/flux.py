"""A stand-in for Flux's helm-controller and source-controller. Local charts play the downloaded ones."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import yaml

from fleettree.sandbox.api import Object
from fleettree.sandbox.client import Client
from fleettree.sandbox.lifecycle import Sandbox
from fleettree.sandbox.stand_ins import flux_inputs, objects
from fleettree.sandbox.stand_ins.controller import Controller, Reconcilers
from fleettree.sandbox.stand_ins.definitions import Definition
from fleettree.sandbox.stand_ins.flux_inputs import Missing
from fleettree.sandbox.stand_ins.helm import Helm, HelmFailed, Release

_HELM_RELEASE = Definition(
    "helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases", ("v2",), starts_unseen=True
)
_SOURCES = (
    Definition("source.toolkit.fluxcd.io", "HelmRepository", "helmrepositories", ("v1",), starts_unseen=True),
    Definition("source.toolkit.fluxcd.io", "OCIRepository", "ocirepositories", ("v1",), starts_unseen=True),
)
_FINALIZER = "finalizers.fluxcd.io"
_USER = "flux-stand-in"
_ATTEMPTED = "lastAttemptedConfigDigest"


class FluxStandIn(Controller):
    """`charts` maps a chart's name to its folder or archive."""

    def __init__(self, sandbox: Sandbox, management: str, charts: Mapping[str, Path]) -> None:
        super().__init__(sandbox, management)
        self._charts = {name: path.absolute() for name, path in charts.items()}
        self._own_cluster = Helm(self.api, json.dumps(sandbox.kubeconfig_for(management, _USER)))

    def prepare(self) -> Reconcilers:
        return {
            **{(source.ensure_served(self.api), source.kind): self._reconcile_source for source in _SOURCES},
            (_HELM_RELEASE.ensure_served(self.api), _HELM_RELEASE.kind): self._reconcile,
            ("v1", "Secret"): None,
        }

    def _reconcile_source(self, source: Object) -> None:
        if source["spec"].get("type") != "oci":  # Flux gives such a HelmRepository no status.
            objects.set_status(self.api, source, objects.condition_status(source, "Ready", True, "Succeeded"))

    def _reconcile(self, helm_release: Object) -> None:
        try:
            if not objects.is_deleting(helm_release):
                helm_release = objects.add_finalizer(self.api, helm_release, _FINALIZER)
                self._install(helm_release)
            elif _FINALIZER in helm_release["metadata"].get("finalizers", []):
                self._finalize(helm_release)
        except (Missing, HelmFailed) as error:
            reason = "UninstallFailed" if isinstance(error, HelmFailed) else "DependencyNotReady"
            status = objects.condition_status(helm_release, "Ready", False, reason, str(error))
            objects.set_status(self.api, helm_release, status | {_ATTEMPTED: None})
            raise

    def _install(self, helm_release: Object) -> None:
        spec = helm_release["spec"]
        if spec.get("suspend"):
            return
        release = flux_inputs.release_of(helm_release)
        chart = flux_inputs.chart_of(self.api, helm_release, self._charts)
        values = flux_inputs.values_of(self.api, helm_release)
        create_namespace = spec.get("install", {}).get("createNamespace", False)
        digest = _digest([release, chart, spec.get("chart"), values, create_namespace])
        if helm_release.get("status", {}).get(_ATTEMPTED) == digest:
            self._observe_generation(helm_release)
            return
        helm = self._helm_for(helm_release)
        installed = _installed(helm_release)
        if installed and installed != release:
            helm.uninstall(installed)
        action = "Upgrade" if installed == release else "Install"
        try:
            helm.upgrade(release, chart, values, create_namespace)
            status = objects.condition_status(helm_release, "Ready", True, f"{action}Succeeded")
        except HelmFailed as error:
            status = objects.condition_status(helm_release, "Ready", False, f"{action}Failed", str(error))
        status |= {_ATTEMPTED: digest} | _record(release, helm.metadata(release), digest)
        # Whatever happened to the object meanwhile, it must know its release in order to uninstall it.
        name, namespace = helm_release["metadata"]["name"], helm_release["metadata"]["namespace"]
        self.api.patch(
            helm_release["apiVersion"], "HelmRelease", name, namespace, {"status": status}, "status"
        )

    def _observe_generation(self, helm_release: Object) -> None:
        ready = objects.find_condition(helm_release, "Ready")
        outcome = ready["status"] == "True", ready["reason"], ready["message"]
        objects.set_status(self.api, helm_release, objects.condition_status(helm_release, "Ready", *outcome))

    def _finalize(self, helm_release: Object) -> None:
        installed = _installed(helm_release)
        if installed and not helm_release["spec"].get("suspend"):
            # Like Flux, it leaves the release behind when the kubeconfig Secret has gone first.
            with suppress(Missing):
                self._helm_for(helm_release).uninstall(installed)
        objects.remove_finalizer(self.api, helm_release, _FINALIZER)

    def _helm_for(self, helm_release: Object) -> Helm:
        kubeconfig = flux_inputs.kubeconfig_of(self.api, helm_release)
        if kubeconfig is None:
            return self._own_cluster
        servers = {entry["cluster"]["server"] for entry in yaml.safe_load(kubeconfig)["clusters"]}
        for name in self.sandbox.names():
            if servers == {self.sandbox.control_plane(name).server}:
                return Helm(Client(self.sandbox, name), kubeconfig)
        raise Missing("The Flux stand-in takes only a kubeconfig for one cluster of its sandbox.")


def _digest(inputs: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(inputs, default=str, sort_keys=True).encode()).hexdigest()


def _installed(helm_release: Object) -> Release | None:
    status = helm_release.get("status", {})
    if not status.get("history"):
        return None
    latest = status["history"][0]
    return Release(latest["name"], latest["namespace"], status["storageNamespace"])


def _record(release: Release, metadata: Object | None, digest: str) -> Object:
    """The status fields that say which release exists."""
    if metadata is None:
        return {"history": None}
    snapshot = {
        "name": release.name,
        "namespace": release.namespace,
        "version": metadata["revision"],
        "status": metadata["status"],
        "chartName": metadata["chart"],
        "chartVersion": metadata["version"],
        "firstDeployed": metadata["deployedAt"],
        "lastDeployed": metadata["deployedAt"],
        "configDigest": digest,
        "digest": _digest(metadata),
    }
    return {"storageNamespace": release.storage_namespace, "history": [snapshot]}
