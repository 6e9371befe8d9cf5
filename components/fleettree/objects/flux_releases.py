"""What a Flux HelmRelease says about the release that Flux makes of it."""

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref


def release_made_by(helm_release: Json) -> Ref:
    """Where Helm keeps its record, by Flux's defaults."""
    ref, spec = Ref.of(helm_release), helm_release.get("spec") or {}
    target = spec.get("targetNamespace")
    name = spec.get("releaseName") or (f"{target}-{ref.name}" if target else ref.name)
    return Ref.release(spec.get("storageNamespace") or ref.namespace or "default", name)
