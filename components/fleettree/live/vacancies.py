"""Which names are free, from one listing where a run would otherwise ask for each of many objects.

The answer may be stale. That is safe, because a create fails if the name has been taken meanwhile.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable

from fleettree.kube.api import Api
from fleettree.kube.errors import ApiError
from fleettree.objects.kinds import Kind
from fleettree.ownership.leaves import LeafId

_WORTH_A_LISTING = 10

Shelf = tuple[str, Kind, str]  # cluster, kind and namespace


def _shelf(leaf: LeafId) -> Shelf:
    return leaf.cluster, leaf.ref.group_kind, leaf.ref.namespace


class Vacancies:
    def __init__(self, wanted: Iterable[LeafId] = ()) -> None:
        self._wanted = Counter(map(_shelf, wanted))
        self._taken: dict[Shelf, set[str] | None] = {}
        self._listing: defaultdict[Shelf, threading.Lock] = defaultdict(threading.Lock)

    def take(self, api: Api, leaf: LeafId) -> bool:
        """Whether the name was free. From now on it counts as taken."""
        shelf = _shelf(leaf)
        if self._wanted[shelf] < _WORTH_A_LISTING:
            return False
        with self._listing[shelf]:
            if shelf not in self._taken:
                try:
                    self._taken[shelf] = api.few_names(leaf.ref.group_kind, leaf.ref.namespace)
                except ApiError:
                    self._taken[shelf] = None  # a user may be allowed to get, but not to list
            if (taken := self._taken[shelf]) is None or leaf.ref.name in taken:
                return False
            taken.add(leaf.ref.name)
            return True
