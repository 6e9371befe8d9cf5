"""The loop that the controller stand-ins share."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from fleettree.errors import FleetError
from fleettree.sandbox.api import Object
from fleettree.sandbox.client import Client
from fleettree.sandbox.lifecycle import Sandbox
from fleettree.sandbox.stand_ins.watch import Watch

Reconcilers = Mapping[tuple[str, str], Callable[[Object], None] | None]

_RETRY_SECONDS = 1
_log = logging.getLogger(__name__)


class Controller(ABC):
    """While entered, it goes over all of its objects whenever one of a watched kind changes."""

    def __init__(self, sandbox: Sandbox, management: str) -> None:
        self.sandbox = sandbox
        self.management = management
        self.api = Client(sandbox, management)
        self._changed = threading.Event()
        self._leaving = False

    @abstractmethod
    def prepare(self) -> Reconcilers:
        """Installs missing CRDs. Names each apiVersion and kind to watch, with any reconciler for it."""

    def __enter__(self) -> Self:
        self._reconcilers = self.prepare()
        self._leaving = False
        self._watches = [Watch(self.api, *kind, lambda _: self._changed.set()) for kind in self._reconcilers]
        for watch in self._watches:
            watch.start()
        self._worker = ThreadPoolExecutor(1, type(self).__name__)
        self._loop = self._worker.submit(self._run)
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving = True
        self._changed.set()
        for watch in self._watches:
            watch.close()
        self._worker.shutdown()
        self._loop.result()  # A bug in a stand-in fails the test that used it.

    def _run(self) -> None:
        settled = True
        while not self._leaving:
            self._changed.wait(None if settled else _RETRY_SECONDS)
            self._changed.clear()
            settled = self._leaving or self._reconcile_all()

    def _reconcile_all(self) -> bool:
        try:
            work = [
                (reconcile, obj)
                for kind, reconcile in self._reconcilers.items()
                if reconcile
                for obj in self.api.list(*kind)
            ]
        except FleetError as error:
            _log.info("%s", error)
            return False
        outcomes = [self._attempt(reconcile, obj) for reconcile, obj in work if not self._leaving]
        return all(outcomes)

    def _attempt(self, reconcile: Callable[[Object], None], obj: Object) -> bool:
        try:
            reconcile(obj)
        except FleetError as error:
            _log.info("%s %s: %s", obj["kind"], obj["metadata"]["name"], error)
            return False
        return True
