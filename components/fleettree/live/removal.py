"""Takes a claim off an object: fetches the facts, asks for the verdict, and carries it out."""

from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass, field, replace

from fleettree.changes.actions import Action
from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, live_owner, uid_of
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.claiming import set_claims
from fleettree.live.deleting import delete_and_wait
from fleettree.live.flux_target import with_flux_facts
from fleettree.live.owned_volumes import volumes_owned_by
from fleettree.live.release_history import History
from fleettree.live.run import Occupied
from fleettree.live.step import Step
from fleettree.objects.kinds import NAMESPACE, Ref, annotations_of, served_kind, with_metadata
from fleettree.ownership.facts import Condition, Delete, Keep, Refuse, RemovalFacts, Unclaim
from fleettree.ownership.marks import FLEET_LABEL, ON_REMOVAL, Claim, claims_on, keeping, why_kept
from fleettree.ownership.membership import release_named_on
from fleettree.ownership.rules.occupied import find_occupants
from fleettree.ownership.rules.other_shard import InOtherShard
from fleettree.ownership.verdicts import decide


def why_irreplaceable(api: Api, live: Json, manifest: Json, claim: Claim) -> str | None:
    """Says why an object must not be deleted to make way for the manifest, whose annotations count too."""
    asked = with_metadata(live, annotations=annotations_of(live) | annotations_of(manifest))
    claim = replace(claim, keep_when=frozenset())  # those terms are for an object that leaves the files
    verdict = decide(RemovalFacts(manifest=asked, claim=claim, owned_volumes=volumes_owned_by(api, asked)))
    if not isinstance(verdict, Delete):
        return str(verdict.reason)
    return "all that it holds would go with it" if verdict.conditions else None


@dataclass(frozen=True, kw_only=True)
class Removal:
    step: Step
    api: Api
    deadline: Deadline
    kept_release: Ref | None = None  # the step's release, if it stays
    going_too: Set[str] = field(default_factory=frozenset)  # UIDs that do not count as a container's contents

    def withdraw(self, ref: Ref, keys: Set[str], api_version: str = "", known_uid: str = "") -> bool:
        """Takes the claims with these keys off the object. Returns whether it is gone afterwards."""
        with self.step.run.lock(self.api, ref):
            gone = retry(self.deadline, lambda: self._withdraw(ref, keys, api_version, known_uid))
        self.revisit()
        return gone

    def dispose(self, live: Json, last: Claim) -> bool:
        """Deletes or keeps an object that is ours and has no other claim. Returns whether it is gone."""
        return self._carry_out(self._facts(live, last), [])

    def _withdraw(self, ref: Ref, keys: Set[str], api_version: str, known_uid: str) -> bool:
        run = self.step.run
        live = run.read_for_removal(self.api, ref, api_version, f"{FLEET_LABEL}={run.fleet}")
        if live is None:
            self.step.report(Action.ALREADY_GONE, ref)
            return True
        others = claims_on(live, self.api.uid, known_uid)
        own = [others.pop(key) for key in keys if key in others]
        if not own and not known_uid:
            return False  # it has never been ours
        facts = self._facts(live, own[0] if own else self.step.claim(self.api))
        # Without a claim of ours on it, another fleet's claim makes it a stranger's like any other.
        sharing = [each.leaf.owner for each in others.values() if own or each.fleet == self.step.run.fleet]
        facts = replace(
            facts,
            claimed=bool(own),
            claimed_by=min(sharing, default=None),
            replaced=uid_of(live) != known_uid,
            kept_before=why_kept(live, self.api.uid),
        )
        return self._carry_out(facts, list(others.values()))

    def _facts(self, live: Json, claim: Claim) -> RemovalFacts:
        wanting = self.step.run.wanting(self.api, Ref.of(live), self.step.owner)
        history = self._other_release(live, claim)
        return replace(
            self.step.facts(live, claim),
            wanted_by=wanting.owner if wanting else None,
            kept_release=self.kept_release,
            other_release=history.ref if history else None,
            other_release_is_ours=bool(
                history and any(each.fleet == claim.fleet for each in history.claims().values())
            ),
        )

    def _carry_out(self, facts: RemovalFacts, other_claims: list[Claim]) -> bool:
        live, verdict = facts.manifest, decide(facts)
        occupants: list[Json] = []
        if isinstance(verdict, Delete):
            facts = with_flux_facts(self.step, self.api, facts)
            verdict = decide(replace(facts, owned_volumes=volumes_owned_by(self.api, live)))
        if isinstance(verdict, Delete) and Condition.EMPTY in verdict.conditions:
            occupants = self._occupants(live)
            verdict = decide(replace(facts, occupants=[Ref.of(each) for each in occupants]))
        if isinstance(verdict, Refuse):
            raise Refused(f"{facts.ref} on {self.api.name} is not deleted: {verdict.reason}")
        if isinstance(verdict, Delete):
            self._delete(live, verdict)
            return True
        if isinstance(verdict, Keep):
            self._keep(live, facts.claim, verdict, occupants)
        elif isinstance(verdict, Unclaim) and facts.claimed and not isinstance(verdict.reason, InOtherShard):
            set_claims(self.api, live, other_claims)
        self.step.report_staying(facts.ref, verdict)
        return False

    def _delete(self, live: Json, verdict: Delete) -> None:
        assert not verdict.conditions, f"nobody has checked that {verdict.conditions[0]}"
        delete_and_wait(self.step, self.api, live, self.deadline)

    def _keep(self, live: Json, last: Claim, verdict: Keep, occupants: list[Json]) -> None:
        if patch := keeping(live, last, str(verdict.reason)):
            live = self.api.patch(live, {"metadata": patch})
        if occupants:
            # The engine knows no order between owners, so what is inside may yet go in this run.
            uids = {uid_of(each) for each in occupants}
            self.step.run.occupied.append(Occupied(uids, lambda: self._reconsider(live, last)))

    def _reconsider(self, kept: Json, last: Claim) -> None:
        ref = Ref.of(kept)

        def attempt() -> None:
            live = self.api.get(ref)
            unclaimed = live and uid_of(live) == uid_of(kept) and not claims_on(live, self.api.uid)
            if live and unclaimed and replace(self, deadline=deadline).dispose(live, last):
                self.step.say(f"deleted after all: {ref} on {self.api.name}")

        deadline = self.step.delete_deadline()
        with self.step.run.lock(self.api, ref):
            retry(deadline, attempt)

    def revisit(self) -> None:
        """Asks again about the Namespaces and CRDs whose occupants this run has deleted since."""
        run = self.step.run
        for entry in [each for each in run.occupied if each.occupants <= run.deleted]:
            with suppress(ValueError):  # another thread has taken it
                run.occupied.remove(entry)
                entry.reconsider()

    def _other_release(self, live: Json, last: Claim) -> History | None:
        release = release_named_on(live)
        if release is None or release == last.leaf.ref:
            return None
        history = History(self.api, release)
        return history if history.lists(live) else None

    def _occupants(self, container: Json) -> list[Json]:
        ref = Ref.of(container)
        try:
            if ref.group_kind == NAMESPACE:
                contents = self.api.list_everything(ref.name)
            else:
                contents = self.api.list_kind(served_kind(container))
        except ApiError as error:
            if error.retryable:
                raise
            raise Refused(
                f"{ref} on {self.api.name} is not deleted, because what it holds cannot be seen: {error}. "
                f"Mend that API or delete its APIService. Or, to leave the {ref.kind}, annotate it "
                f"{ON_REMOVAL}: keep. Then run again."
            ) from None
        found = find_occupants(contents, lambda live, owner: live_owner(self.api, live, owner) is not None)
        return [each for each in found if uid_of(each) not in self.going_too]
