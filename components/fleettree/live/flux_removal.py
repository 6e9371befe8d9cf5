"""Removes a Flux HelmRelease, and then accounts for all that its release had."""

from dataclasses import dataclass, field, replace
from functools import partial

from fleettree.changes.actions import Action
from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating, uid_of
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.kube.waiting import retry, wait_for
from fleettree.live.flux_target import release_claim, release_step, release_verdict, target_of
from fleettree.live.flux_waiting import chart_of
from fleettree.live.records import records_of
from fleettree.live.release_history import History
from fleettree.live.removal import Removal
from fleettree.objects.flux_releases import has_started, origin_selector, release_made_by, release_on_objects
from fleettree.objects.hooks import HELM_HOOK
from fleettree.objects.kinds import FLUX_RELEASE, Ref, annotations_of
from fleettree.ownership.facts import Delete, Keep
from fleettree.ownership.marks import claims_on, keeping, kept_by, why_kept
from fleettree.ownership.membership import belongs_to
from fleettree.ownership.verdicts import decide


@dataclass(frozen=True, kw_only=True)
class HelmReleaseRemoval(Removal):
    _deleted: list[tuple[Json, History | None]] = field(default_factory=list)

    def remove(self, manifest: Json) -> None:
        """`manifest` is what the state has of it."""
        step = self.step
        gone = self.withdraw(step.leaf.ref, step.own_keys(self.api), manifest["apiVersion"], step.known_uid)
        if gone and self._deleted:
            live, history = self._deleted[-1]
            if history:
                self._account_for(live, history)
        elif gone and "spec" in manifest:
            # Someone else has deleted it, or a run that was cut short. It may have been meant to stay.
            meant_to_go = isinstance(decide(step.facts(manifest, step.claim(self.api))), Delete)
            if meant_to_go and (target := target_of(step, self.api, manifest)):
                self._account_for(manifest, History(target, release_made_by(manifest)))

    def _delete(self, live: Json, verdict: Delete) -> None:
        if Ref.of(live).group_kind != FLUX_RELEASE:
            super()._delete(live, verdict)
            return
        history = self._history_of(live)  # uninstalling takes the records, which name the hooks
        staying = release_verdict(self.step, live)
        if isinstance(staying, Keep) and not terminating(live):
            live = self._let_go_of_release(live, history, staying)
        self._deleted.append((live, history))
        super()._delete(live, verdict)

    def _history_of(self, live: Json) -> History | None:
        try:
            target = target_of(self.step, self.api, live)
        except NoKubeconfigYet:
            if isinstance(release_verdict(self.step, live), Delete):
                raise
            return None
        return History(target, release_made_by(live)) if target else None

    def _let_go_of_release(self, live: Json, history: History | None, verdict: Keep) -> Json:
        """Flux leaves the release of a suspended HelmRelease, and its HelmChart too."""
        live = self.api.patch(live, {"spec": {"suspend": True}})
        if history:
            claim = release_claim(self.step, live, history.api.uid)
            for record in history.records:
                note = keeping(record.secret, claim, str(verdict.reason))
                history.api.patch(record.secret, {"metadata": note})
        if chart := self.api.get(chart_of(live)):
            self.dispose(chart, self.step.claim(self.api))
        return live

    def _account_for(self, helm_release: Json, history: History) -> None:
        api, step = history.api, release_step(self.step, helm_release)
        records = records_of(api, history.ref)
        if records and (reason := why_kept(records[-1].secret, api.uid)):
            step.report(Action.KEEP, history.ref, reason)
            return
        if records and "status" in helm_release and not has_started(helm_release):
            step.report(Action.KEEP, history.ref, "Flux never took it over")
            return
        self._settle_leftovers(helm_release, history)

    def _settle_leftovers(self, helm_release: Json, history: History) -> None:
        """Helm deletes no hook. Whether Flux made a CRD or only replaced it is not known, so that stays."""
        api, step = history.api, release_step(self.step, helm_release)
        removal = Removal(step=step, api=api, deadline=self.deadline)
        known = replace(history.known(), ref=release_on_objects(helm_release))

        def settle(ref: Ref) -> None:
            live = api.get(ref)
            if live is None or claims_on(live, api.uid) or kept_by(live, api.uid):
                return
            if HELM_HOOK in annotations_of(live) and belongs_to(live, known):
                removal.dispose(live, release_claim(step, helm_release, api.uid))
            else:
                step.report(Action.KEEP, ref, f"Flux left it when it removed {Ref.of(helm_release)}")

        for each in self._await_uninstall(helm_release, history):
            retry(self.deadline, partial(settle, each))
        removal.revisit()

    def _await_uninstall(self, helm_release: Json, history: History) -> list[Ref]:
        """Returns what is left. Flux lets go once Helm has sent its deletes, or when its finalizer is cut."""
        api, stored, ref = history.api, history.ref, Ref.of(helm_release)
        left: list[Json] = []

        def why_not_gone() -> str | None:
            if any(record.status != "uninstalled" for record in records_of(api, stored)):
                return (
                    f"{ref} is gone, but Flux has not uninstalled {stored} from {api.name}. "
                    f"Run `helm uninstall {stored.name} --namespace {stored.namespace}` there, and run again."
                )
            left[:] = _leftovers(api, helm_release, history)
            going = [str(Ref.of(each)) for each in left if terminating(each)]
            return f"{ref} is gone, but {some(going)} on {api.name} is still being deleted" if going else None

        wait_for(self.deadline, why_not_gone)
        return sorted(map(Ref.of, left))


def _leftovers(api: Api, helm_release: Json, history: History) -> list[Json]:
    """Finds what has Flux's labels, and what the records listed: older versions of Flux label no hook."""
    known = replace(history.known(), ref=release_on_objects(helm_release))
    listed = filter(None, map(api.get, {Ref.of(each) for each in history.hook_objects() + history.objects()}))
    labelled = api.list_everything(selector=origin_selector(helm_release))
    found = [*(each for each in listed if belongs_to(each, known)), *filter(_is_no_copy, labelled)]
    return list({uid_of(each): each for each in found}.values())


def _is_no_copy(live: Json) -> bool:
    """Controllers copy labels to what they make of an object, and that goes with the object."""
    return not live["metadata"].get("ownerReferences") and live["kind"] != "Endpoints"
