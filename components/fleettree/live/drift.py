"""The one comparison of a wanted object with a live one. It writes nothing: it asks by dry runs."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.writing import send
from fleettree.objects.apply_gaps import as_applied, strategy_switch
from fleettree.objects.differences import Field, plain_differences
from fleettree.objects.estimating import estimate_apply
from fleettree.objects.held_fields import with_held_fields
from fleettree.objects.kinds import Ref, annotations_of, labels_of
from fleettree.objects.managed_fields import ITSELF, picked, without_unwanted
from fleettree.objects.masking import LAST_APPLIED
from fleettree.ownership.field_handover import applied_fields, union, written_fields
from fleettree.ownership.marks import CONTENT_MANAGER, is_mark
from fleettree.ownership.release_marks import (
    HELM_MANAGER,
    MANAGED_BY,
    RELEASE_NAME,
    RELEASE_NAMESPACE,
    TAKEN_FROM,
)

_BOOKKEEPING = {RELEASE_NAME, RELEASE_NAMESPACE, TAKEN_FROM, LAST_APPLIED}
# How the field managers of people's tools begin. Any other writer is taken for a controller.
_HAND_TOOLS = ("kubectl", "k9s", "headlamp", "dashboard", "node-fetch", "Mozilla", "curl")


class Drift(NamedTuple):
    """What an apply would change. The values are the real ones, secrets too."""

    fields: tuple[Field, ...] = ()
    rejection: ApiError | None = None  # the server would not take the apply


class HandEdit(NamedTuple):
    path: str
    manager: str


@dataclass(frozen=True)
class Comparison:
    api: Api
    manifest: Json
    live: Json
    ignore: Sequence[str] = ()
    manager: str = CONTENT_MANAGER
    predecessors: Set[str] = frozenset()  # the field managers whose fields an apply takes over
    with_dropped: bool = True  # else a field counts only if the manifest has it

    def drift(self) -> Drift:
        """Fails with 409 if the object has changed since it was read."""
        owned = written_fields(self.live, {self.manager, *self.predecessors})
        wanted = self._wanted(owned)
        if self._is_applied(wanted, owned):
            return Drift()
        if strategy_switch(wanted, self.live):
            return Drift(self._estimated(wanted))  # it takes two writes
        try:
            return Drift(self._foreseen(wanted, owned if self.with_dropped else {}))
        except ApiError as error:
            if error.code == 409 or (error.code >= 500 and not error.retryable):
                raise
            read_only = error.code == 403 and " resource " in error.message and "cannot " in error.message
            return Drift(self._estimated(wanted), None if read_only else error)

    def hand_edits(self) -> Iterator[HandEdit]:
        """The fields that a person has added. An apply leaves them, since the manifest has no say in them."""
        for entry in self.live["metadata"].get("managedFields", ()):
            manager, fields = entry.get("manager", ""), entry.get("fieldsV1", {})
            if manager.startswith(_HAND_TOOLS) and entry.get("subresource") != "status":
                rest = without_unwanted(self.live, fields, self._wanted(fields))
                yield from (HandEdit(each.path, manager) for each in self._between(rest, self.live))

    def _wanted(self, owned: Json) -> Json:
        wanted = as_applied(self.api.scoped(self.manifest | {"apiVersion": self.live["apiVersion"]}))
        return with_held_fields(wanted, self.live, self.ignore, owned)

    def _is_applied(self, wanted: Json, owned: Json) -> bool:
        """Whether our fields are exactly the wanted ones, with the wanted values. It spares a request."""
        content = self._content(wanted)
        return self._content(wanted, owned) == content and _agrees(content, self._content(self.live, owned))

    def _foreseen(self, wanted: Json, owned: Json) -> tuple[Field, ...]:
        """Only the server knows that 1000m is 1, how a list merges, and what its webhooks will change."""
        foreseen = send(self.api, wanted, self.live, self.manager, dry_run=True)
        applied = written_fields(foreseen, {self.manager})
        # The applier first takes over its predecessors' fields, which a dry run cannot do.
        rest = without_unwanted(foreseen, owned, wanted)
        if self._content(rest) != self._content(foreseen):
            with suppress(ApiError):
                foreseen = self.api.replace(rest, self.manager, dry_run=True)  # puts the defaults back
        return self._between(self.live, foreseen, union(owned, applied))

    def _estimated(self, wanted: Json) -> tuple[Field, ...]:
        owned = applied_fields(self.live, self.manager) if self.with_dropped else {}
        return self._between(self.live, estimate_apply(wanted, without_unwanted(self.live, owned, wanted)))

    def _between(self, before: Json, after: Json, fields: Json | None = None) -> tuple[Field, ...]:
        return plain_differences(self._content(before, fields), self._content(after, fields))

    def _content(self, whole: Json, fields: Json | None = None) -> Json:
        """Without what names the object, what the server keeps, and the marks of its owners."""
        part = whole if fields is None else {"metadata": {}} | picked(whole, fields | {ITSELF: {}})
        skipped = {"apiVersion", "kind", *(["status"] if Ref.of(self.manifest).built_in else [])}
        marks = _BOOKKEEPING | {MANAGED_BY} if self.manager == HELM_MANAGER else _BOOKKEEPING
        metadata: Json = {
            name: {key: value for key, value in entries.items() if not (is_mark(key) or key in marks)}
            for name, entries in (("labels", labels_of(part)), ("annotations", annotations_of(part)))
        }
        metadata |= {name: part["metadata"].get(name) or [] for name in ("finalizers", "ownerReferences")}
        return {key: value for key, value in part.items() if key not in skipped} | {"metadata": metadata}


def _agrees(wanted: Any, held: Any) -> bool:
    """The server leaves most empty values out."""
    if isinstance(wanted, dict) and isinstance(held, dict):
        return held.keys() <= wanted.keys() and all(
            _agrees(value, held[key]) if key in held else not value for key, value in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(held, list):
        return len(wanted) == len(held) and all(map(_agrees, wanted, held))
    return bool(wanted == held and isinstance(wanted, bool) == isinstance(held, bool))


def settled_drift(comparison: Comparison) -> tuple[Comparison, Drift] | None:
    """Reads the object anew for as long as it changes under the comparison. None if it goes meanwhile."""
    stale = False

    def attempt() -> tuple[Comparison, Drift] | None:
        nonlocal stale
        live: Json | None = comparison.live
        if stale:
            live = comparison.api.get(Ref.of(comparison.live), comparison.live["apiVersion"])
        stale = True
        if live is None:
            return None
        current = replace(comparison, live=live)
        return current, current.drift()

    return retry(Deadline("30s"), attempt)


def drift_of(api: Api, manifest: Json, live: Json, ignore: Sequence[str] = ()) -> tuple[Json, list[str]]:
    """For a refresh: the live values of the manifest's fields, and the paths that an apply would change.

    The manifest is the state's, and another owner of the object may have applied more since.
    """
    drift = Comparison(api, manifest, live, ignore, with_dropped=False).drift()
    shape = as_applied(api.scoped(manifest))
    return _projected(shape, live), [each.path for each in drift.fields]


def changed_paths(
    api: Api, manifest: Json, ignore: Sequence[str] = (), manager: str = CONTENT_MANAGER
) -> list[str] | None:
    """Of the manifest's own fields. None if the object is missing."""
    live = api.get(Ref.of(manifest), manifest["apiVersion"])
    found = live and settled_drift(Comparison(api, manifest, live, ignore, manager, with_dropped=False))
    return [each.path for each in found[1].fields] if found else None


def _projected(shape: Any, live: Any) -> Any:
    if isinstance(shape, dict) and isinstance(live, dict):
        return {key: _projected(value, live[key]) for key, value in shape.items() if key in live}
    if isinstance(shape, list) and isinstance(live, list):
        return [
            _projected(shape[index], item) if index < len(shape) else item for index, item in enumerate(live)
        ]
    return live
