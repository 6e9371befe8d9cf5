"""Which kinds a cluster serves, and at which paths."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from fleettree.formats.json_text import Json
from fleettree.kube.errors import ApiError
from fleettree.kube.transport import Transport
from fleettree.objects.kinds import Kind


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: frozenset[str]

    def path(self, namespace: str = "", name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        return f"{_prefix(self.api_version)}{scope}/{self.plural}" + (
            f"/{quote(name, safe='')}" if name else ""
        )


def _prefix(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


class Discovery:
    """Asks for one group at a time, so that a broken aggregated API fails only those who need it."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._resources: dict[str, dict[str, Resource]] = {}
        self._found: dict[Kind, Resource] = {}
        self._asking = threading.Lock()

    def at(self, api_version: str, kind: str) -> Resource | None:
        """A miss always asks again: the CRD may just have been created."""
        if resource := self._resources.get(api_version, {}).get(kind):
            return resource
        with self._asking:
            return self._resources.get(api_version, {}).get(kind) or self._load(api_version).get(kind)

    def any_version(self, kind: Kind) -> Resource | None:
        if kind not in self._found:
            for api_version in self._versions(kind[0]):
                if resource := self.at(api_version, kind[1]):
                    return self._found.setdefault(kind, resource)
        return self._found.get(kind)

    def forget(self, resource: Resource) -> None:
        self._resources.pop(resource.api_version, None)
        self._found.pop((resource.api_version.rpartition("/")[0], resource.kind), None)

    def api_versions(self) -> list[str]:
        groups = self._transport.request("GET", "/apis", "list the API groups").get("groups", ())
        return ["v1", *(version for group in groups for version in _preferred_first(group))]

    def capabilities(self) -> list[str]:
        """As a chart sees them. Like Helm, this passes over a group that is broken."""
        found = []
        for api_version in self.api_versions():
            with suppress(ApiError):
                kinds = self._resources.get(api_version) or self._load(api_version)
                found += [api_version, *(f"{api_version}/{kind}" for kind in kinds)]
        return found

    def everything(self, api_versions: Iterable[str] | None = None) -> list[Resource]:
        """One version of each kind that can be listed and deleted. Fails if any group cannot be asked."""
        found: dict[Kind, Resource] = {}
        for api_version in api_versions or self.api_versions():
            for resource in self._load(api_version).values():
                if {"list", "delete"} <= resource.verbs:
                    found.setdefault((api_version.rpartition("/")[0], resource.kind), resource)
        return list(found.values())

    def _versions(self, group: str) -> list[str]:
        return _preferred_first(self._ask(f"/apis/{quote(group)}", group)) if group else ["v1"]

    def _load(self, api_version: str) -> dict[str, Resource]:
        self._resources[api_version] = resources = {
            each["kind"]: Resource(
                api_version,
                each["kind"],
                each["name"],
                each["namespaced"],
                frozenset(each.get("verbs") or ()),
            )
            for each in self._ask(_prefix(api_version), api_version).get("resources") or ()
            if "/" not in each["name"]
        }
        return resources

    def _ask(self, path: str, about: str) -> Json:
        try:
            return self._transport.request("GET", path, f"list the kinds of the API {about}")
        except ApiError as error:
            if error.code != 404:
                raise
            return {}


def _preferred_first(group: Json) -> list[str]:
    versions = [group.get("preferredVersion"), *group.get("versions", ())]
    return list(dict.fromkeys(each["groupVersion"] for each in versions if each))
