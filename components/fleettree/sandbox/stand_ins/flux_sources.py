"""The Flux stand-in's source-controller. Local charts play the downloaded ones."""

from collections.abc import Mapping
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.sandbox.api import Api, Object
from fleettree.sandbox.stand_ins import objects
from fleettree.sandbox.stand_ins.controller import Reconcilers
from fleettree.sandbox.stand_ins.definitions import Definition

REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"

_GROUP = "source.toolkit.fluxcd.io"
_VERSION = f"{_GROUP}/v1"
_PLURALS = {
    "HelmRepository": "helmrepositories",
    "OCIRepository": "ocirepositories",
    "HelmChart": "helmcharts",
}


class SourceNotReady(FleetError):
    pass


def answer_to_request(obj: Object) -> Object:
    """The status field by which Flux says that it has handled a request to reconcile."""
    return {"lastHandledReconcileAt": obj["metadata"].get("annotations", {}).get(REQUESTED_AT)}


class Sources:
    def __init__(self, api: Api, charts: Mapping[str, Path]) -> None:
        self._api, self._charts = api, {name: path.absolute() for name, path in charts.items()}

    def prepare(self) -> Reconcilers:
        for kind, plural in _PLURALS.items():
            Definition(_GROUP, kind, plural, ("v1",), starts_unseen=True).ensure_served(self._api)
        return {
            (_VERSION, "HelmRepository"): self._reconcile_repository,
            (_VERSION, "OCIRepository"): self._reconcile_repository,
            (_VERSION, "HelmChart"): self._reconcile_chart,
        }

    def chart_for(self, helm_release: Object) -> Path:
        spec = helm_release["spec"]
        reference = spec.get("chartRef") or spec["chart"]["spec"]["sourceRef"]
        namespace = reference.get("namespace") or helm_release["metadata"]["namespace"]
        if "chart" in spec:
            self._write_helm_chart(helm_release)
        source = self._api.get(_VERSION, reference["kind"], reference["name"], namespace)
        if source is None or _is_unreachable(source):
            raise SourceNotReady(
                f"no artifact available for {reference['kind']} source '{reference['name']}'"
            )
        url = source["spec"]["url"]
        name = spec["chart"]["spec"]["chart"] if "chart" in spec else url.rstrip("/").rpartition("/")[2]
        if name not in self._charts:
            raise SourceNotReady(_no_such_chart(name))
        return self._charts[name]

    def delete_helm_chart(self, helm_release: Object) -> None:
        if "chart" in helm_release["spec"] and self._api.get(*_chart_address(helm_release)):
            self._api.delete(*_chart_address(helm_release))

    def _write_helm_chart(self, helm_release: Object) -> None:
        asked = helm_release["spec"]["chart"]["spec"]
        source = {key: asked["sourceRef"][key] for key in ("kind", "name")}
        spec = {"chart": asked["chart"], "version": asked.get("version", "*"), "sourceRef": source}
        _, kind, name, namespace = address = _chart_address(helm_release)
        if (chart := self._api.get(*address)) is None:
            metadata, spec = {"name": name, "namespace": namespace}, spec | {"interval": "10m"}
            self._api.create({"apiVersion": _VERSION, "kind": kind, "metadata": metadata, "spec": spec})
        elif chart["spec"] | spec != chart["spec"]:
            objects.update(self._api, chart, {"spec": spec})

    def _reconcile_repository(self, source: Object) -> None:
        if source["spec"].get("type") == "oci":
            return  # Flux gives such a HelmRepository no status.
        status = objects.condition_status(source, "Ready", True, "Succeeded")
        if _is_unreachable(source):
            # Flux goes on trying, and so leaves observedGeneration as it is.
            message = f"failed to fetch Helm repository index from {source['spec']['url']}"
            status = {"conditions": _failure(source, "FetchFailed", "Failed", message)}
        objects.set_status(self._api, source, status | answer_to_request(source))

    def _reconcile_chart(self, chart: Object) -> None:
        status = objects.condition_status(chart, "Ready", True, "ChartPullSucceeded")
        if (name := chart["spec"]["chart"]) not in self._charts:
            status["conditions"] = _failure(chart, "Stalled", "InvalidChartReference", _no_such_chart(name))
        objects.set_status(self._api, chart, status | answer_to_request(chart))


def _chart_address(helm_release: Object) -> tuple[str, str, str, str]:
    metadata, source = helm_release["metadata"], helm_release["spec"]["chart"]["spec"]["sourceRef"]
    name = f"{metadata['namespace']}-{metadata['name']}"
    return _VERSION, "HelmChart", name, source.get("namespace") or metadata["namespace"]


def _is_unreachable(source: Object) -> bool:
    return "unreachable" in source["spec"]["url"]


def _no_such_chart(name: str) -> str:
    return f"invalid chart reference: no chart name found. The Flux stand-in has none named {name}."


def _failure(obj: Object, name: str, reason: str, message: str) -> list[Object]:
    return [
        objects.condition(obj, name, True, reason, message),
        objects.condition(obj, "Ready", False, reason, message),
    ]
