"""When a plain manifest is applied: its wave, and whether it is a hook. Argo CD's words mean the same."""

import re
from enum import IntEnum

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.objects.hooks import BEFORE_CREATION, FAILED, SUCCEEDED, Hook, runs_once
from fleettree.objects.kinds import CASCADING_KINDS, Ref, annotations_of

WAVE = "fleettree.dev/wave"
HOOK = "fleettree.dev/hook"
ARGO_WAVE = "argocd.argoproj.io/sync-wave"
ARGO_HOOK = "argocd.argoproj.io/hook"
_POLICY_ANNOTATIONS = ("argocd.argoproj.io/hook-delete-policy", "helm.sh/hook-delete-policy")


class Phase(IntEnum):
    """The order of creation. Removal is the reverse, so what runs last at a removal comes first."""

    CONTAINERS = 0
    POST_DELETE = 1
    BEFORE = 2
    MAIN = 3
    AFTER = 4
    PRE_DELETE = 5


_PHASE_OF_EVENT = {
    "post-delete": Phase.POST_DELETE,
    "pre-install": Phase.BEFORE,
    "pre-upgrade": Phase.BEFORE,
    "install": Phase.MAIN,  # these two only Argo CD can name
    "upgrade": Phase.MAIN,
    "post-install": Phase.AFTER,
    "post-upgrade": Phase.AFTER,
    "pre-delete": Phase.PRE_DELETE,
}
_EVENTS = {event: (event,) for event, phase in _PHASE_OF_EVENT.items() if phase is not Phase.MAIN}
_ARGO_EVENTS = {
    "PreSync": ("pre-install", "pre-upgrade"),
    "Sync": ("install", "upgrade"),
    "PostSync": ("post-install", "post-upgrade"),
    "PreDelete": ("pre-delete",),
    "PostDelete": ("post-delete",),
}
_POLICIES = {
    **{policy: policy for policy in (BEFORE_CREATION, SUCCEEDED, FAILED)},
    "BeforeHookCreation": BEFORE_CREATION,
    "HookSucceeded": SUCCEEDED,
    "HookFailed": FAILED,
}


def wave_of(manifest: Json) -> int:
    annotations = annotations_of(manifest)
    key = WAVE if WAVE in annotations else ARGO_WAVE
    text = annotations.get(key, "0").strip()
    if not re.fullmatch(r"[-+]?[0-9]{1,9}", text):
        raise FleetError(f"{Ref.of(manifest)}: {key} must be a whole number, not {text!r}")
    return int(text)


def is_hook(manifest: Json) -> bool:
    return not annotations_of(manifest).keys().isdisjoint({HOOK, ARGO_HOOK})


def phase_of(manifest: Json) -> Phase:
    if is_hook(manifest):
        return _PHASE_OF_EVENT[min(hook_of(manifest).events)]
    return Phase.CONTAINERS if Ref.of(manifest).group_kind in CASCADING_KINDS else Phase.MAIN


def hook_of(manifest: Json) -> Hook:
    """Raises FleetError for a hook that cannot be run as it asks."""
    ref = Ref.of(manifest)
    key, known = (HOOK, _EVENTS) if HOOK in annotations_of(manifest) else (ARGO_HOOK, _ARGO_EVENTS)
    names = _words(manifest, key, list(known))
    events = frozenset(event for name in names for event in known[name])
    if len({_PHASE_OF_EVENT[event] for event in events}) > 1:
        raise FleetError(f"{ref}: {key} names two moments, {' and '.join(names)}. Make one hook for each")
    if ref.group_kind in CASCADING_KINDS:
        raise FleetError(f"{ref} cannot be a hook. Without {key}, it is applied before any hook runs")
    policies = _delete_policies(manifest)
    return Hook(manifest=manifest, events=events, weight=wave_of(manifest), delete_policies=policies)


def _delete_policies(manifest: Json) -> frozenset[str]:
    policies = {BEFORE_CREATION}
    for annotation in _POLICY_ANNOTATIONS:
        policies.update(_POLICIES[word] for word in _words(manifest, annotation, list(_POLICIES)))
    if not runs_once(manifest):
        # Any other kind serves a later hook, as a ServiceAccount does, and so stays until its profile goes.
        policies.discard(SUCCEEDED)
    return frozenset(policies)


def _words(manifest: Json, key: str, known: list[str]) -> list[str]:
    if key not in annotations_of(manifest):
        return []
    words = [each.strip() for each in annotations_of(manifest)[key].split(",")]
    if unknown := [each for each in words if each not in known]:
        raise FleetError(
            f"{Ref.of(manifest)}: {key}: {unknown[0]!r} is not supported. The choices are {', '.join(known)}"
        )
    return words
