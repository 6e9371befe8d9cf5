"""A release's objects and hooks for the applier. They carry Helm's marks, and the claim is on its record."""

import json
from dataclasses import dataclass, field, replace
from functools import cache, partial

from fleettree.changes.actions import Action
from fleettree.errors import Refused
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.api import uid_of
from fleettree.live.claiming import existing, set_claims
from fleettree.live.hooks import HookRunner
from fleettree.live.release_history import History
from fleettree.live.step import Step
from fleettree.live.wanted import Wanted
from fleettree.objects.hooks import HELM_HOOK
from fleettree.objects.kinds import CASCADING_KINDS, Ref
from fleettree.objects.selectors import ObjectSelector
from fleettree.ownership.admission import admit
from fleettree.ownership.marks import Claim, claims_on, kept_by
from fleettree.ownership.membership import belongs_to, installers_of, release_named_on
from fleettree.ownership.release_marks import (
    HELM_MANAGER,
    RELEASE_NAME,
    TAKEN_FROM,
    as_hook,
    as_member,
    container_claim,
    releases_in,
)
from fleettree.stack.options import SKIP_HOOKS
from fleettree.stack.stored import Recorded


def ignored_paths(release: Json, manifest: Json) -> list[str]:
    return [
        path
        for rule in release.get("ignore", ())
        if ObjectSelector.model_validate(rule.get("target", {})).matches(manifest)
        for path in rule["paths"]
    ]


class Members:
    """What one step knows of a release's objects."""

    def __init__(self, step: Step, history: History, claim: Claim, recorded: Recorded) -> None:
        self.step, self.history, self.claim, self.api = step, history, claim, history.api
        self.recorded = recorded
        self.history_of = cache(partial(History, self.api))  # of other releases
        self._release = json.loads(step.inputs["release"])
        self._uids = {uid for _, uid in recorded.values()}

    def has(self, live: Json) -> bool:
        return belongs_to(live, replace(self.history.known(), uids=self._uids))

    def has_seen(self, live: Json) -> bool:
        return uid_of(live) in self._uids

    def givers_of(self, live: Json) -> list[Ref]:
        """Finds the releases that had the object before this one, and still list it."""
        earlier = {release_named_on(live), *releases_in(live, TAKEN_FROM)} - {self.history.ref}
        return sorted(each for each in earlier if each and self.history_of(each).lists(live))

    def note(self, live: Json) -> None:
        self.recorded[Ref.of(live)] = live["apiVersion"], uid_of(live)
        self._uids.add(uid_of(live))

    def output(self) -> str:
        rows = sorted(
            [api_version, ref.kind, ref.namespace, ref.name, uid]
            for ref, (api_version, uid) in self.recorded.items()
        )
        return to_json(rows)

    def wanted(self, manifest: Json) -> "ReleaseObject":
        ignore = ignored_paths(self._release, manifest)
        return ReleaseObject(manifest=manifest, claim=self.claim, ignore=ignore, members=self)

    def hook_runner(self, timeout: str) -> HookRunner:
        def wanted_for(manifest: Json) -> Wanted:
            # A hook's object is made anew at each run, also in a release that was adopted.
            claim, ignore = replace(self.claim, adopted=""), ignored_paths(self._release, manifest)
            return ReleaseHook(manifest=manifest, claim=claim, ignore=ignore, members=self)

        of = f"{self.history.ref} on {self.api.name}"
        return HookRunner(step=self.step, api=self.api, of=of, timeout=timeout, wanted_for=wanted_for)


@dataclass(kw_only=True, eq=False)
class ReleaseObject(Wanted):
    manager = HELM_MANAGER

    members: Members
    _givers: list[Ref] = field(default_factory=list)
    _arrival: tuple[Action, str] | None = None  # of an object that was there before, and not the release's

    def admit(self, live: Json | None) -> bool:
        members = self.members
        self.claim, self._givers, self._arrival = members.claim, [], None
        if live is None:
            self.claim = replace(self.claim, adopted="")
            return True
        if not members.has(live):
            self._take(live, release_named_on(live))
        elif last := kept_by(live, members.api.uid):
            self.claim = replace(self.claim, adopted=last.adopted)
        self.remember_givers(live)
        return True

    def remember_givers(self, live: Json, without: Ref | None = None) -> None:
        self._givers = [each for each in self.members.givers_of(live) if each != without]

    def _take(self, live: Json, named: Ref | None) -> None:
        members = self.members
        api, step, shareable = members.api, members.step, self.ref.group_kind in CASCADING_KINDS
        giver = None if shareable or named == members.history.ref else named
        if giver:
            self._refuse_sharing(live, giver)
        claims = claims_on(live, api.uid).values()
        found = existing(
            api, live, claims, self.claim if members.has_seen(live) else None, members.history_of
        )
        adopted = admit(found, self.claim.fleet, step.settings.adopt, step.settings.part)
        self.claim = replace(self.claim, adopted=adopted)
        if not (found.claims or found.last_claim):
            self._arrival = Action.ADOPT, f"as part of {members.history.ref}"
        elif giver:
            self._arrival = Action.MOVE, f"from {giver} to {members.history.ref}"
        # The object has no claim of its own to say that it was there before, so the release's says it.
        if adopted and not shareable and members.claim.adopted != "keep":
            members.claim = replace(members.claim, adopted=adopted)

    def _refuse_sharing(self, live: Json, other: Ref) -> None:
        api, step = self.members.api, self.members.step
        if step.run.wanting(api, other, step.owner) and not kept_by(live, api.uid):
            raise Refused(
                f"{Ref.of(live)} on {api.name} is part of {other}, and two releases cannot share it"
            )

    def marked(self, manifest: Json) -> Json:
        return as_member(manifest, self.members.history.ref, self._givers)

    def settle(self, live: Json) -> Json:
        api = self.members.api
        self.members.note(live)
        if self._arrival:
            self.members.step.report(self._arrival[0], Ref.of(live), self._arrival[1])
        claims = claims_on(live, api.uid)
        if self.ref.group_kind in CASCADING_KINDS:  # other owners may want it too
            claim = container_claim(self.claim)
            claims[claim.key] = replace(claim, adopted=claims.get(claim.key, claim).adopted)
        elif not kept_by(live, api.uid):
            return live
        return set_claims(api, live, claims.values())

    def predecessors(self, live: Json) -> set[str]:
        installers = self.members.history.known().installers
        return installers_of(live, RELEASE_NAME, installers) | installers_of(live, HELM_HOOK, installers)


@dataclass(kw_only=True, eq=False)
class ReleaseHook(ReleaseObject):
    def admit(self, live: Json | None) -> bool:
        """`adopt` does not count here, since a hook is deleted to make way for the next."""
        members, release = self.members, self.members.history.ref
        if live is None or members.has(live) or self._was_kept_by_this_release(live):
            return True
        raise Refused(
            f"a hook of {release} would replace {Ref.of(live)} on {members.api.name}, which that release did "
            "not make. Remove or rename that object, or go without hooks: `hooks: false`, or "
            f"{SKIP_HOOKS}={release.name} for a removal."
        )

    def _was_kept_by_this_release(self, live: Json) -> bool:
        last = kept_by(live, self.members.api.uid)
        return last is not None and (last.fleet, last.leaf.ref) == (self.claim.fleet, self.claim.leaf.ref)

    def marked(self, manifest: Json) -> Json:
        return as_hook(manifest, self.members.history.ref)

    def settle(self, live: Json) -> Json:
        self.members.note(live)
        return set_claims(self.members.api, live, ()) if kept_by(live, self.members.api.uid) else live
