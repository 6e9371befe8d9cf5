"""Waits until objects are ready, and gives up early when one of them cannot become so."""

import time
from collections.abc import Callable, Iterable

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline, wait_for
from fleettree.live.pod_trouble import trouble_of
from fleettree.objects.kinds import JOB, VOLUME_CLAIM, Ref, annotations_of
from fleettree.objects.readiness import Failed, has_readiness, removes_itself, why_not_ready

_LOOK_AT_PODS_EVERY = 1.0  # seconds

Rule = Callable[[Json], str | None]


def awaited_in_release(objects: Iterable[Json], *, jobs: bool) -> list[Json]:
    refs = ((each, Ref.of(each)) for each in objects)
    return [each for each, ref in refs if has_readiness(ref) and (jobs or ref.group_kind != JOB)]


def await_ready(api: Api, manifests: Iterable[Json], deadline: Deadline, rule: Rule = why_not_ready) -> None:
    """Watches them all together, so that one that fails is not hidden behind one that is slow."""
    pending = [_Watch(api, manifest, rule) for manifest in manifests]

    def why_waiting() -> str | None:
        pending[:] = [each for each in pending if each.look()]
        return f"on {api.name}, {'; '.join(each.reason for each in pending[:5])}" if pending else None

    wait_for(deadline, why_waiting)


class _Watch:
    def __init__(self, api: Api, manifest: Json, rule: Rule) -> None:
        self._api, self._manifest, self._rule = api, manifest, rule
        self._looked_at_pods = self._fine_until = time.monotonic()
        self._trouble = ""
        self.reason = ""

    def look(self) -> bool:
        """Whether the object is still not ready."""
        api, ref = self._api, Ref.of(self._manifest)
        live = api.get(ref, self._manifest["apiVersion"])
        if live is None and removes_itself(self._manifest):
            return False
        if live is None:
            raise FleetError(f"{ref} is missing from {api.name}. To create it again, run `up --refresh`.")
        try:
            reason = self._rule(live)
        except Failed as error:
            trouble = trouble_of(api, live)
            raise Failed(f"on {api.name}, {error}" + (f"; {trouble.text}" if trouble else "")) from None
        if reason is None or binds_on_first_use(api, live):
            return False
        if time.monotonic() - self._looked_at_pods >= _LOOK_AT_PODS_EVERY:
            self._look_at_pods(live)
        self.reason = f"{reason}: {self._trouble}" if self._trouble not in reason else reason
        return True

    def _look_at_pods(self, live: Json) -> None:
        trouble = trouble_of(self._api, live)
        self._looked_at_pods = now = time.monotonic()
        self._trouble = trouble.text if trouble else ""
        if trouble is None or trouble.patience == float("inf"):
            self._fine_until = now
        elif now - self._fine_until >= trouble.patience:
            raise Failed(f"on {self._api.name}, {Ref.of(live)} is not ready: {trouble.text}")


def binds_on_first_use(api: Api, live: Json) -> bool:
    """Such a claim stays Pending until a Pod needs it, and that Pod may come after this wait."""
    if Ref.of(live).group_kind != VOLUME_CLAIM or "volume.kubernetes.io/selected-node" in annotations_of(
        live
    ):
        return False
    name = live["spec"].get("storageClassName")
    found = api.get(Ref("storage.k8s.io", "StorageClass", "", name)) if name else None
    return found is not None and found.get("volumeBindingMode") == "WaitForFirstConsumer"
