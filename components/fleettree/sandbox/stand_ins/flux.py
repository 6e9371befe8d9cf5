"""A stand-in for Flux's helm-controller, which runs the real helm and reports as Flux does."""

import hashlib
import json
import time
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
from fleettree.sandbox.stand_ins.flux_sources import REQUESTED_AT, SourceNotReady, Sources, answer_to_request
from fleettree.sandbox.stand_ins.helm import Helm, HelmFailed, Release

_GROUP = "helm.toolkit.fluxcd.io"
_HELM_RELEASE = Definition(_GROUP, "HelmRelease", "helmreleases", ("v2",), starts_unseen=True)
_FINALIZER = "finalizers.fluxcd.io"
_USER = "flux-stand-in"
_ATTEMPTED = "lastAttemptedConfigDigest"
_BACK_OFF_SECONDS = 5


class _BackingOff(HelmFailed):
    """The last attempt failed, and the next is not due."""


class FluxStandIn(Controller):
    """`charts` maps a chart's name to its folder or archive."""

    def __init__(self, sandbox: Sandbox, management: str, charts: Mapping[str, Path]) -> None:
        super().__init__(sandbox, management)
        self._sources = Sources(self.api, charts)
        self._own_cluster = Helm(self.api, json.dumps(sandbox.kubeconfig_for(management, _USER)))
        self._due: dict[str, float] = {}

    def prepare(self) -> Reconcilers:
        return {
            **self._sources.prepare(),
            (_HELM_RELEASE.ensure_served(self.api), _HELM_RELEASE.kind): self._reconcile,
            ("v1", "Secret"): None,
        }

    def _reconcile(self, helm_release: Object) -> None:
        try:
            if not objects.is_deleting(helm_release):
                helm_release = objects.add_finalizer(self.api, helm_release, _FINALIZER)
                self._bring_up_to_date(helm_release)
            elif _FINALIZER in helm_release["metadata"].get("finalizers", []):
                self._finalize(helm_release)
        except _BackingOff:
            raise
        except (Missing, SourceNotReady, HelmFailed) as error:
            reasons = {Missing: "DependencyNotReady", SourceNotReady: "SourceNotReady"}
            status = _retrying(helm_release, reasons.get(type(error), "UninstallFailed"), str(error))
            objects.set_status(self.api, helm_release, status | answer_to_request(helm_release))
            raise

    def _bring_up_to_date(self, helm_release: Object) -> None:
        spec, status = helm_release["spec"], helm_release.get("status", {})
        if spec.get("suspend"):
            seen = {"observedGeneration": helm_release["metadata"]["generation"]}
            objects.set_status(self.api, helm_release, seen | answer_to_request(helm_release))
            return
        chart, values = self._sources.chart_for(helm_release), flux_inputs.values_of(self.api, helm_release)
        digest = _digest([flux_inputs.release_of(helm_release), chart, spec.get("chart"), values])
        helm = self._helm_for(helm_release)
        if status.get(_ATTEMPTED) != digest or self._is_due(helm_release, helm, digest):
            self._release(helm_release, helm, chart, values, digest)
        elif not objects.find_condition(helm_release, "Stalled"):
            ready = objects.find_condition(helm_release, "Ready")
            seen = objects.condition_status(helm_release, "Ready", True, ready["reason"])
            objects.set_status(self.api, helm_release, seen | answer_to_request(helm_release))
        else:
            objects.set_status(self.api, helm_release, answer_to_request(helm_release))

    def _is_due(self, helm_release: Object, helm: Helm, digest: str) -> bool:
        """Whether Helm runs again with the same inputs."""
        ready = objects.find_condition(helm_release, "Ready")
        if _is_asked_to(helm_release, "force"):
            return True
        if ready.get("status") == "True":
            return _is_asked_to(helm_release, None) and not helm.newest(flux_inputs.release_of(helm_release))
        if ready.get("observedGeneration") != helm_release["metadata"]["generation"]:
            return True
        if objects.find_condition(helm_release, "Stalled"):
            return _is_asked_to(helm_release, "reset")
        if time.monotonic() < self._due.get(digest, 0) and not _is_asked_to(helm_release, None):
            raise _BackingOff(ready["message"])
        return True

    def _release(self, helm_release: Object, helm: Helm, chart: Path, values: list[str], digest: str) -> None:
        spec, release = helm_release["spec"], flux_inputs.release_of(helm_release)
        if (installed := _installed(helm_release)) and installed != release:
            helm.uninstall(installed, spec.get("uninstall", {}))
        self._patch_status(helm_release, {"storageNamespace": release.storage_namespace})
        before = helm.newest(release)
        action, failure = "Upgrade" if before else "Install", None
        try:
            helm.upgrade(release, chart, values, spec.get(action.lower(), {}))
        except HelmFailed as error:
            failure = str(error)
        after = helm.newest(release)
        status = _outcome(helm_release, action, failure, recorded=after != before)
        if after and after != before:
            helm.label(
                after, {f"{_GROUP}/{key}": helm_release["metadata"][key] for key in ("name", "namespace")}
            )
            status["history"] = [_snapshot(after, digest)]
        self._due[digest] = time.monotonic() + _BACK_OFF_SECONDS
        self._patch_status(helm_release, status | {_ATTEMPTED: digest} | answer_to_request(helm_release))

    def _patch_status(self, helm_release: Object, status: Object) -> None:
        """Whatever has happened to the object meanwhile, it must know its release to uninstall it."""
        name, namespace = helm_release["metadata"]["name"], helm_release["metadata"]["namespace"]
        self.api.patch(
            helm_release["apiVersion"], "HelmRelease", name, namespace, {"status": status}, "status"
        )

    def _finalize(self, helm_release: Object) -> None:
        if not helm_release["spec"].get("suspend"):
            # Like Flux, it leaves the release behind when the kubeconfig Secret has gone first.
            with suppress(Missing):
                if installed := _installed(helm_release):
                    self._helm_for(helm_release).uninstall(
                        installed, helm_release["spec"].get("uninstall", {})
                    )
            self._sources.delete_helm_chart(helm_release)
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


def _is_asked_to(helm_release: Object, verb: str | None) -> bool:
    """Whether there is a new request to reconcile, and with it one to `force` or `reset`."""
    annotations = helm_release["metadata"].get("annotations", {})
    token = annotations.get(REQUESTED_AT)
    is_new = token not in (None, helm_release.get("status", {}).get("lastHandledReconcileAt"))
    return is_new and (verb is None or annotations.get(f"reconcile.fluxcd.io/{verb}At") == token)


def _outcome(helm_release: Object, action: str, failure: str | None, *, recorded: bool) -> Object:
    """Flux gives up after a failure that Helm has recorded, and repeats any other."""
    counts = {"installFailures": None, "upgradeFailures": None}
    if failure is None:
        return counts | objects.condition_status(helm_release, "Ready", True, f"{action}Succeeded")
    if not recorded:
        return counts | _retrying(helm_release, f"{action}Failed", failure)
    status = objects.condition_status(helm_release, "Ready", False, f"{action}Failed", failure)
    message = f"Failed to {action.lower()} after 1 attempt(s)"
    status["conditions"].append(objects.condition(helm_release, "Stalled", True, "RetriesExceeded", message))
    return counts | status | {f"{action.lower()}Failures": 1}


def _retrying(helm_release: Object, reason: str, message: str) -> Object:
    """While it goes on trying, Flux leaves status.observedGeneration as it is."""
    trying = objects.condition(helm_release, "Reconciling", True, "Progressing", "Fulfilling prerequisites")
    return {"conditions": [trying, objects.condition(helm_release, "Ready", False, reason, message)]}


def _digest(inputs: object) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(inputs, default=str, sort_keys=True).encode()).hexdigest()


def _installed(helm_release: Object) -> Release | None:
    status = helm_release.get("status", {})
    if not status.get("history"):
        return None
    latest = status["history"][0]
    return Release(latest["name"], latest["namespace"], status["storageNamespace"])


def _snapshot(revision: Object, digest: str) -> Object:
    return {
        "name": revision["name"],
        "namespace": revision["namespace"],
        "version": revision["version"],
        "status": revision["info"]["status"],
        "chartName": revision["chart"]["metadata"]["name"],
        "chartVersion": revision["chart"]["metadata"]["version"],
        "firstDeployed": objects.now(),
        "lastDeployed": objects.now(),
        "configDigest": digest,
        "digest": _digest(revision),
    }
