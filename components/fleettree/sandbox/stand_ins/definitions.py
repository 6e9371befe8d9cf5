"""CRDs that accept any content, for clusters that lack the real ones."""

from dataclasses import dataclass

from fleettree.errors import FleetError
from fleettree.sandbox.api import Api, Object
from fleettree.sandbox.daemon import eventually

_ESTABLISH_SECONDS = 60


@dataclass(frozen=True)
class Definition:
    group: str
    kind: str
    plural: str
    versions: tuple[str, ...]  # The preferred one first.
    starts_unseen: bool = False  # As in Flux's CRDs, status.observedGeneration defaults to -1.

    def ensure_served(self, api: Api) -> str:
        """The apiVersion to use. A CRD that is there already is left as it is."""
        name = f"{self.plural}.{self.group}"
        if not api.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", name):
            api.create(self._crd(name))
        if not eventually(lambda: bool(self._served(api)), _ESTABLISH_SECONDS):
            raise FleetError(f"The stand-in needs {name} in version {' or '.join(self.versions)}.")
        return self._served(api)[0]

    def _served(self, api: Api) -> list[str]:
        api_versions = (f"{self.group}/{version}" for version in self.versions)
        return [api_version for api_version in api_versions if api.serves(api_version, self.kind)]

    def _crd(self, name: str) -> Object:
        anything: Object = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        status = anything | ({"default": {"observedGeneration": -1}} if self.starts_unseen else {})
        versions = [
            {
                "name": version,
                "served": True,
                "storage": version == self.versions[0],
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": anything | {"properties": {"status": status}}},
            }
            for version in self.versions
        ]
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {
                "group": self.group,
                "scope": "Namespaced",
                "names": {"kind": self.kind, "plural": self.plural},
                "versions": versions,
            },
        }
