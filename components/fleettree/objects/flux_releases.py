"""What a Flux HelmRelease says about the release that Flux makes of it."""

from datetime import datetime, timedelta

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import FLUX_RELEASE, Ref, annotations_of

GENERATED = "fleettree.dev/generated"
# On a HelmRelease whose release was there before it: the `adopt` under which it was taken over.
RELEASE_ADOPTED = "fleettree.dev/release-adopted"
REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"

_TWO_RUNS = "Remove the release in one run, and add it in the next"


def is_via_flux(manifest: Json) -> bool:
    """Whether `via: flux` made it. A HelmRelease that someone wrote themselves is applied as it is."""
    return Ref.of(manifest).group_kind == FLUX_RELEASE and GENERATED in annotations_of(manifest)


def release_made_by(helm_release: Json) -> Ref:
    """Where Helm keeps its record, by Flux's defaults."""
    ref, spec = Ref.of(helm_release), helm_release.get("spec") or {}
    target = spec.get("targetNamespace")
    name = spec.get("releaseName") or (f"{target}-{ref.name}" if target else ref.name)
    return Ref.release(spec.get("storageNamespace") or ref.namespace or "default", name)


def release_on_objects(helm_release: Json) -> Ref:
    """The release as its objects name it: in their namespace, wherever its record is."""
    target = (helm_release.get("spec") or {}).get("targetNamespace") or Ref.of(helm_release).namespace
    return Ref.release(target or "default", release_made_by(helm_release).name)


def kubeconfig_secret(helm_release: Json) -> str | None:
    """As namespace/name/key."""
    secret = ((helm_release.get("spec") or {}).get("kubeConfig") or {}).get("secretRef")
    namespace = Ref.of(helm_release).namespace or "default"
    return f"{namespace}/{secret['name']}/{secret.get('key', '')}" if secret else None


def origin_selector(helm_release: Json) -> str:
    """The labels that Flux puts on all that it installs."""
    ref = Ref.of(helm_release)
    return f"{ref.group}/name={ref.name},{ref.group}/namespace={ref.namespace or 'default'}"


def has_started(live: Json) -> bool:
    """Flux notes the storage namespace before it first touches a release."""
    return bool((live.get("status") or {}).get("storageNamespace"))


def found_its_release(live: Json) -> bool:
    """Whether the release is older than the HelmRelease, by more than two clocks may differ."""
    history = (live.get("status") or {}).get("history") or ()
    if not history:
        return False
    made = datetime.fromisoformat(live["metadata"]["creationTimestamp"])
    return datetime.fromisoformat(history[0]["firstDeployed"]) < made - timedelta(minutes=1)


def why_not_movable(before: Json, after: Json) -> str | None:
    """Flux would look for the old release's objects in the new namespace, and so miss them."""
    old, new = release_on_objects(before), release_on_objects(after)
    if (old, release_made_by(before)) == (new, release_made_by(after)):
        return None
    return (
        f"{Ref.of(after)} cannot change from {old} to {new}: Flux would leave the old objects behind. "
        f"{_TWO_RUNS}, or give it another name too"
    )


def why_not_upgradable(live: Json, wanted: Json) -> str | None:
    """Says so if Flux would answer this change by uninstalling, which no guard would have counted."""
    if not (history := (live.get("status") or {}).get("history")):
        return None
    installed, chart = history[0].get("chartName"), _chart_name(wanted)
    if chart in (installed, _chart_name(live)):
        return why_not_movable(live, wanted)
    return (
        f"{Ref.of(live)} cannot change from the chart {installed} to {chart}: Flux would uninstall the "
        f"release first, with its volumes. {_TWO_RUNS}"
    )


def _chart_name(helm_release: Json) -> str:
    return str(helm_release["spec"].get("chart", {}).get("spec", {}).get("chart", "")).rpartition("/")[2]
