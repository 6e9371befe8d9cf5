"""One call of the engine, for one resource."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from fleettree.changes.actions import Action, action_for
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import BadKubeconfig, NoKubeconfigYet, Unreachable
from fleettree.kube.sources import KubeconfigSource
from fleettree.kube.waiting import Deadline
from fleettree.live.run import Run
from fleettree.objects.kinds import Ref
from fleettree.ownership.facts import Keep, NotOurs, RemovalFacts, Unclaim
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner, describe_cluster
from fleettree.ownership.marks import Claim, KeepWhen, claim_key
from fleettree.stack.nodes import Key
from fleettree.stack.options import GONE
from fleettree.stack.outcomes import Outcome, write_outcomes
from fleettree.stack.stored import ResourceSettings

# Plain Pulumi shows these as a delete like any other, so they are said in words too.
_NOT_AS_SHOWN = (Action.KEEP, Action.FORGET, Action.DETACH)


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
    resource: Key | None = None  # the one that the call is for, which may be a bundle
    removing: bool = False  # the leaf itself goes, and not just something that its release has dropped
    reported: dict[tuple[str, str], Outcome] = field(default_factory=dict)  # by cluster and subject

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
    def frozen(self) -> bool:
        """Whether the run leaves this resource exactly as it is."""
        return self.run.frozen(self.owner) or self.name in self.run.replayed

    @property
    def known_uid(self) -> str:
        return str(self.outputs.get("uid", ""))

    def for_leaf(self, leaf: LeafId, inputs: Json, outputs: Json) -> "Step":
        """The part of this call that is about one leaf."""
        return replace(self, name=str(leaf), inputs=inputs, outputs=outputs)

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
        """After renames of its cluster that failed, the object may carry the claim under any of the names."""
        today = self.run.today(self.owner).cluster
        earlier = (Owner("cluster", old) for old, new in self.run.intent.renames.items() if new == today)
        keys = {claim_key(self.run.fleet, replace(self.leaf, owner=owner)) for owner in earlier}
        own = self.claim(api).key
        keys.add(self.outputs.get("claim") or own)
        if self.removing and keys != {own}:
            # Once such a rename is reverted, the claim under the old name is another leaf's again.
            keys -= {claim_key(self.run.fleet, each) for each in self.run.holders_of(self.leaf.ref)}
        return keys | {own}

    def delete_deadline(self) -> Deadline:
        return Deadline(self.run.intent.delete_timeout or self.settings.delete_timeout)

    def facts(self, manifest: Json, claim: Claim) -> RemovalFacts:
        """What the run and the state say about removing this claim. The caller adds what the cluster says."""
        run, part = self.run, self.settings.part
        # Either the mark, the state or today's documents can ask for an object to stay.
        asked = map(KeepWhen, (*self.settings.keep_when, *run.intent.keep_when.get(part, ())))
        own = claim.leaf.owner.kind != "release"
        return RemovalFacts(
            manifest=manifest,
            claim=replace(claim, keep_when=claim.keep_when.union(asked)),
            cluster_gone=self.leaf.cluster in run.options.gone,
            detaching=run.options.detaches(self.owner),
            retired=run.retired(self.owner),
            still_matches=run.has_part(self.owner, part),
            run_failed=bool(run.failed),
            held_by_stack=run.other_holder(self.leaf, claim.shard) if own and self.removing else None,
            borrowed=bool(self.outputs.get("borrowed")) and self.removing,
        )

    def report(self, action: Action, ref: Ref | None, reason: str = "") -> None:
        """Tells what has happened to an object of the leaf's cluster or, with no `ref`, to the owner."""
        subject, cluster = (str(ref), self.leaf.cluster) if ref else ("", "")
        outcome = Outcome(action, str(self.owner), subject, cluster, reason)
        self.reported[cluster, subject] = outcome
        if self.run.options.outcomes:
            write_outcomes(self.run.options.outcomes, outcome)
        if action in _NOT_AS_SHOWN:
            self.say(str(outcome))

    def say(self, text: str) -> None:
        """Only plain Pulumi needs this in words: the `fleettree` command has the outcomes."""
        if not self.run.options.outcomes:
            self.warn(text)

    def report_staying(self, ref: Ref, verdict: Keep | Unclaim | NotOurs) -> None:
        action = action_for(verdict)
        if action is Action.UNCLAIM and self.name in self.run.departing and ref == self.leaf.ref:
            return  # the leaf that took it over has told of the move
        self.report(action, ref, "" if action is Action.DETACH else str(verdict.reason))

    def api_for_removal(self) -> Api | None:
        """None if the cluster is silent, and about to be deleted anyway."""
        cluster = self.leaf.cluster
        if not (self.settings.defined and cluster != MANAGEMENT and self.run.retired(self.owner)):
            try:
                return self.api()
            except Unreachable as error:
                raise self.still_there(error) from None
        if (api := self._api_of_doomed_cluster()) is None:
            reason = f"it is left to go with {cluster}, which is being deleted and does not answer"
            self.report(Action.FORGET, self.leaf.ref, reason)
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
