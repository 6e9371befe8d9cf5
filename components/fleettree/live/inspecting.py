"""Looks at the leaves of one cluster: whether each is as wanted, and whether it is healthy."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.errors import ApiError, Unreachable
from fleettree.live.comparing import ObjectDiff, ReleaseComparison, compare_manifest
from fleettree.live.flux_drift import release_drift
from fleettree.live.foreseeing import ReleaseAdmission, StepFor, admit_flux_release, admit_manifest
from fleettree.live.health import why_idle, why_unhealthy
from fleettree.live.listing import Listing
from fleettree.live.side_by_side import side_by_side
from fleettree.live.statuses import LeafStatus, ObjectStatus, Sync
from fleettree.objects.flux_releases import has_started, is_via_flux
from fleettree.objects.kinds import FLUX_RELEASE, JOB, Ref
from fleettree.objects.readiness import has_failed, has_readiness
from fleettree.ownership.marks import FLEET_LABEL, claims_on
from fleettree.ownership.release_marks import MANAGED_BY_HELM
from fleettree.planning.plan import Leaf
from fleettree.sources.chart_folders import chart_metadata
from fleettree.sources.charts import locate

_CREATING_TOOLS = ("kubectl-create", "kubectl-client-side-apply")
_CORRUPT = (KeyError, ValueError, OSError, EOFError, zlib.error)


def wanted_version(root: Path, leaf: Leaf) -> str | None:
    """Of its chart. None for a manifest, and for a chart that cannot be fetched."""
    if leaf.id.ref.group_kind == FLUX_RELEASE:
        chart = (leaf.shown.get("spec") or {}).get("chart")
        return _text((chart.get("spec") or {}).get("version")) if isinstance(chart, dict) else None
    if not leaf.id.is_release:
        return None
    with suppress(FleetError):
        return _text(leaf.body.get("pin", {}).get("version")) or _version_of(*locate(root, leaf.body))
    return None


@cache
def _version_of(chart: Path, _digest: str) -> str | None:
    return _text(chart_metadata(chart).get("version"))


def _text(value: object) -> str | None:
    return None if value is None else str(value)


@dataclass(frozen=True, kw_only=True)
class Inspector:
    listing: Listing
    root: Path
    fleet: str
    step_for: StepFor
    thorough: bool  # also renders the releases that are out of date, and asks what `up` would refuse

    def inspect(self, statuses: Sequence[LeafStatus]) -> None:
        """Fills them in. What fails for one leaf is that leaf's result."""
        manifests = [each.leaf.body for each in statuses if not each.leaf.id.is_release]
        self.listing.expect(manifests, f"{FLEET_LABEL}={self.fleet}")
        self.listing.read_records(each.leaf.id.ref for each in statuses if each.leaf.id.is_release)
        for record in self.listing.newest_records():
            with suppress(FleetError, *_CORRUPT):  # its release says so
                self.listing.expect(record.revision.objects, MANAGED_BY_HELM)
        side_by_side(self._fill_in, statuses)

    def _fill_in(self, status: LeafStatus) -> None:
        try:
            if status.leaf.id.is_release:
                self._release(status)
            else:
                self._manifest(status)
        except FleetError as error:
            status.unknown, status.objects = str(error), []

    def _manifest(self, status: LeafStatus) -> None:
        api, leaf = self.listing.api, status.leaf
        live = self.listing.get(leaf.body)
        if leaf.implicit:  # any namespace of that name will do
            status.exists = live is not None
            status.objects = [ObjectStatus(ref=leaf.id.ref, sync=Sync.SAME if live else Sync.MISSING)]
            return
        diff = compare_manifest(api, leaf.body, live, leaf.shown, leaf.ignore)
        status.exists, found = not diff.missing, self._status_of(diff)
        status.objects = [found]
        if is_via_flux(leaf.body):
            self._flux_release(status, diff.live)
        if diff.live is None:
            return
        step = self.step_for(status.part, leaf)
        claims = claims_on(diff.live, api.uid, step.known_uid).values()
        status.claimed = any(each.fleet == self.fleet for each in claims)
        if not status.claimed or any(each.adopted for each in claims):
            _forget_its_making(found)
        if self.thorough and not status.claimed:
            admit_manifest(step, api, leaf.body, diff.live, found)
        if leaf.id.ref.group_kind == FLUX_RELEASE:
            history = (diff.live.get("status") or {}).get("history") or [{}]
            status.live_version = _text(history[0].get("chartVersion"))

    def _flux_release(self, status: LeafStatus, live: Json | None) -> None:
        api, leaf = self.listing.api, status.leaf
        if live and has_started(live):
            status.under_flux = release_drift(api, live, leaf.id.owner.name)
        if self.thorough and status.objects[0].sync is not Sync.SAME:
            admit_flux_release(self.step_for(status.part, leaf), api, leaf.body, live, status.objects[0])

    def _release(self, status: LeafStatus) -> None:
        comparison = ReleaseComparison(self.listing, self.root, status.leaf.body, status.leaf.shown)
        self._read_record(comparison, status)
        try:
            status.current = comparison.current
            if status.current or self.thorough:
                status.objects = self._compared_objects(comparison, status)
                return
        except (Unreachable, ApiError):
            raise
        except FleetError as error:
            status.incomparable = str(error)
        running = comparison.running.objects if comparison.running else []
        diffs = (ObjectDiff(manifest=each, live=self.listing.get(each)) for each in running)
        status.objects = [self._status_of(each, in_release=True, compared=False) for each in diffs]

    def _read_record(self, comparison: ReleaseComparison, status: LeafStatus) -> None:
        history = comparison.recent
        if not history.installed:
            return
        status.exists, status.state = True, history.records[-1].status
        status.claimed = any(each.fleet == self.fleet for each in history.claims().values())
        try:
            # After a failed upgrade, what runs is the revision before it, as far as Helm knows.
            running = (history.deployed or history.records[-1]).revision
            status.live_version = _text(running.release["chart"]["metadata"].get("version"))
            status.values = comparison.values()
        except _CORRUPT:
            raise FleetError(f"Helm's record of {history.ref} on {history.api.name} cannot be read") from None

    def _compared_objects(self, comparison: ReleaseComparison, status: LeafStatus) -> list[ObjectStatus]:
        admission = None
        if self.thorough and not (status.current and status.claimed):
            admission = ReleaseAdmission(self.step_for(status.part, status.leaf), comparison.history, status)
            admission.admit_hooks(comparison.wanted)
        running = {Ref.of(each) for each in comparison.running.objects} if comparison.running else set()
        objects = []
        for diff in comparison.objects():
            found = self._status_of(diff, in_release=True)
            if diff.missing and not status.current and diff.ref not in running:
                found.trouble = ""  # it is new in the files
            if admission and diff.manifest and diff.live and not diff.from_crds_folder:
                admission.admit_object(diff.manifest, diff.live, found)
            objects.append(found)
        return objects

    def _status_of(
        self, diff: ObjectDiff, *, in_release: bool = False, compared: bool = True
    ) -> ObjectStatus:
        ref, api = diff.ref, self.listing.api
        status = ObjectStatus(
            ref=ref,
            sync=_sync_of(diff, compared),
            fields=diff.fields,
            hand_edits=diff.hand_edits,
            recreated=diff.recreated,
            refusal=diff.rejection and f"{api.name} would reject the change to {ref}: {diff.rejection}",
            unwanted=diff.live if diff.manifest is None else None,
        )
        if diff.missing:
            status.trouble = f"{ref} is missing"
        elif diff.live and _has_health(diff.live, in_release):
            status.trouble, status.note = why_unhealthy(api, diff.live) or "", why_idle(diff.live) or ""
        return status


def _sync_of(diff: ObjectDiff, compared: bool) -> Sync:
    if diff.manifest is None:
        return Sync.UNWANTED
    if diff.missing:
        return Sync.MISSING
    if not compared:
        return Sync.NOT_COMPARED
    return Sync.DIFFERS if diff.fields else Sync.SAME


def _has_health(live: Json, in_release: bool) -> bool:
    """As for Helm, a chart's Job that is still running is no trouble."""
    ref = Ref.of(live)
    if in_release and ref.group_kind == JOB:
        return has_failed(live)
    return has_readiness(ref) or bool(live["metadata"].get("deletionTimestamp"))


def _forget_its_making(status: ObjectStatus) -> None:
    """The tool that made an adopted object owns all the server's defaults in it, which nobody added."""
    status.hand_edits = tuple(each for each in status.hand_edits if each.manager not in _CREATING_TOOLS)
