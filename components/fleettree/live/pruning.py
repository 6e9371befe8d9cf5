"""Removes those of a release's objects that it no longer wants, one by one, by the removal verdict."""

from collections.abc import Callable, Sequence
from itertools import groupby

from fleettree.changes.actions import Action
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating, uid_of
from fleettree.kube.waiting import retry
from fleettree.live.release_history import History
from fleettree.live.release_objects import Members
from fleettree.live.removal import Removal
from fleettree.live.side_by_side import side_by_side
from fleettree.live.wanted import Wanted
from fleettree.live.writing import write
from fleettree.objects.hooks import HELM_HOOK, runs_once
from fleettree.objects.kinds import CASCADING_KINDS, CRD, NAMESPACE, Ref, annotations_of
from fleettree.objects.stages import stage_of, tier_of
from fleettree.ownership.marks import FLEET_LABEL, Claim, claims_on, kept_by
from fleettree.ownership.membership import is_listed, release_named_on
from fleettree.ownership.release_marks import MANAGED_BY_HELM, TAKEN_FROM, container_claim, releases_in

Doomed = dict[Ref, str]  # with their API versions


def claimed_containers(api: Api, release: Claim) -> list[Ref]:
    """Finds the CRDs, then the Namespaces."""
    key, selector = container_claim(release).key, f"{FLEET_LABEL}={release.fleet}"
    marked = (live for kind in (CRD, NAMESPACE) for live in api.list_kind(kind, selector=selector))
    return [Ref.of(live) for live in marked if key in annotations_of(live)]


class Pruning:
    def __init__(self, members: Members, *, kept: bool = False) -> None:
        """`kept` says that the release stays, though its claim goes."""
        self._members, self._step, self._api = members, members.step, members.api
        self._history = history = members.history
        self._key = container_claim(members.claim).key
        self._staying: set[str] = set()  # keys
        self._sparing_hooks = True
        self.removal = Removal(
            step=self._step,
            api=self._api,
            deadline=self._step.delete_deadline(),
            kept_release=history.ref if kept else None,
            going_too={uid_of(record.secret) for record in history.records},
        )

    def prune(
        self, crds: Sequence[Wanted], *, keep_claimed: bool = False, sparing: Sequence[Ref] = ()
    ) -> None:
        """Removes what earlier revisions had and the newest has not, but for hooks that it may still need.

        The options are for a rollback, which knows no earlier crds/, and deletes only what its upgrade made.
        """
        newest = self._history.records[-1].revision
        manifests = [*newest.objects, *(hook.manifest for hook in newest.hooks), *(c.manifest for c in crds)]
        self._staying = {Ref.of(each).key for each in manifests} | {ref.key for ref in sparing}
        listed = _doomed([*self._history.objects(), *self._history.hook_objects()])
        known = listed if keep_claimed else self._claimed() | self._recorded() | listed
        self._in_reverse(self._remove, {ref: v for ref, v in known.items() if ref.key not in self._staying})

    def remove_workloads(self) -> None:
        """Leaves what post-delete hooks may need: Namespaces, CRDs and earlier hooks."""
        hooks = _doomed(self._history.hook_objects())
        doomed = {ref: v for ref, v in self._recorded().items() if ref not in hooks}
        doomed |= _doomed(self._history.objects())
        self._in_reverse(
            self._remove, {r: v for r, v in doomed.items() if r.group_kind not in CASCADING_KINDS}
        )

    def remove_the_rest(self) -> None:
        self._sparing_hooks = False
        containers = [each for each in self._history.objects() if Ref.of(each).group_kind in CASCADING_KINDS]
        listed = _doomed([*containers, *self._history.hook_objects()])
        self._in_reverse(self._remove, self._claimed() | self._recorded() | listed)

    def withdraw_claims(self) -> None:
        """For a release that stays: takes its claim off its crds/ and Namespaces."""
        folder = {ref: version for ref, (version, uid) in self._members.recorded.items() if not uid}
        self._in_reverse(self._withdraw, self._claimed() | folder)

    def hand_back(self) -> None:
        """For a release that stays, but has never worked: returns what it took from other releases."""

        def attempt(ref: Ref, api_version: str) -> None:
            if (live := self._api.get(ref, api_version)) and self._members.has(live):
                self._handed_back(live)

        self._in_reverse(attempt, _doomed(self._history.objects()))

    def _claimed(self) -> Doomed:
        return dict.fromkeys(claimed_containers(self._api, self._members.claim), "")

    def _recorded(self) -> Doomed:
        return {ref: api_version for ref, (api_version, _) in self._members.recorded.items()}

    def _in_reverse(self, attempt: Callable[[Ref, str], None], doomed: Doomed) -> None:
        def take(ref: Ref) -> None:
            with self._step.run.lock(self._api, ref):
                retry(self.removal.deadline, lambda: attempt(ref, doomed[ref]))

        for _, stage in groupby(sorted(doomed, key=_place, reverse=True), _place):
            side_by_side(take, list(stage))
        self.removal.revisit()

    def _withdraw(self, ref: Ref, api_version: str) -> None:
        self.removal.withdraw(ref, {self._key}, api_version)

    def _remove(self, ref: Ref, api_version: str) -> None:
        live = self._step.run.read_for_removal(self._api, ref, api_version, MANAGED_BY_HELM)
        # The server's name for it counts: a chart can spell one object in two ways.
        if live and (is_listed(live, self._staying) or self._is_spared(live)):
            return
        if live:
            self._let_go(live)
        self._members.recorded.pop(ref, None)

    def _is_spared(self, live: Json) -> bool:
        """A release may need a hook for good, such as a Secret that only the first install makes."""
        lasting = HELM_HOOK in annotations_of(live) and not runs_once(live)
        spared = self._sparing_hooks and lasting and self._members.has(live)
        if spared:
            self._members.note(live)  # Helm forgets it with its revision
        return spared

    def _let_go(self, live: Json) -> None:
        api, ours = self._api, self._members.has(live)
        claims = claims_on(live, api.uid)
        handed_back = ours and self._handed_back(live)
        if self._key in claims:
            self._withdraw(Ref.of(live), live["apiVersion"])
        elif handed_back or claims or kept_by(live, api.uid):
            return
        elif ours:
            self.removal.dispose(live, self._members.claim)
        else:
            self._explain_stranger(live)

    def _handed_back(self, live: Json) -> bool:
        """A rename that failed has taken the old release's objects, and a revert does not update that one."""
        for name in releases_in(live, TAKEN_FROM) if not terminating(live) else ():
            giver = History(self._api, name)  # read under the object's lock, since it may be going too
            claim = self._claim_of_this_fleet(giver)
            if claim and not giver.being_removed and giver.lists(live):
                manifest = next(each for each in giver.current_objects() if Ref.of(each).names(live))
                wanted = Members(self._step, giver, claim, {}).wanted(manifest)
                wanted.remember_givers(live, without=self._history.ref)
                write(self._api, wanted, live)
                self._step.report(Action.MOVE, Ref.of(live), f"it is part of {name} again")
                return True
        return False

    def _explain_stranger(self, live: Json) -> None:
        ref, named = Ref.of(live), release_named_on(live)
        if named in (None, self._history.ref):
            self._step.report(Action.KEEP, ref, "it is not provably this release's")
        elif named and not self._claim_of_this_fleet(self._members.history_of(named)):
            self._step.report(Action.KEEP, ref, f"it is part of {named}")

    def _claim_of_this_fleet(self, history: History) -> Claim | None:
        return next((each for each in history.claims().values() if each.fleet == self._step.run.fleet), None)


def _doomed(manifests: Sequence[Json]) -> Doomed:
    return {Ref.of(each): each["apiVersion"] for each in manifests}


def _place(ref: Ref) -> tuple[int, int]:
    """A CRD goes before a Namespace, which its objects would hold."""
    return stage_of(ref), tier_of(ref) + (ref.group_kind == CRD)
