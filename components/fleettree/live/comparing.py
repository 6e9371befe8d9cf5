"""Compares a wanted manifest or release with what is live. Every field that leaves here is masked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.live.adoption import losses
from fleettree.live.chart_rendering import chart_crds, content_digest, next_revision
from fleettree.live.drift import Comparison, HandEdit, settled_drift
from fleettree.live.listing import Listing
from fleettree.live.records import Revision
from fleettree.live.records_elsewhere import history_to_adopt
from fleettree.live.release_history import History
from fleettree.live.release_objects import ignored_paths
from fleettree.objects.differences import Field, field_lines, plain_differences
from fleettree.objects.field_masking import masked_fields, masked_values
from fleettree.objects.kinds import Ref, annotations_of, labels_of
from fleettree.objects.masking import MASK, mask_secret, only_names
from fleettree.objects.readiness import removes_itself
from fleettree.objects.redaction import redacted, scalars
from fleettree.ownership.marks import FLEET_LABEL, ON_IMMUTABLE, claims_on
from fleettree.ownership.membership import installers_of
from fleettree.ownership.release_marks import HELM_MANAGER, RELEASE_NAME


@dataclass(frozen=True, kw_only=True)
class ObjectDiff:
    manifest: Json | None  # None if its release drops it
    live: Json | None
    fields: tuple[Field, ...] = ()
    hand_edits: tuple[HandEdit, ...] = ()
    rejection: str = ""  # why the server would not take the change
    recreated: bool = False  # it would be deleted, and created again
    from_crds_folder: bool = False

    @property
    def ref(self) -> Ref:
        return Ref.of(self.live or self.manifest or {})

    @property
    def missing(self) -> bool:
        return self.live is None and not removes_itself(self.manifest or {})


def compare_manifest(
    api: Api, manifest: Json, live: Json | None, shown: Json, ignore: Sequence[str] = ()
) -> ObjectDiff:
    """`shown` is the manifest as it may be printed."""
    if live is None:
        return ObjectDiff(manifest=manifest, live=None)
    return _diff(Comparison(api, manifest, live, ignore), lambda: shown, ours=FLEET_LABEL in labels_of(live))


def _diff(comparison: Comparison, shown: Callable[[], Json], *, ours: bool) -> ObjectDiff:
    manifest = comparison.manifest
    if (found := settled_drift(comparison)) is None:
        return ObjectDiff(manifest=manifest, live=None)
    comparison, (fields, error) = found
    diff = ObjectDiff(
        manifest=manifest,
        live=comparison.live,
        fields=masked_fields(fields, manifest, shown(), ours=ours) if fields else (),
        hand_edits=tuple(comparison.hand_edits()),
    )
    if error is None or not fields:
        return diff
    if error.code == 422 and annotations_of(manifest).get(ON_IMMUTABLE) == "recreate":
        return replace(diff, recreated=True)
    # The server may quote the live object too, so only what is public in the wanted one is left.
    public = {*scalars(mask_secret(shown())), *scalars(only_names(manifest))}
    quotable = {"wanted": manifest, "live": [comparison.live.get(key) for key in ("data", "spec")]}
    is_plain = mask_secret(shown()) == manifest
    return replace(diff, rejection=error.message if is_plain else redacted(error.message, quotable, public))


class ReleaseComparison:
    """A release whose record has the wanted content is compared by that record, and Helm does not run."""

    def __init__(self, listing: Listing, root: Path, release: Json, shown: Json) -> None:
        """`shown` is the release as it may be printed."""
        self._listing, self._root, self._release, self._shown = listing, root, release, shown
        self._api, self._ref = listing.api, Ref.release(release["namespace"], release["name"])
        recent = listing.recent_history(self._ref)
        self.recent = recent if recent.records else self.history

    @cached_property
    def history(self) -> History:
        return history_to_adopt(self._api, self._ref)

    @cached_property
    def current(self) -> bool:
        return self.recent.installed and self.recent.has_deployed(content_digest(self._root, self._release))

    @cached_property
    def running(self) -> Revision | None:
        return self.recent.records[-1].revision if self.recent.installed else None

    @cached_property
    def wanted(self) -> Revision:
        if self.running and self.current:
            return self.running
        try:
            return next_revision(self.history, self._root, self._release)
        except FleetError as error:
            public = {self._ref.name, *scalars(self._shown["values"])}
            raise FleetError(redacted(str(error), self._release["values"], public)) from None

    def values(self) -> tuple[Field, ...]:
        if self.running is None:
            return ()
        before, after = (
            {"values": self.running.release.get("config") or {}},
            {"values": self._release["values"]},
        )
        shown = {"values": self._shown["values"]}
        # Another installer may have taken its values from a Secret, so they count as ours do.
        return masked_values(plain_differences(before, after), after, shown, ours=True)

    def objects(self) -> Iterator[ObjectDiff]:
        crds = chart_crds(self._api, self._root, self._release)
        yield from filter(None, map(self._crd, crds))
        yield from map(self._object, self.wanted.objects)
        if self.running and not self.current:
            yield from (
                ObjectDiff(manifest=None, live=each) for each in losses(self.history, self.wanted, crds)
            )

    @cached_property
    def _ours(self) -> bool:
        return bool(self.recent.claims())

    def _crd(self, manifest: Json) -> ObjectDiff | None:
        """Of what is in crds/, only what `up` would write counts. A stranger's is used as it is."""
        live = self._listing.get(manifest)
        if live and self._release.get("crds") == "Create":
            return None
        if live and not self._is_claimed_by_us(live):
            return None
        ignore = ignored_paths(self._release, manifest)
        diff = compare_manifest(self._api, manifest, live, mask_secret(manifest), ignore)
        return replace(diff, from_crds_folder=True)

    def _is_claimed_by_us(self, live: Json) -> bool:
        fleets = {each.fleet for each in self.recent.claims().values()}
        return any(each.fleet in fleets for each in claims_on(live, self._api.uid).values())

    def _object(self, manifest: Json) -> ObjectDiff:
        if (live := self._listing.get(manifest)) is None:
            return ObjectDiff(manifest=manifest, live=None)
        installers = set() if self.current else self.history.known().installers
        comparison = Comparison(
            self._api,
            manifest,
            live,
            ignored_paths(self._release, manifest),
            HELM_MANAGER,
            installers_of(live, RELEASE_NAME, installers),
        )
        return _diff(comparison, lambda: self._as_shown(manifest), ours=self._ours)

    def _as_shown(self, manifest: Json) -> Json:
        if all(self._shown.get(key) == self._release.get(key) for key in ("values", "patches")):
            return manifest
        return self._without_secrets.get(Ref.of(manifest)) or only_names(manifest)

    @cached_property
    def _without_secrets(self) -> dict[Ref, Json]:
        """A chart can put a secret value anywhere, so it is rendered once more, with placeholders."""
        patches = [] if self._shown.get("patches") == MASK else self._shown.get("patches", [])
        public = self._release | {"values": self._shown["values"], "patches": patches}
        try:
            return {Ref.of(each): each for each in next_revision(self.history, self._root, public).objects}
        except FleetError:
            return {}


def manifest_lines(api: Api, manifest: Json, shown: Json, ignore: Sequence[str] = ()) -> list[str]:
    """What applying a manifest would change, for people. Empty if nothing."""
    live = api.get(Ref.of(manifest), manifest["apiVersion"])
    return list(_lines(compare_manifest(api, manifest, live, shown, ignore)))


def release_lines(api: Api, root: Path, release: Json, shown: Json) -> list[str]:
    """What installing or upgrading a release would change, for people. Empty if nothing."""
    comparison = ReleaseComparison(Listing(api), root, release, shown)
    return [line for each in comparison.objects() for line in _lines(each)]


def _lines(diff: ObjectDiff) -> Iterator[str]:
    if diff.manifest is None:
        yield f"- {diff.ref} is no longer in the chart"
    elif diff.missing:
        yield f"+ {diff.ref}"
    elif diff.fields:
        yield f"~ {diff.ref}" + (
            f" (the server would reject this: {diff.rejection})" if diff.rejection else ""
        )
        yield from (f"{sign}     {text}" for field in diff.fields for sign, text in field_lines(field))
