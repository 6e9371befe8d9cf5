"""Writes one object by server-side apply, so that it ends up as the manifest says, whoever wrote it."""

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.live.wanted import Wanted
from fleettree.objects.apply_gaps import as_applied, strategy_switch, with_repeats, without_repeats
from fleettree.objects.held_fields import with_held_fields
from fleettree.ownership.field_handover import applied_fields, inherited, without_dropped
from fleettree.ownership.marks import CONTENT_MANAGER
from fleettree.ownership.release_marks import HELM_MANAGER


def write(api: Api, wanted: Wanted, live: Json | None) -> Json:
    """Fails with 409 unless the object is still `live`, or still absent."""
    manifest, manager = as_applied(api.scoped(wanted.manifest)), wanted.manager
    if live is None:
        return send(api, wanted.marked(manifest), None, manager)
    live = _with_managed_fields(api, live, inherited(live, manager, wanted.predecessors(live)))
    manifest = wanted.marked(with_held_fields(manifest, live, wanted.ignore, applied_fields(live, manager)))
    if switch := strategy_switch(manifest, live):
        live = api.patch(live, switch, manager)
    if _has_earlier_writer(wanted, live):
        foreseen = api.apply(without_repeats(manifest), live, dry_run=True, manager=manager)
        next_fields = applied_fields(foreseen, manager)
        live = _with_managed_fields(api, live, without_dropped(live, manager, next_fields))
    return send(api, manifest, live, manager)


def send(api: Api, manifest: Json, live: Json | None, manager: str, *, dry_run: bool = False) -> Json:
    unique = without_repeats(manifest)
    if unique == manifest:
        return api.apply(manifest, live, dry_run=dry_run, manager=manager)
    # Only a create or an update can repeat a key. Dropping the repeat would restart Pods and change `$(VAR)`.
    if live is None:
        return api.create(manifest, manager)
    merged = api.apply(unique, live, dry_run=True, manager=manager)
    return api.replace(with_repeats(merged, manifest), manager, dry_run=dry_run)


def _has_earlier_writer(wanted: Wanted, live: Json) -> bool:
    """Whether the object was adopted, or has moved between a chart and a manifest."""
    other = HELM_MANAGER if wanted.manager == CONTENT_MANAGER else CONTENT_MANAGER
    return bool(
        applied_fields(live, wanted.manager) and (wanted.claim.adopted or applied_fields(live, other))
    )


def _with_managed_fields(api: Api, live: Json, entries: list[Json] | None) -> Json:
    return live if entries is None else api.patch(live, {"metadata": {"managedFields": entries}})
