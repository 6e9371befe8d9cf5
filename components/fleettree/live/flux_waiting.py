"""`via: flux`: asks Flux to try again where it has given up, and waits for its answer."""

from datetime import UTC, datetime
from functools import partial

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import TimedOut
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.awaiting import await_ready
from fleettree.objects.flux_releases import REQUESTED_AT
from fleettree.objects.kinds import FLUX_CHART, FLUX_REPOSITORY, Ref
from fleettree.objects.readiness import condition, why_not_ready

_RESET_AT = "reconcile.fluxcd.io/resetAt"
_FORCE_AT = "reconcile.fluxcd.io/forceAt"


def ask_to_reconcile(api: Api, before: Json, after: Json, *, force: bool) -> None:
    """For a HelmRelease that was there before this write. `force` upgrades a release that Flux finds fine."""
    failed = condition(before, "Ready").get("status") == "False"
    if failed or before["spec"].get("chart") != after["spec"]["chart"]:
        _request(api, _repository_of(after))  # the index that Flux has may be older than the version
    if failed:
        _request(api, chart_of(after))
    unchanged = before["metadata"]["generation"] == after["metadata"]["generation"]
    if force:
        _request(api, Ref.of(after), _RESET_AT, _FORCE_AT)
    elif failed and unchanged:
        _request(api, Ref.of(after), _RESET_AT)


def await_release(api: Api, manifest: Json, deadline: Deadline) -> None:
    """Flux's timeout starts later than ours, and it names what was not ready only when that runs out."""
    rule = partial(_why_not_released, api)
    try:
        await_ready(api, [manifest], deadline, rule)
    except TimedOut:
        live = api.get(Ref.of(manifest), manifest["apiVersion"]) or {}
        if condition(live, "Ready").get("status") != "Unknown":
            raise
        await_ready(api, [manifest], Deadline(manifest["spec"]["timeout"]), rule)


def chart_of(helm_release: Json) -> Ref:
    """Names the HelmChart that Flux makes for it."""
    ref = Ref.of(helm_release)
    return Ref(*FLUX_CHART, ref.namespace, f"{ref.namespace}-{ref.name}")


def _repository_of(helm_release: Json) -> Ref:
    name = helm_release["spec"]["chart"]["spec"]["sourceRef"]["name"]
    return Ref(*FLUX_REPOSITORY, Ref.of(helm_release).namespace, name)


def _request(api: Api, ref: Ref, *also: str) -> None:
    """Does what `flux reconcile` does."""
    annotations = dict.fromkeys((REQUESTED_AT, *also), datetime.now(UTC).isoformat())

    def attempt() -> None:
        live = api.get(ref)
        if live and live["spec"].get("type") != "oci":  # Flux never looks at such a HelmRepository
            api.patch(live, {"metadata": {"annotations": annotations}})

    retry(Deadline("30s"), attempt)


def _why_not_released(api: Api, live: Json) -> str | None:
    """A HelmRelease only says that its source is not ready. The source says whether waiting can help."""
    repository = api.get(_repository_of(live))
    if live["spec"].get("suspend") or repository is None:
        return why_not_ready(live)
    return why_not_ready(repository) or _with_charts_reason(api, live, repository)


def _with_charts_reason(api: Api, live: Json, repository: Json) -> str | None:
    reason, ready = why_not_ready(live), condition(live, "Ready")
    if (ready.get("reason"), ready.get("observedGeneration")) != ("SourceNotReady", _generation(live)):
        return reason
    chart = api.get(chart_of(live))
    index = repository.get("status", {}).get("artifact", {}).get("revision")
    if chart is None or index not in (None, chart.get("status", {}).get("observedSourceArtifactRevision")):
        return reason  # what it says is about an earlier index
    return why_not_ready(chart) or reason


def _generation(live: Json) -> int:
    return int(live["metadata"]["generation"])
