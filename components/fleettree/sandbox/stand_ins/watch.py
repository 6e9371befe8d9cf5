"""Follows one kind on a thread, through errors and stopped servers."""

import json
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import urllib3

from fleettree.sandbox.api import Api, ApiError, Object

_RETRY_SECONDS = 0.5


class Watch(threading.Thread):
    """Calls `on_change` with each object that changes, and with all of them after any error."""

    def __init__(self, api: Api, api_version: str, kind: str, on_change: Callable[[Object], None]) -> None:
        super().__init__(name=f"watch {kind}", daemon=True)
        self._open = partial(api.open_watch, api_version, kind)
        self._on_change = on_change
        self._closed = threading.Event()
        self._response: urllib3.BaseHTTPResponse | None = None

    def run(self) -> None:
        while not self._closed.is_set():
            try:
                self._follow()
            except (ApiError, urllib3.exceptions.HTTPError) as error:
                logging.getLogger(__name__).debug("%s: %s", self.name, error)
            self._closed.wait(_RETRY_SECONDS)

    def close(self) -> None:
        self._closed.set()
        if self._response:
            with suppress(OSError, ValueError, RuntimeError):  # It has ended already.
                self._response.shutdown()

    def _follow(self) -> None:
        with self._open() as self._response:
            if self._closed.is_set():
                return
            for line in self._response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                self._on_change(event["object"])
