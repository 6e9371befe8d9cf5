"""Reads the objects that a destroy is about to judge: from one listing, where it would ask for many.

A listed copy may be stale. That is safe, because every write names the version that it was decided on.
"""

import threading
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.objects.kinds import CASCADING_KINDS, Ref

_WORTH_A_LISTING = 5


class _Shelf(NamedTuple):
    cluster_uid: str
    api_version: str
    kind: str
    namespace: str
    selector: str


class DoomedObjects:
    def __init__(self) -> None:
        self._asked: Counter[_Shelf] = Counter()
        self._listed: defaultdict[_Shelf, dict[str, Json]] = defaultdict(dict)
        self._locks: defaultdict[_Shelf, threading.Lock] = defaultdict(threading.Lock)
        self._seen: set[tuple[str, str]] = set()

    def read(self, api: Api, ref: Ref, api_version: str, selector: str) -> Json | None:
        """The caller holds the object's lock. `selector` has a label that the object should have."""
        # Only the first reader gets a copy, since this run may have changed the object after that.
        is_first = (api.uid, ref.key) not in self._seen
        self._seen.add((api.uid, ref.key))
        if not (is_first and api_version) or ref.group_kind in CASCADING_KINDS:
            return api.get(ref, api_version)
        shelf = _Shelf(api.uid, api_version, ref.kind, ref.namespace or "default", selector)
        with self._locks[shelf]:
            self._asked[shelf] += 1
            if self._asked[shelf] == _WORTH_A_LISTING:
                self._list(api, shelf)
        return self._listed[shelf].pop(ref.name, None) or api.get(ref, api_version)

    def _list(self, api: Api, shelf: _Shelf) -> None:
        with suppress(ApiError):  # a user may be allowed to get, but not to list
            if resource := api.discovery.at(shelf.api_version, shelf.kind):
                found = api.list_resource(resource, shelf.namespace, shelf.selector, whole=True)
                self._listed[shelf] = {each["metadata"]["name"]: each for each in found}
