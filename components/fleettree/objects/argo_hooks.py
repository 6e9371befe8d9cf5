"""Which objects Argo CD takes for hooks, and when it runs them. It reads Helm's annotations too."""

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.objects.hooks import HELM_HOOK
from fleettree.objects.kinds import CASCADING_KINDS, Ref, annotations_of, with_metadata
from fleettree.objects.phases import ARGO_HOOK, ARGO_WAVE, hook_of

HELM_WEIGHT = "helm.sh/hook-weight"
HELM_POLICY = "helm.sh/hook-delete-policy"

_MOMENTS = ("PreSync", "Sync", "PostSync", "PreDelete", "PostDelete")
_NEVER = ("Skip", "SyncFail")
_OF_HELM = {
    "pre-install": "PreSync",
    "pre-upgrade": "PreSync",
    "post-install": "PostSync",
    "post-upgrade": "PostSync",
    "pre-delete": "PreDelete",
    "post-delete": "PostDelete",
}
_AFTER_SYNC = 1000  # Helm has one moment for both Sync and PostSync, so weights keep them apart


def moments_of(manifest: Json) -> list[str] | None:
    """Earliest first. None for an ordinary object, and empty for one that is never applied."""
    annotations = annotations_of(manifest)
    if ARGO_HOOK in annotations:
        names = _words(annotations[ARGO_HOOK])
        for name in names:
            if name not in (*_MOMENTS, *_NEVER):
                raise FleetError(f"{Ref.of(manifest)}: {ARGO_HOOK}: there is no hook {name!r}")
    elif annotations.get(HELM_HOOK, "crd-install") != "crd-install":
        names = [_OF_HELM.get(each, "Skip") for each in _words(annotations[HELM_HOOK])]
    else:
        return None
    moments = [each for each in _MOMENTS if each in names]
    # A hook is deleted and made anew, which would take all that is inside these along.
    return None if moments and Ref.of(manifest).group_kind in CASCADING_KINDS else moments


def wave_text(manifest: Json) -> str:
    annotations = annotations_of(manifest)
    return annotations.get(ARGO_WAVE) or annotations.get(HELM_WEIGHT) or "0"


def as_helm_hook(manifest: Json) -> Json | None:
    """Gives a chart's object Helm's annotations for what Argo CD's say. None if it is never applied."""
    own = annotations_of(manifest)
    moments = moments_of(manifest) if ARGO_HOOK in own else None
    if not moments:
        return manifest if moments is None else None
    wave = {ARGO_WAVE: wave_text(manifest)}
    hooks = [hook_of(with_metadata(manifest, annotations=own | wave | {ARGO_HOOK: each})) for each in moments]
    weight, with_sync = hooks[0].weight, "pre-" if hooks[0].weight < 0 else "post-"
    events = {event if "-" in event else with_sync + event for hook in hooks for event in hook.events}
    helms = {
        HELM_HOOK: ",".join(sorted(events)),
        HELM_WEIGHT: str(weight + _AFTER_SYNC if moments[0] == "PostSync" else weight),
        HELM_POLICY: ",".join(sorted(hooks[0].delete_policies)),
    }
    return with_metadata(manifest, annotations=own | helms)


def _words(text: str) -> list[str]:
    return [each.strip() for each in str(text).split(",")]
