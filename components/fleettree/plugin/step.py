"""One call of the engine, for one resource."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from fleettree.errors import FleetError
from fleettree.kube.address import Address
from fleettree.kube.api import Api
from fleettree.kube.errors import BadAddress, NoKubeconfigYet, Unreachable
from fleettree.kube.waiting import Deadline
from fleettree.model.base import Json
from fleettree.model.kinds import Ref
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner, describe_site
from fleettree.ownership.marks import Claim, Spare
from fleettree.ownership.sparing.left_behind import left_behind
from fleettree.plugin.run import Run
from fleettree.plugin.stored import Terms
from fleettree.plugin.switches import GONE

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
    def terms(self) -> Terms:
        return Terms.parse(self.inputs["terms"])

    @cached_property
    def leaf(self) -> LeafId:
        return LeafId.parse(self.name)

    @property
    def owner(self) -> Owner:
        return Owner.parse(self.terms.owner) if self.terms.owner else self.leaf.owner

    @property
    def known_uid(self) -> str:
        return str(self.outputs.get("uid", ""))

    def addresses(self) -> dict[str, Address]:
        stored = {self.owner.name: self.terms.cluster, MANAGEMENT: self.terms.management}
        handed = self.inputs.get("kubeconfigs", {})
        return {
            site: Address(**address, text=handed.get("management" if site == MANAGEMENT else "cluster"))
            for site, address in stored.items()
            if address is not None
        }

    def connect(self, site: str, known_uid: str = "", *, again: bool = False) -> Api:
        """By today's documents where they know the site, else by state."""
        for name, stored in self.addresses().items():
            today = self.run.intent.addresses.get(name)
            self.run.sites.addresses.setdefault(name, Address(**today) if today else stored)
        return self.run.connect(site, known_uid, again=again)

    def api(self, *, again: bool = False) -> Api:
        return self.connect(self.leaf.site, self.outputs.get("cluster", ""), again=again)

    def claim(self, api: Api) -> Claim:
        spare = frozenset(map(Spare, self.terms.spare))
        return Claim(
            self.run.fleet, self.leaf, api.uid, self.outputs.get("adopted", ""), spare, self.run.shard
        )

    def own_keys(self, api: Api) -> set[str]:
        """After a cluster's rename, the object may carry the claim under either name."""
        return {self.claim(api).key, self.outputs.get("claim", "")}

    def delete_deadline(self) -> Deadline:
        return Deadline(self.run.intent.delete_timeout or self.terms.delete_timeout)

    def reason_to_leave(self) -> str | None:
        spare = {Spare(each) for each in (*self.terms.spare, *self.run.intent.spare.get(self.terms.part, ()))}
        still_matches = self.run.has_part(self.owner, self.terms.part)
        return left_behind(spare, still_matches=still_matches, retired=self.run.retired(self.owner))

    def report_kept(self, ref: Ref, api: Api, reason: str) -> None:
        self.warn(f"{KEPT_PREFIX}{ref} on {api.name}: {reason}")

    def api_for_removal(self) -> Api | None:
        """None if the cluster is declared gone, or is silent and about to be deleted anyway."""
        site = self.leaf.site
        if site in self.run.switches.gone:
            return None
        if not (self.terms.defined and site != MANAGEMENT and self.run.retired(self.owner)):
            try:
                return self.api()
            except Unreachable as error:
                raise self.still_there(error) from None
        if (api := self._api_of_doomed_cluster()) is None:
            self.warn(
                f"{self.leaf.ref} is left to go with {site}, which is being deleted and does not answer"
            )
        return api

    def _api_of_doomed_cluster(self) -> Api | None:
        if self.run.switches.detaches(self.owner):
            return self.api()
        if self.terms.management is not None:
            self.connect(MANAGEMENT)  # its silence must not be taken for the cluster's
        for attempt, _ in enumerate(self.delete_deadline().ticks()):
            if self.leaf.site in self.run.silent:
                return None
            try:
                return self.api(again=attempt > 0)
            except NoKubeconfigYet:
                break
            except BadAddress:
                raise
            except Unreachable:
                continue
        self.run.silent.add(self.leaf.site)
        return None

    def still_there(self, error: Unreachable) -> Unreachable:
        site = self.leaf.site
        if site == MANAGEMENT:
            return error
        return Unreachable(
            f"{error}. Nothing is forgotten. If {describe_site(site)} is gone for good, run "
            f"`fleettree retire {site} --gone`, or set {GONE}={site}."
        )
