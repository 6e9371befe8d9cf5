"""The sandbox's own way to its API servers. It shares no code with the client that it is used to check."""

import builtins
import json
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from fleettree.errors import FleetError

Object = dict[str, Any]

AGENT = "sandbox"
_TIMEOUT = urllib3.Timeout(connect=5, read=60)
_WATCH_TIMEOUT = urllib3.Timeout(connect=5, read=None)


class ApiError(FleetError):
    """`status` is the HTTP status, or None when the server did not answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """Safe to share between threads."""

    def __init__(self, server: str, authority: Path, token: str) -> None:
        self._server = server
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": AGENT}
        self._pool = urllib3.PoolManager(ca_certs=str(authority), maxsize=8, retries=False)
        self._resources: dict[tuple[str, str], Object] = {}

    def get(self, api_version: str, kind: str, name: str, namespace: str | None = None) -> Object | None:
        """None when the object is absent or its kind is not served."""
        if not self._resource(api_version, kind):
            return None
        return self._read(self._path(api_version, kind, namespace or "default", name))

    def list(
        self, api_version: str, kind: str, namespace: str | None = None, selector: str | None = None
    ) -> builtins.list[Object]:
        """From all namespaces unless one is given. Empty when the kind is not served."""
        if not self._resource(api_version, kind):
            return []
        found = self._read(self._path(api_version, kind, namespace), {"labelSelector": selector or ""})
        return [{"apiVersion": api_version, "kind": kind} | item for item in (found or {}).get("items", [])]

    def create(self, obj: Object) -> Object:
        path = self._path(obj["apiVersion"], obj["kind"], obj["metadata"].get("namespace", "default"))
        return self._write("POST", path, obj)

    def patch(
        self,
        api_version: str,
        kind: str,
        name: str,
        namespace: str | None,
        merge_patch: Object,
        subresource: str | None = None,
    ) -> Object:
        path = self._path(api_version, kind, namespace or "default", name)
        return self._write("PATCH", f"{path}/{subresource}" if subresource else path, merge_patch)

    def delete(
        self,
        api_version: str,
        kind: str,
        name: str,
        namespace: str | None = None,
        options: Object | None = None,
    ) -> None:
        """Asks for the deletion and does not wait for it. An absent object is no error."""
        body = {"propagationPolicy": "Background"} | (options or {})
        try:
            self._send("DELETE", self._path(api_version, kind, namespace or "default", name), body=body)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise

    def serves(self, api_version: str, kind: str) -> bool:
        self._resources.pop((api_version, kind), None)
        return self._resource(api_version, kind) is not None

    def is_ready(self) -> bool:
        try:
            self._send("GET", "/readyz")
        except ApiError:
            return False
        return True

    def open_watch(self, api_version: str, kind: str) -> urllib3.BaseHTTPResponse:
        """One event to a line, starting with one for each object that exists."""
        return self._send("GET", self._path(api_version, kind, None), {"watch": "true"}, stream=True)

    def _resource(self, api_version: str, kind: str) -> Object | None:
        if (api_version, kind) not in self._resources:
            for resource in (self._read(_group_path(api_version)) or {}).get("resources", []):
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        return self._resources.get((api_version, kind))

    def _path(self, api_version: str, kind: str, namespace: str | None, name: str | None = None) -> str:
        resource = self._resource(api_version, kind)
        if resource is None:
            raise ApiError(f"{self._server} does not serve {kind} in {api_version}.", HTTPStatus.NOT_FOUND)
        scope = ["namespaces", namespace] if namespace and resource["namespaced"] else []
        segments = [*scope, resource["name"], *([] if name is None else [name])]
        return "/".join([_group_path(api_version), *(quote(segment, safe="") for segment in segments)])

    def _read(self, path: str, query: Mapping[str, str] | None = None) -> Object | None:
        try:
            return dict(self._send("GET", path, query).json())
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def _write(self, method: str, path: str, body: Object) -> Object:
        return dict(self._send(method, path, {"fieldManager": AGENT}, body).json())

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Object | None = None,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        url = self._server + path + (f"?{urlencode(query)}" if query else "")
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = self._pool.request(
                method,
                url,
                body=None if body is None else json.dumps(body),
                headers=self._headers | {"Content-Type": content_type},
                timeout=_WATCH_TIMEOUT if stream else _TIMEOUT,
                preload_content=not stream,
            )
            if response.status >= HTTPStatus.BAD_REQUEST:
                raise ApiError(f"{method} {url}: {response.data.decode(errors='replace')}", response.status)
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(f"{method} {url}: {error}") from error
        return response


def _group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
