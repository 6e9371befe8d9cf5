"""What a stranger's release loses when it is adopted with another chart or other values."""

from collections.abc import Iterable
from pathlib import Path

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.live.chart_rendering import chart_crds, next_revision
from fleettree.live.records import Revision
from fleettree.live.records_elsewhere import history_to_adopt
from fleettree.live.release_history import History
from fleettree.objects.kinds import Ref
from fleettree.ownership.marks import claims_on, kept_by
from fleettree.ownership.membership import belongs_to, is_listed


def is_strangers(history: History) -> bool:
    return history.installed and not history.claims()


def foresee_losses(api: Api, root: Path, release: Json) -> list[Json] | None:
    """Renders the revision that would adopt the release, and only reads. None if there is none to adopt."""
    history = history_to_adopt(api, Ref.release(release["namespace"], release["name"]))
    if not is_strangers(history):
        return None
    return losses(history, next_revision(history, root, release), chart_crds(api, root, release))


def losses(history: History, revision: Revision, crds: Iterable[Json]) -> list[Json]:
    """Finds the live objects that the release has, and that this revision has not."""
    api, hooks = history.api, (hook.manifest for hook in revision.hooks)
    staying = {Ref.of(each).key for each in (*revision.objects, *hooks, *crds)}
    dropped = {Ref.of(each).key: each for each in history.objects() if Ref.of(each).key not in staying}
    found = filter(None, (api.get(Ref.of(each), each["apiVersion"]) for each in dropped.values()))
    return [
        live
        for live in found
        if belongs_to(live, history.known())
        and not (is_listed(live, staying) or claims_on(live, api.uid) or kept_by(live, api.uid))
    ]
