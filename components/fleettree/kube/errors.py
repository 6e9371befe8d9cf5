"""How talking to a cluster goes wrong."""

from fleettree.errors import FleetError, Refused
from fleettree.formats.json_text import Json


class Unreachable(FleetError):
    """No answer, or no credentials. It says nothing about what is in the cluster."""


class BadKubeconfig(Unreachable):
    """The kubeconfig, or the context in it, does not exist."""


class NoKubeconfigYet(Unreachable):
    """The kubeconfig Secret is absent, or is left over from an earlier cluster of this name."""


class WrongCluster(Refused):
    pass


class NotServed(FleetError):
    """The cluster does not know the kind, perhaps because its CRD is still on its way."""


class TimedOut(FleetError):
    pass


class ApiError(FleetError):
    def __init__(self, doing: str, code: int, status: Json) -> None:
        self.code = code
        self.message: str = status.get("message") or f"HTTP {code}"
        self.details: Json = status.get("details") or {}
        super().__init__(f"cannot {doing}: {self.message}")

    @property
    def causes(self) -> list[Json]:
        return self.details.get("causes") or []

    @property
    def retryable(self) -> bool:
        """Whether something that is being installed or removed right now may cure it."""
        return (
            "failed calling webhook" in self.message
            or ("conversion webhook" in self.message and "failed" in self.message)
            or (self.code == 404 and self.details.get("kind", "namespaces") == "namespaces")
            or (self.code == 403 and "is being terminated" in self.message)
            or (self.code == 403 and "error looking up service account" in self.message)
            or (self.code in (403, 405) and "custom resource definition is terminating" in self.message)
        )
