"""One call of the engine, for one resource."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import BadKubeconfig, NoKubeconfigYet, Unreachable
from fleettree.kube.sources import KubeconfigSource
from fleettree.kube.waiting import Deadline
from fleettree.live.run import Run
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner, describe_cluster
from fleettree.ownership.marks import Claim, KeepWhen
from fleettree.ownership.sparing.left_behind import left_behind
from fleettree.stack.options import GONE
from fleettree.stack.stored import ResourceSettings

KEPT_PREFIX = "kept "
UNKEPT_PREFIX = "deleted after all: "


class Unfinished(FleetError):
    """A failure after something may have been written. The resource must enter state all the same."""

    def __init__(self, cause: FleetError, outputs: Json) -> None:
        super().__init__(str(cause))
        self.outputs = outputs


@dataclass(frozen=True, kw_only=True)
class Step:
    run: Run
    name: str
    inputs: Json
    outputs: Json  # as state has them; empty for a Create
    warn: Callable[[str], None]

    @cached_property
    def settings(self) -> ResourceSettings:
        return ResourceSettings.parse(self.inputs["terms"])

    @cached_property
    def leaf(self) -> LeafId:
        return LeafId.parse(self.name)

    @property
    def owner(self) -> Owner:
        return Owner.parse(self.settings.owner) if self.settings.owner else self.leaf.owner

    @property
    def known_uid(self) -> str:
        return str(self.outputs.get("uid", ""))

    def sources(self) -> dict[str, KubeconfigSource]:
        stored = {self.owner.name: self.settings.cluster, MANAGEMENT: self.settings.management}
        handed = self.inputs.get("kubeconfigs", {})
        return {
            cluster: KubeconfigSource(
                **source, text=handed.get("management" if cluster == MANAGEMENT else "cluster")
            )
            for cluster, source in stored.items()
            if source is not None
        }

    def connect(self, cluster: str, known_uid: str = "", *, again: bool = False) -> Api:
        """By today's documents where they know the cluster, else by state."""
        for name, stored in self.sources().items():
            today = self.run.intent.sources.get(name)
            self.run.connections.sources.setdefault(name, KubeconfigSource(**today) if today else stored)
        return self.run.connect(cluster, known_uid, again=again)

    def api(self, *, again: bool = False) -> Api:
        return self.connect(self.leaf.cluster, self.outputs.get("cluster", ""), again=again)

    def claim(self, api: Api) -> Claim:
        keep_when = frozenset(map(KeepWhen, self.settings.keep_when))
        return Claim(
            self.run.fleet, self.leaf, api.uid, self.outputs.get("adopted", ""), keep_when, self.run.shard
        )

    def own_keys(self, api: Api) -> set[str]:
        """After a cluster's rename, the object may carry the claim under either name."""
        return {self.claim(api).key, self.outputs.get("claim", "")}

    def delete_deadline(self) -> Deadline:
        return Deadline(self.run.intent.delete_timeout or self.settings.delete_timeout)

    def reason_to_leave(self) -> str | None:
        keep_when = {
            KeepWhen(each)
            for each in (*self.settings.keep_when, *self.run.intent.keep_when.get(self.settings.part, ()))
        }
        still_matches = self.run.has_part(self.owner, self.settings.part)
        return left_behind(keep_when, still_matches=still_matches, retired=self.run.retired(self.owner))

    def report_kept(self, ref: Ref, api: Api, reason: str) -> None:
        self.warn(f"{KEPT_PREFIX}{ref} on {api.name}: {reason}")

    def api_for_removal(self) -> Api | None:
        """None if the cluster is declared gone, or is silent and about to be deleted anyway."""
        cluster = self.leaf.cluster
        if cluster in self.run.options.gone:
            return None
        if not (self.settings.defined and cluster != MANAGEMENT and self.run.retired(self.owner)):
            try:
                return self.api()
            except Unreachable as error:
                raise self.still_there(error) from None
        if (api := self._api_of_doomed_cluster()) is None:
            self.warn(
                f"{self.leaf.ref} is left to go with {cluster}, which is being deleted and does not answer"
            )
        return api

    def _api_of_doomed_cluster(self) -> Api | None:
        if self.run.options.detaches(self.owner):
            return self.api()
        if self.settings.management is not None:
            self.connect(MANAGEMENT)  # its silence must not be taken for the cluster's
        for attempt, _ in enumerate(self.delete_deadline().ticks()):
            if self.leaf.cluster in self.run.silent:
                return None
            try:
                return self.api(again=attempt > 0)
            except NoKubeconfigYet:
                break
            except BadKubeconfig:
                raise
            except Unreachable:
                continue
        self.run.silent.add(self.leaf.cluster)
        return None

    def still_there(self, error: Unreachable) -> Unreachable:
        cluster = self.leaf.cluster
        if cluster == MANAGEMENT:
            return error
        return Unreachable(
            f"{error}. Nothing is forgotten. If {describe_cluster(cluster)} is gone for good, run "
            f"`fleettree retire {cluster} --gone`, or set {GONE}={cluster}."
        )
