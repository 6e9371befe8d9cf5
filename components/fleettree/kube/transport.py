"""HTTP to one API server, with the retries that the API conventions ask for, all bounded."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from urllib.parse import urlencode

import urllib3

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.credentials import Session, open_session
from fleettree.kube.errors import ApiError, Unreachable
from fleettree.kube.kubeconfig import cluster_of

_CONNECT_SECONDS = 5
_READ_SECONDS = 40  # above the 30 s that an admission webhook may take
_ATTEMPTS = 5
_THROTTLED_SECONDS = 60
_GIVEN_UP_SECONDS = 30


class Transport:
    def __init__(self, name: str, kubeconfig: Json, read_again: Callable[[], Json] | None = None) -> None:
        """`read_again` fetches the kubeconfig anew, after the server has refused its credentials."""
        self.name, self._kubeconfig, self._read_again = name, kubeconfig, read_again
        self._session: Session | None = None
        self._renewing = threading.Lock()
        self._given_up: tuple[float, str] = (0.0, "")

    @property
    def kubeconfig(self) -> Json:
        """The kubeconfig with which Helm reaches the same server as the same user."""
        return self._current_session(None).kubeconfig

    def request(
        self,
        method: str,
        path: str,
        doing: str,
        *,
        body: object = None,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        read_seconds: float = _READ_SECONDS,
    ) -> Json:
        """Any request may be repeated, since every write carries a precondition."""
        url = path + (f"?{urlencode(query)}" if query else "")
        payload = None if body is None else to_json(body).encode()  # an apply is parsed as YAML
        sent = {"Accept": "application/json", "Content-Type": "application/json", **(headers or {})}
        patience, failures, rejected = time.monotonic() + _THROTTLED_SECONDS, 0, None
        while True:
            session = self._current_session(rejected)
            response = self._send(session, method, url, payload, sent, read_seconds)
            reply = _decoded(response.data)
            if response.status < 300 and reply is not None:
                return reply
            error = ApiError(f"{doing} on {self.name}", response.status, reply or {})
            if response.status == 401:
                if rejected:
                    raise self._give_up("it does not accept the credentials")
                rejected = session
            elif response.status == 429 and time.monotonic() + (pause := _retry_after(response)) < patience:
                time.sleep(pause)
            elif response.status >= 500 and not error.retryable and (failures := failures + 1) < _ATTEMPTS:
                time.sleep(0.1 * 2**failures)
            else:
                raise error

    def _current_session(self, rejected: Session | None) -> Session:
        with self._renewing:
            until, reason = self._given_up
            # Without this, each of a dead cluster's objects would wait out its own time limit.
            if time.monotonic() < until:
                raise Unreachable(reason)
            if self._session is None or self._session is rejected or self._session.expires < time.time():
                try:
                    if rejected:
                        self._take_new_credentials()
                    self._session = open_session(self._kubeconfig)
                except FleetError as error:
                    raise self._give_up(str(error)) from None
            return self._session

    def _take_new_credentials(self) -> None:
        latest = self._read_again() if self._read_again else self._kubeconfig
        # The cluster's identity was checked at the old address only.
        if cluster_of(latest) != cluster_of(self._kubeconfig):
            raise Unreachable("its kubeconfig has changed to another server or authority during this run")
        self._kubeconfig = latest

    def _send(
        self, session: Session, method: str, url: str, body: bytes | None, headers: Json, read_seconds: float
    ) -> urllib3.BaseHTTPResponse:
        timeout, attempt = urllib3.Timeout(connect=_CONNECT_SECONDS, read=read_seconds), 0
        while True:
            try:
                return session.pool.urlopen(
                    method,
                    session.server + url,
                    body=body,
                    headers=session.headers | headers,
                    timeout=timeout,
                    redirect=False,
                )
            except urllib3.exceptions.HTTPError as error:
                refused = isinstance(error, urllib3.exceptions.NewConnectionError)
                slow = isinstance(error, urllib3.exceptions.TimeoutError) and not refused
                if slow or (attempt := attempt + 1) == 3:
                    cause = "no answer in time" if slow else error.__cause__ or error
                    raise self._give_up(f"{session.server}: {cause}") from None
                time.sleep(0.2 * attempt)

    def _give_up(self, why: str) -> Unreachable:
        self._given_up = time.monotonic() + _GIVEN_UP_SECONDS, f"{self.name} is unreachable: {why}"
        return Unreachable(self._given_up[1])


def _decoded(data: bytes) -> Json | None:
    try:
        reply = json.loads(data)
    except ValueError:
        return None
    return reply if isinstance(reply, dict) else None


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    asked = response.headers.get("Retry-After", "")
    return max(int(asked), 0.1) if asked.isdecimal() else 1
