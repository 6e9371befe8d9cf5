"""Whether a live object belongs to a release. A name alone never proves it: a stranger can take the name."""

from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from fleettree.formats.json_text import Json
from fleettree.objects.hooks import HELM_HOOK
from fleettree.objects.kinds import Ref, annotations_of
from fleettree.ownership.marks import writers_of
from fleettree.ownership.release_marks import HOOK_OF, RELEASE_NAME, RELEASE_NAMESPACE, releases_in

_CLOCK_SKEW = timedelta(minutes=5)


@dataclass(frozen=True, kw_only=True)
class KnownRelease:
    """What a release's records and the stack's state say of it."""

    ref: Ref
    objects: Set[str] = frozenset()  # the keys of what its revisions list
    hooks: Set[str] = frozenset()
    uids: Set[str] = frozenset()  # of the objects that a run saw to be its own
    first_deployed: str = ""
    installers: Set[str] = frozenset()  # the field managers of the programs that made revisions with Helm


def belongs_to(live: Json, release: KnownRelease) -> bool:
    named = release_named_on(live, release.installers)
    if named not in (None, release.ref):
        return False
    if live["metadata"]["uid"] in release.uids:
        return True
    if named:
        # Unlisted, it is part of a namesake whose record is in another store or namespace.
        return is_listed(live, release.objects) or is_listed(live, release.hooks)
    return _is_unmarked_hook(live, release)


def release_named_on(live: Json, installers: Set[str] = frozenset()) -> Ref | None:
    """Reads the release from the object's marks. None if they were copied, or written by hand."""
    annotations = annotations_of(live)
    if _is_genuine(live, RELEASE_NAME, installers):
        return Ref.release(annotations.get(RELEASE_NAMESPACE, ""), annotations[RELEASE_NAME])
    if _is_genuine(live, HOOK_OF, installers):
        return next(iter(releases_in(live, HOOK_OF)), None)
    return None


def installers_of(live: Json, annotation: str, installers: Set[str]) -> set[str]:
    """Picks those field managers of the annotation that are Helm, or a program with Helm inside."""
    return {name for name in writers_of(live, annotation) if "helm" in name.lower() or name in installers}


def _is_genuine(live: Json, annotation: str, installers: Set[str]) -> bool:
    if annotation not in annotations_of(live):
        return False
    # The server forgets all writers when someone clears managedFields.
    return not writers_of(live, annotation) or bool(installers_of(live, annotation, installers))


def _is_unmarked_hook(live: Json, release: KnownRelease) -> bool:
    """Helm marks no hook, so the proof is that it is listed, Helm wrote it, and not before the release."""
    if not is_listed(live, release.hooks) or not installers_of(live, HELM_HOOK, release.installers):
        return False
    if not release.first_deployed:
        return True
    created = datetime.fromisoformat(live["metadata"]["creationTimestamp"])
    return created + _CLOCK_SKEW >= datetime.fromisoformat(release.first_deployed)


def is_listed(live: Json, keys: Set[str]) -> bool:
    ref = Ref.of(live)
    if ref.namespace:
        return ref.key in keys
    # A chart may give any namespace to a custom resource, and the server drops it if the kind has none.
    return any(replace(ref, namespace=key.split("/")[2]).key == key for key in keys)
