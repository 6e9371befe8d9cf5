"""Flux can keep a release's records apart from its objects. Helm cannot, so adopting moves them."""

import zlib

from fleettree.errors import Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.live.records import Record, records_of
from fleettree.live.release_history import History
from fleettree.objects.kinds import SECRET, Ref, labels_of


def history_to_adopt(api: Api, release: Ref) -> History:
    """Gives the history that the release will have once its records are home. It only reads."""
    history = History(api, release)
    strays = [] if history.records else records_elsewhere(api, release)
    return History(api, release, strays) if strays else history


def bring_records_home(api: Api, release: Ref) -> bool:
    """Whether there were any. All are copied before one is deleted, so a killed run can start again."""
    strays = records_elsewhere(api, release)
    if not strays:
        return False
    here = {each.number: each.secret["data"] for each in records_of(api, release)}
    _check_one_history(api, release, strays, here)
    for each in strays:
        if each.number not in here:
            name, labels = Ref.of(each.secret).name, labels_of(each.secret)
            metadata = {"name": name, "namespace": release.namespace, "labels": labels}
            api.create(each.secret | {"metadata": metadata})
    for each in strays:
        api.delete(each.secret)
    return True


def records_elsewhere(api: Api, release: Ref) -> list[Record]:
    try:
        listed = api.list_kind(SECRET, selector=f"owner=helm,name={release.name}")
    except ApiError as error:
        if error.code != 403:
            raise
        return []  # the user's rights end at some namespaces, and so does what can be adopted
    namespaces = sorted({Ref.of(each).namespace for each in listed} - {release.namespace})
    records = (each for name in namespaces for each in records_of(api, Ref.release(name, release.name)))
    return [each for each in records if _is_for(each, release)]


def _is_for(record: Record, release: Ref) -> bool:
    """Another namespace's own release may have the same name."""
    try:
        return bool(record.revision.release["namespace"] == release.namespace)
    except (KeyError, ValueError, OSError, EOFError, zlib.error):
        return False


def _check_one_history(api: Api, release: Ref, strays: list[Record], here: dict[int, Json]) -> None:
    places = {Ref.of(each.secret).namespace for each in strays}
    differs = any(here.get(each.number, each.secret["data"]) != each.secret["data"] for each in strays)
    # An interrupted move leaves a revision in both places, and a second history need not.
    apart = bool(here) and not any(each.number in here for each in strays)
    if len(places) > 1 or differs or apart:
        raise Refused(
            f"{release} on {api.name} has more than one history, with records in "
            f"{some(sorted(places | {release.namespace} if here else places))}. "
            "Delete the Secrets of the one that does not run"
        )
    if strays[-1].status.startswith("pending"):
        raise Refused(f"someone else is changing {release} on {api.name}. Suspend its HelmRelease first")
