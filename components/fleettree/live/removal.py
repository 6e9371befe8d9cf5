"""Takes a claim off an object. The last claim deletes it, unless there is a reason to keep it."""

from collections.abc import Collection, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace

from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, live_owner, terminating, uid_of
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.claiming import set_claims
from fleettree.live.deleting import await_gone, delete_and_wait
from fleettree.live.flux_removal import refuse_stranding
from fleettree.live.release_history import History
from fleettree.live.step import UNKEPT_PREFIX, Step
from fleettree.objects.kinds import FLUX_RELEASE, NAMESPACE, Ref, served_kind
from fleettree.ownership.marks import Claim, claims_on, keeping, why_kept
from fleettree.ownership.release_marks import release_named_on
from fleettree.ownership.sparing import must_be_empty, reason_to_keep
from fleettree.ownership.sparing.occupied import occupants, occupied_by


@dataclass(frozen=True, kw_only=True)
class Removal:
    step: Step
    api: Api
    deadline: Deadline
    leave: str | None = None  # a reason to keep everything
    going_too: Set[str] = field(default_factory=frozenset)  # UIDs that do not count as a container's contents

    def withdraw(self, ref: Ref, keys: Set[str], api_version: str = "", known_uid: str = "") -> bool:
        """Whether the object is gone afterwards."""
        with self.step.run.lock(self.api, ref):
            gone = retry(self.deadline, lambda: self._withdraw(ref, keys, api_version, known_uid))
        self.revisit()
        return gone

    def _withdraw(self, ref: Ref, keys: Set[str], api_version: str, known_uid: str) -> bool:
        live = self.api.get(ref, api_version)
        if live is None:
            return True
        claims = claims_on(live, self.api.uid, known_uid)
        own = [claims.pop(key) for key in keys if key in claims]
        if not own:
            self._explain_unclaimed(live, claims.values(), known_uid)
            return False
        if own[0].shard != self.step.run.shard and not own[0].leaf.is_release:
            return False  # its cluster has moved to another shard
        if claims or self.step.run.options.detaches(self.step.owner):
            set_claims(self.api, live, claims.values())
            return False
        return self.dispose(
            live, replace(own[0], keep_when=own[0].keep_when | self.step.claim(self.api).keep_when)
        )

    def _explain_unclaimed(self, live: Json, others: Collection[Claim], known_uid: str) -> None:
        if any(claim.fleet == self.step.run.fleet for claim in others) or not known_uid:
            return
        if uid_of(live) != known_uid:
            reason = "someone else's object now has this name"
        else:
            reason = why_kept(live, self.api.uid) or "it no longer carries this fleet's claim"
        self.step.report_kept(Ref.of(live), self.api, reason)

    def dispose(self, live: Json, last: Claim) -> bool:
        """Deletes or keeps an object that is ours and has no other claim. Whether it is gone."""
        if terminating(live):
            await_gone(self.step, self.api, live, self.deadline, ours=True)
            self.step.run.deleted.add(uid_of(live))
            return True
        reason = self._still_wanted(live, last) or self.leave or reason_to_keep(live, last)
        if not reason and (history := self._release_that_has(live, last)):
            if any(claim.fleet == last.fleet for claim in history.claims().values()):
                set_claims(self.api, live, ())  # it has moved into a chart of this fleet, and goes with that
                return False
            reason = f"it is now part of {history.ref}"
        found = self._occupants(live) if not reason and must_be_empty(live) else []
        if reason := reason or (occupied_by(found) if found else None):
            self._keep(live, last, reason, found)
            return False
        if Ref.of(live).group_kind == FLUX_RELEASE:
            refuse_stranding(self.step, self.api, live)
        delete_and_wait(self.step, self.api, live, self.deadline)
        return True

    def _keep(self, live: Json, last: Claim, reason: str, found: list[Json]) -> None:
        if patch := keeping(live, last, reason):
            live = self.api.patch(live, {"metadata": patch})
        self.step.report_kept(Ref.of(live), self.api, reason)
        if found:
            # The engine knows no order between owners, so what is inside may yet go in this run.
            self.step.run.blocked.append(
                ({uid_of(each) for each in found}, lambda: self._reconsider(live, last))
            )

    def _reconsider(self, kept: Json, last: Claim) -> None:
        ref = Ref.of(kept)

        def attempt() -> None:
            live = self.api.get(ref)
            unclaimed = live and uid_of(live) == uid_of(kept) and not claims_on(live, self.api.uid)
            if live and unclaimed and replace(self, deadline=deadline).dispose(live, last):
                self.step.warn(f"{UNKEPT_PREFIX}{ref} on {self.api.name}")

        deadline = self.step.delete_deadline()
        with self.step.run.lock(self.api, ref):
            retry(deadline, attempt)

    def revisit(self) -> None:
        run = self.step.run
        for entry in [each for each in run.blocked if each[0] <= run.deleted]:
            with suppress(ValueError):  # another thread has taken it
                run.blocked.remove(entry)
                entry[1]()

    def _still_wanted(self, live: Json, last: Claim) -> str | None:
        ref, run = Ref.of(live), self.step.run
        if (wanting := run.wanting(self.api, ref, self.step.owner)) is None:
            return None
        # A manifest may claim what a chart drops later in this run, and an implied namespace may be borrowed.
        if last.leaf.is_release or (ref.group_kind == NAMESPACE and not run.failed):
            return f"{wanting.owner} still wants it"
        raise Refused(
            f"{ref} on {self.api.name} is not deleted: {wanting.owner} wants it in this run, but has not "
            "claimed it yet. Run `up` again once that works."
        )

    def _release_that_has(self, live: Json, last: Claim) -> History | None:
        release = release_named_on(live)
        if release is None or release == last.leaf.ref:
            return None
        history = History(self.api, release)
        listed = (Ref.of(each) for record in history.records[-1:] for each in record.objects)
        return history if any(each.names(live) for each in listed) else None

    def _occupants(self, container: Json) -> list[Json]:
        ref = Ref.of(container)
        if ref.group_kind == NAMESPACE:
            contents = self.api.list_everything(ref.name)
        else:
            contents = self.api.list_kind(served_kind(container))
        found = occupants(contents, lambda live, owner: live_owner(self.api, live, owner) is not None)
        return [each for each in found if uid_of(each) not in self.going_too]
