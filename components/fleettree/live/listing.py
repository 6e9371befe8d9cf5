"""Reads many objects of one cluster in few requests."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.live.records import Record
from fleettree.live.release_history import History
from fleettree.objects.kinds import SECRET, Ref, labels_of

_WORTH_A_LISTING = 3


class _Shelf(NamedTuple):
    api_version: str
    kind: str
    namespace: str


class Listing:
    """What a listing does not find is read by its name, so a listing only ever saves requests."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._selectors: defaultdict[_Shelf, Counter[str]] = defaultdict(Counter)
        self._listed: dict[_Shelf, dict[str, Json]] = {}
        self._locks: defaultdict[_Shelf, threading.Lock] = defaultdict(threading.Lock)
        self._records: defaultdict[Ref, list[Record]] = defaultdict(list)

    def expect(self, manifests: Iterable[Json], selector: str) -> None:
        """Announces objects that will be asked for, with a label that they should have."""
        for each in manifests:
            self._selectors[_shelf_of(each)][selector] += 1

    def get(self, manifest: Json) -> Json | None:
        shelf, ref = _shelf_of(manifest), Ref.of(manifest)
        with self._locks[shelf]:
            if shelf not in self._listed:
                self._listed[shelf] = self._list(shelf)
        return self._listed[shelf].get(ref.name) or self.api.get(ref, shelf.api_version)

    def _list(self, shelf: _Shelf) -> dict[str, Json]:
        found: list[Json] = []
        for selector, count in self._selectors[shelf].items():
            with suppress(ApiError):  # a user may be allowed to get, but not to list
                if count >= _WORTH_A_LISTING and (resource := self.api.discovery.at(*shelf[:2])):
                    found += self.api.list_resource(resource, shelf.namespace, selector, whole=True)
        return {each["metadata"]["name"]: each for each in found}

    def read_records(self, releases: Iterable[Ref]) -> None:
        """One listing for each namespace. It leaves out superseded revisions, which are most of the bytes."""
        names: defaultdict[str, set[str]] = defaultdict(set)
        for each in releases:
            names[each.namespace].add(each.name)
        for namespace, listed in names.items():
            selector = f"owner=helm,status!=superseded,name in ({','.join(sorted(listed))})"
            with suppress(ApiError):  # each release then asks for itself, and reports the error
                for secret in self.api.list_kind(SECRET, namespace, selector, whole=True):
                    if secret.get("type") == "helm.sh/release.v1":
                        self._records[Ref.release(namespace, labels_of(secret)["name"])].append(
                            Record(secret)
                        )

    def newest_records(self) -> list[Record]:
        return [max(each, key=lambda record: record.number) for each in self._records.values() if each]

    def recent_history(self, release: Ref) -> History:
        """It may lack the superseded revisions."""
        return History(self.api, release, sorted(self._records[release], key=lambda each: each.number))


def _shelf_of(manifest: Json) -> _Shelf:
    return _Shelf(manifest["apiVersion"], manifest["kind"], Ref.of(manifest).namespace or "default")
