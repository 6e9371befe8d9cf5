"""Creates or updates one object, and puts a claim on it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fleettree.errors import Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, live_owner, terminating, uid_of
from fleettree.kube.errors import ApiError
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.deleting import await_gone, delete_and_wait
from fleettree.live.drift import as_sent
from fleettree.live.records import records_of
from fleettree.live.step import Step
from fleettree.objects.kinds import Ref, annotations_of
from fleettree.ownership.admission import Existing, admit
from fleettree.ownership.facts import Delete, RemovalFacts
from fleettree.ownership.field_handover import applied_fields, without_dropped
from fleettree.ownership.marks import (
    ON_IMMUTABLE,
    ON_REMOVAL,
    Claim,
    KeepWhen,
    claims_on,
    kept_by,
    marked,
    remarking,
)
from fleettree.ownership.release_marks import claims_on_record, release_named_on
from fleettree.ownership.verdicts import decide

_IMMUTABLE = re.compile(
    r"immutable|may not change|cannot change|may not be (changed|updated)"
    r"|updates to \w+ spec for fields|pod updates may not"
)


def existing(api: Api, live: Json, claims: Collection[Claim], vouching: Claim | None = None) -> Existing:
    """Who has a say over a live object."""
    if not claims and (release := release_named_on(live)) and (records := records_of(api, release)):
        claims = claims_on_record(records[-1].secret, api.uid).values()
    references = () if claims else live["metadata"].get("ownerReferences", ())
    controller = next((each for each in references if each.get("controller")), None)
    owner = controller and live_owner(api, live, controller)
    return Existing(
        description=f"{Ref.of(live)} on {api.name}",
        claims=claims,
        last_claim=kept_by(live, api.uid) or vouching,
        controller=str(Ref.of(owner)) if owner and not vouching else None,
    )


def set_claims(api: Api, live: Json, claims: Collection[Claim]) -> Json:
    patch = remarking(live, claims)
    return api.patch(live, {"metadata": patch}) if patch else live


@dataclass(kw_only=True)
class Claiming:
    step: Step
    api: Api
    manifest: Json
    claim: Claim
    known_uid: str = ""
    ignore: Sequence[str] = ()
    borrow: bool = False  # a stranger's object will do as it is, unclaimed
    overwrite: bool = True
    vacant: bool = False  # the name was free a moment ago, so the first attempt does not look
    maybe_written: bool = False

    def run(self, deadline: Deadline) -> Json | None:
        """The live object; None if it is borrowed."""
        with self.step.run.lock(self.api, Ref.of(self.manifest)):
            return retry(deadline, lambda: self._attempt(deadline))

    def _attempt(self, deadline: Deadline) -> Json | None:
        api = self.api
        ref, vacant, self.vacant = Ref.of(api.scoped(self.manifest)), self.vacant, False
        live = None if vacant else api.get(ref, self.manifest["apiVersion"])
        if live and terminating(live):
            await_gone(self.step, api, live, deadline)  # a leftover is never bound to
            live = None
        if live is None:
            self.claim = replace(self.claim, adopted="")
            return self._apply(None, [self.claim])
        claims = claims_on(live, api.uid, self.known_uid)
        found = existing(
            api, live, list(claims.values()), self.claim if uid_of(live) == self.known_uid else None
        )
        try:
            adopt = "never" if self.borrow else self.step.settings.adopt
            self.claim = replace(
                self.claim, adopted=admit(found, self.claim.fleet, adopt, self.step.settings.part)
            )
        except Refused:
            if self.borrow:
                return None
            raise
        own = {self.claim.key} if self.claim.leaf.is_release else self.step.own_keys(api)
        wanted = [*(each for key, each in claims.items() if key not in own), self.claim]
        if not self.overwrite:
            self.maybe_written = True
            return set_claims(api, live, wanted)
        try:
            return set_claims(api, self._apply(live, wanted), wanted)
        except ApiError as error:
            self._make_way(live, error, deadline)
            return self._apply(None, wanted)

    def _apply(self, live: Json | None, claims: Collection[Claim]) -> Json:
        sent = marked(as_sent(self.api, self.manifest, live, self.ignore), claims)
        if live and self.claim.adopted and applied_fields(live):
            next_fields = applied_fields(self.api.apply(sent, live, dry_run=True))
            if (fields := without_dropped(live, next_fields)) is not None:
                live = self.api.patch(live, {"metadata": {"managedFields": fields}})
        earlier, self.maybe_written = self.maybe_written, True
        try:
            return self.api.apply(sent, live)
        except ApiError as error:
            rejected = error.code < 500 or error.retryable
            self.maybe_written = earlier or not rejected
            raise

    def _make_way(self, live: Json, error: ApiError, deadline: Deadline) -> None:
        """Deletes the object if all that is wrong is an immutable field, and it has asked for that."""
        causes = error.causes
        fields = [each.get("field", "") for each in causes if _IMMUTABLE.search(each.get("message", ""))]
        if error.code != 422 or not fields:
            raise error
        ref, changed = Ref.of(live), f"{some(dict.fromkeys(fields))} cannot be changed in place"
        if annotations_of(self.manifest).get(ON_IMMUTABLE) != "recreate":
            raise Refused(
                f"{ref} on {self.api.name}: {changed}. To delete the object and create it again, annotate it "
                f"{ON_IMMUTABLE}: recreate. The server said: {error.message}"
            )
        # A Job's changed selector or template also upsets the fields that the server generated from them.
        if len(fields) < len(causes) and ref.kind != "Job":
            raise error
        claim = replace(self.claim, adopted="", keep_when=self.claim.keep_when - {KeepWhen.DROPPED})
        verdict = decide(RemovalFacts(manifest=self.manifest, claim=claim))
        if verdict != Delete():
            reason = "all that it holds would go with it" if isinstance(verdict, Delete) else verdict.reason
            raise Refused(
                f"{ref} on {self.api.name}: {changed}, and it is not recreated because "
                f"{reason}. "
                f"To allow that, annotate it {ON_REMOVAL}: delete."
            )
        delete_and_wait(self.step, self.api, live, deadline)
