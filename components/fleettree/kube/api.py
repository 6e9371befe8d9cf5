"""One cluster's objects. Every write names the version of the object that it was decided on."""

from collections.abc import Callable
from functools import cached_property

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.discovery import Discovery, Resource
from fleettree.kube.errors import ApiError, NotServed
from fleettree.kube.transport import Transport
from fleettree.objects.kinds import CRD, WORKLOADS, Kind, Ref, served_kind, with_metadata
from fleettree.ownership.marks import CLAIMS_MANAGER, CONTENT_MANAGER

_PAGE = "500"
_FIRST_CONTACT_SECONDS = 10
_METADATA_ONLY = {
    "Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
}
# An apply that names a version which no object has can create, but never change what someone just created.
_ONLY_IF_ABSENT = "1"


class Api:
    def __init__(self, name: str, kubeconfig: Json, read_again: Callable[[], Json] | None = None) -> None:
        self.name = name
        self.transport = Transport(name, kubeconfig, read_again)
        self.discovery = Discovery(self.transport)
        self.uid = self._identity()

    def _identity(self) -> str:
        path, doing = "/api/v1/namespaces/kube-system", "read the cluster's identity"
        try:
            system = self.transport.request("GET", path, doing, read_seconds=_FIRST_CONTACT_SECONDS)
        except ApiError as error:
            if error.code != 403:
                raise
            raise FleetError(
                f"{error}. A cluster is known by the UID of its kube-system namespace, so grant `get` on "
                "namespaces with resourceNames: [kube-system]."
            ) from None
        return str(system["metadata"]["uid"])

    @cached_property
    def version(self) -> str:
        return str(self.transport.request("GET", "/version", "read the version")["gitVersion"])

    def get(self, ref: Ref, api_version: str = "") -> Json | None:
        """At that version if it is still served, else at any. None means that it is certainly absent."""
        for _ in range(2):
            resource = (api_version and self.discovery.at(api_version, ref.kind)) or self.resource(
                ref.group_kind
            )
            if not resource:
                return None
            try:
                return self.transport.request(
                    "GET", resource.path(ref.namespace or "default", ref.name), f"read {ref}"
                )
            except ApiError as error:
                if error.code != 404:
                    raise
                if error.details.get("name") == ref.name:
                    return None
                self.discovery.forget(resource)  # it is the path that is gone, not the object
        raise NotServed(f"{self.name} lists {ref.kind} but does not serve it")

    def resource(self, kind: Kind) -> Resource | None:
        """None only if no such object can exist: a CRD that serves no version still holds its objects."""
        if resource := self.discovery.any_version(kind):
            return resource
        if Ref(*kind, "", "").built_in:
            return None
        for each in self.list_kind(CRD):
            if each["metadata"]["name"].partition(".")[2] != kind[0]:
                continue
            if (
                (crd := self.get(Ref.of(each)))
                and served_kind(crd) == kind
                and not crd["metadata"].get("deletionTimestamp")
            ):
                raise NotServed(f"{self.name} has {Ref.of(crd)}, but serves no version of it")
        return None

    def list_kind(
        self, kind: Kind, namespace: str = "", selector: str = "", *, whole: bool = False
    ) -> list[Json]:
        resource = self.resource(kind)
        return self.list_resource(resource, namespace, selector, whole=whole) if resource else []

    def few_names(self, kind: Kind, namespace: str) -> set[str] | None:
        """None if the kind is not served yet, or has more objects than fit on one page."""
        if (resource := self.discovery.any_version(kind)) is None:
            return None
        path, doing = resource.path(namespace or "default"), f"list {resource.plural}"
        page = self.transport.request("GET", path, doing, query={"limit": _PAGE}, headers=_METADATA_ONLY)
        if page.get("metadata", {}).get("continue"):
            return None
        return {each["metadata"]["name"] for each in page.get("items") or ()}

    def list_everything(self, namespace: str = "", selector: str = "") -> list[Json]:
        """The metadata of all objects, or of all in one namespace. Fails if any kind cannot be listed."""
        resources = [each for each in self.discovery.everything() if each.namespaced or not namespace]
        return [
            live
            for each in resources
            if each.kind != "Event"
            for live in self.list_resource(each, namespace, selector)
        ]

    def list_resource(
        self, resource: Resource, namespace: str, selector: str, *, whole: bool = False
    ) -> list[Json]:
        first = {"limit": _PAGE} | ({"labelSelector": selector} if selector else {})
        query, items, restarts = first, list[Json](), 0
        while True:
            try:
                page = self.transport.request(
                    "GET",
                    resource.path(namespace),
                    f"list {resource.plural}",
                    query=query,
                    headers=None if whole else _METADATA_ONLY,
                )
            except ApiError as error:
                if error.code == 404:
                    self.discovery.forget(resource)
                    if not self.discovery.at(resource.api_version, resource.kind):
                        return []  # its CRD went meanwhile
                if error.code not in (404, 410) or (restarts := restarts + 1) > 3:
                    raise
                query, items = first, []
                continue
            items += page.get("items") or ()
            if not (token := page.get("metadata", {}).get("continue")):
                return [item | {"apiVersion": resource.api_version, "kind": resource.kind} for item in items]
            query = first | {"continue": token}

    def scoped(self, manifest: Json) -> Json:
        """The manifest with the namespace that the server will give it."""
        namespaced = self._served(manifest).namespaced
        return with_metadata(
            manifest, namespace=(Ref.of(manifest).namespace or "default") if namespaced else None
        )

    def apply(
        self, manifest: Json, over: Json | None, *, dry_run: bool = False, manager: str = CONTENT_MANAGER
    ) -> Json:
        """Fails with 409 unless the object is still `over`, or still absent."""
        body = with_metadata(
            manifest, **(_preconditions(over) if over else {"resourceVersion": _ONLY_IF_ABSENT})
        )
        query = {"fieldManager": manager, "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        return self._patch(manifest, body, "application/apply-patch+yaml", query, "apply")

    def patch(self, live: Json, changes: Json, manager: str = CLAIMS_MANAGER) -> Json:
        body = changes | {"metadata": changes.get("metadata", {}) | _preconditions(live)}
        return self._patch(live, body, "application/merge-patch+json", {"fieldManager": manager}, "update")

    def create(self, manifest: Json, manager: str = CLAIMS_MANAGER) -> Json:
        path = self._served(manifest).path(Ref.of(manifest).namespace)
        query = {"fieldManager": manager, "fieldValidation": "Strict"}
        return self.transport.request("POST", path, f"create {Ref.of(manifest)}", body=manifest, query=query)

    def replace(self, whole: Json, manager: str, *, dry_run: bool = False) -> Json:
        """Fails with 409 unless the object still has the version that `whole` names."""
        query = {"fieldManager": manager} | ({"dryRun": "All"} if dry_run else {})
        doing = f"update {Ref.of(whole)}"
        return self.transport.request("PUT", self._path(whole), doing, body=whole, query=query)

    def delete(self, live: Json) -> bool:
        """Whether it went at once. Workloads go in the foreground, so that waiting covers their Pods."""
        ref = Ref.of(live)
        options = {
            "preconditions": _preconditions(live),
            "propagationPolicy": "Foreground" if ref.group_kind in WORKLOADS else "Background",
        }
        try:
            reply = self.transport.request("DELETE", self._path(live), f"delete {ref}", body=options)
        except ApiError as error:
            if error.code != 404:
                raise
            return False
        return reply.get("kind") == "Status"

    def _patch(self, target: Json, body: Json, content_type: str, query: dict[str, str], verb: str) -> Json:
        doing, headers = f"{verb} {Ref.of(target)}", {"Content-Type": content_type}
        return self.transport.request(
            "PATCH", self._path(target), doing, body=body, query=query, headers=headers
        )

    def _path(self, manifest: Json) -> str:
        ref = Ref.of(manifest)
        return self._served(manifest).path(ref.namespace, ref.name)

    def _served(self, manifest: Json) -> Resource:
        if resource := self.discovery.at(manifest["apiVersion"], manifest["kind"]):
            return resource
        raise NotServed(f"{self.name} does not serve {manifest['kind']} in {manifest['apiVersion']}")


def _preconditions(live: Json) -> Json:
    return {field: live["metadata"][field] for field in ("uid", "resourceVersion")}


def uid_of(live: Json) -> str:
    return str(live["metadata"]["uid"])


def terminating(live: Json) -> bool:
    return bool(live["metadata"].get("deletionTimestamp"))


def live_owner(api: Api, dependent: Json, reference: Json) -> Json | None:
    """The object that an ownerReference points to, if that very object still exists."""
    group = reference["apiVersion"].rpartition("/")[0]
    owner = api.get(Ref(group, reference["kind"], Ref.of(dependent).namespace, reference["name"]))
    return owner if owner and uid_of(owner) == reference["uid"] else None
