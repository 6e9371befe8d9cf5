"""Hooks among an Application's plain manifests, where Argo CD understands more than a Profile does."""

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Findings
from fleettree.importers.gitops.building import Made
from fleettree.importers.gitops.repositories import literal
from fleettree.importers.gitops.units import Unit, selector_of
from fleettree.objects.argo_hooks import moments_of, wave_text
from fleettree.objects.hooks import runs_once
from fleettree.objects.kinds import annotations_of
from fleettree.objects.phases import ARGO_HOOK, ARGO_WAVE
from fleettree.ownership.marks import ON_REMOVAL


def is_never_applied(made: Made) -> bool:
    return moments_of(made.value) == []


def note_omission(made: Made, unit: Unit, findings: Findings) -> None:
    if "Skip" in annotations_of(made.value).get(ARGO_HOOK, ""):
        # Argo CD does not prune it either, and an earlier run may have applied it.
        unit.stops_pruning = True
        findings.warn(
            f"{made.ref} is marked Skip. It is left out, and {unit.name} prunes nothing", unit.origin
        )
    else:
        findings.warn(f"{made.ref} is left out: it is a hook for tests, rollbacks or failures", unit.origin)


def hook_patch(made: Made) -> Json | None:
    """An entry of `patches` that says what Argo CD makes of the object, if its annotations do not yet."""
    moments, own = moments_of(made.value), annotations_of(made.value)
    annotations: Json
    if moments is None:  # with the annotation, it is a Namespace or CRD, which Argo CD would not prune
        annotations = {ARGO_HOOK: None, ON_REMOVAL: "keep"} if ARGO_HOOK in own else {}
    else:
        # What is not a Job or Pod stays until the profile goes, so it is there for the later moments too.
        wanted = {ARGO_HOOK: ",".join(moments if runs_once(made.value) else moments[:1])}
        wanted[ARGO_WAVE] = literal(wave_text(made.value))
        annotations = {key: text for key, text in wanted.items() if text != own.get(key, "0")}
    if not annotations:
        return None
    target = selector_of(made.ref)
    if not made.ref.namespace or made.ref.cluster_scoped:
        del target["namespace"]  # patches see the one that the entry has given it
    return {"target": target, "patch": {"metadata": {"annotations": annotations}}}
