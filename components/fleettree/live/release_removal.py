"""Removes a release's objects one by one, by the same rules as manifests: `helm uninstall` checks none."""

import json
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from fleettree.changes.actions import Action
from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, uid_of
from fleettree.kube.waiting import retry
from fleettree.live.release_history import History
from fleettree.live.release_hooks import discard_scratch, is_hook_of, is_lasting_hook, run_hooks
from fleettree.live.removal import Removal
from fleettree.live.step import Step
from fleettree.objects.kinds import CRD, NAMESPACE, Ref, annotations_of
from fleettree.objects.stages import Stage, stage_of
from fleettree.ownership.facts import Delete, Keep, NotOurs, Refuse, RemovalFacts, Unclaim
from fleettree.ownership.marks import FLEET_LABEL, Claim, claims_on, keeping, kept_by, why_kept
from fleettree.ownership.release_marks import container_claim, release_named_on
from fleettree.ownership.rules.other_shard import InOtherShard
from fleettree.ownership.rules.shared import Shared
from fleettree.ownership.verdicts import decide

_AT_ONCE = 8

Recorded = dict[str, tuple[Json, str]]  # by key, a manifest and its object's UID


def recorded_objects(outputs: Json) -> Recorded:
    """The objects that state knows of, with their UIDs, for when Helm's record is lost."""
    found = {}
    for api_version, kind, namespace, name, uid in json.loads(outputs.get("objects", "[]")):
        manifest = {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": name, "namespace": namespace},
        }
        found[Ref.of(manifest).key] = manifest, uid
    return found


def claimed_containers(api: Api, release: Claim) -> list[Ref]:
    """CRDs, then Namespaces."""
    key, selector = container_claim(release).key, f"{FLEET_LABEL}={release.fleet}"
    marked = (live for kind in (CRD, NAMESPACE) for live in api.list_kind(kind, selector=selector))
    return [Ref.of(live) for live in marked if key in annotations_of(live)]


def delete(step: Step) -> None:
    if (api := step.api_for_removal()) is None:
        return
    with step.run.lock(api, step.leaf.ref):
        history = History(api, step.leaf.ref)
        others = history.claims()
        own = [others.pop(key) for key in step.own_keys(api) if key in others]
        facts = _facts(step, history, own[0] if own else None, others.values())
        verdict = decide(facts)
        if isinstance(verdict, Refuse):
            raise Refused(f"{history.ref} on {api.name} is not removed: {verdict.reason}")
        if isinstance(verdict, Delete):
            hooks = json.loads(step.inputs["release"]).get("hooks", True)
            Sweep(step, history, facts.claim).uninstall(hooks=hooks)
            return
        _leave(step, history, facts.claim, verdict, others.values())
        step.report_staying(history.ref, verdict)


def _facts(step: Step, history: History, own: Claim | None, others: Collection[Claim]) -> RemovalFacts:
    api = history.api
    wanting = step.run.wanting(api, history.ref, step.owner)
    kept_before = why_kept(history.records[-1].secret, api.uid) if history.records else None
    return replace(
        step.facts(history.ref.bare_manifest(), own or step.claim(api)),
        wanted_by=wanting.owner if wanting else None,
        claimed=own is not None or not history.records,  # what a lost record leaves behind is still ours
        claimed_by=min((each.leaf.owner for each in others if each.fleet == step.run.fleet), default=None),
        replaced=not kept_before,
        kept_before=kept_before,
    )


def _leave(
    step: Step, history: History, claim: Claim, verdict: Keep | Unclaim | NotOurs, others: Collection[Claim]
) -> None:
    if isinstance(verdict.reason, InOtherShard):
        return
    if not isinstance(verdict.reason, Shared):
        Sweep(step, history, claim, kept=True).containers(())
    if isinstance(verdict, Unclaim):
        history.mark(others)
    elif isinstance(verdict, Keep):
        for record in history.records:
            history.api.patch(record.secret, {"metadata": keeping(record.secret, claim, str(verdict.reason))})


class Sweep:
    def __init__(
        self,
        step: Step,
        history: History,
        claim: Claim,
        kept: bool = False,
        seen: Recorded | None = None,
    ) -> None:
        """`seen` are objects of the release that this run has noted, beside those in state."""
        self._step, self._history, self._claim, self._api = step, history, claim, history.api
        self._recorded = recorded_objects(step.outputs) | (seen or {})
        self._sparing_hooks = True
        self.lasting_hooks: Recorded = {}  # those that were spared
        records = {uid_of(record.secret) for record in history.records}
        self._removal = Removal(
            step=step,
            api=self._api,
            deadline=step.delete_deadline(),
            kept_release=history.ref if kept else None,
            going_too=records,
        )

    def uninstall(self, *, hooks: bool) -> None:
        """The record goes last, so that a run that is killed can start again from it."""
        history, deadline = self._history, self._removal.deadline
        hooks = hooks and history.installed and history.ref.name not in self._step.run.options.skip_hooks
        if history.installed and history.records[-1].status != "uninstalling":
            if hooks and history.hooks():
                run_hooks(history, "pre-delete", deadline)
            # A rerun must not repeat the hooks once what they need is gone, or take the release for whole.
            history.set_status("uninstalling", "Deletion in progress")
        doomed = self._all_objects()
        self._in_reverse(each for each in doomed if stage_of(Ref.of(each)) is not Stage.NAMESPACES_AND_CRDS)
        if hooks:
            run_hooks(history, "post-delete", deadline)
        if history.hooks():
            discard_scratch(self._api, history.ref)
        self._sparing_hooks = False
        spared = {key: manifest for key, (manifest, _) in self.lasting_hooks.items()}
        self._in_reverse((spared | history.hooks()).values())
        self.containers(())
        self._in_reverse(each for each in doomed if stage_of(Ref.of(each)) is Stage.NAMESPACES_AND_CRDS)
        for record in history.records:
            self._api.delete(record.secret)
            self._step.run.deleted.add(uid_of(record.secret))
        self._step.report(Action.DELETE if history.records else Action.ALREADY_GONE, history.ref)
        self._removal.revisit()

    def all_but(self, current: Collection[Json], crds: Collection[Json]) -> None:
        """Removes what earlier revisions had and the current one has not, but for lasting hooks."""
        staying = {Ref.of(each).key for each in (*current, *crds)}
        staying |= self._history.hooks(newest_only=True).keys()
        dropped = [
            each
            for each in (*self._all_objects(), *self._history.hooks().values())
            if Ref.of(each).key not in staying
        ]
        self._in_reverse(each for each in dropped if stage_of(Ref.of(each)) is not Stage.NAMESPACES_AND_CRDS)
        self.containers(staying)
        self._in_reverse(each for each in dropped if stage_of(Ref.of(each)) is Stage.NAMESPACES_AND_CRDS)

    def containers(self, staying: Collection[str]) -> None:
        """Takes the release's claim off the CRDs and Namespaces that carry it."""
        for ref in claimed_containers(self._api, self._claim):
            if ref.key not in staying:
                self._removal.withdraw(ref, {container_claim(self._claim).key})

    def _all_objects(self) -> list[Json]:
        known = {key: manifest for key, (manifest, _) in self._recorded.items()}
        return list((known | self._history.objects()).values())

    def _in_reverse(self, manifests: Iterable[Json]) -> None:
        stages: dict[Stage, list[Json]] = {}
        for manifest in manifests:
            stages.setdefault(stage_of(Ref.of(manifest)), []).append(manifest)
        for stage in sorted(stages, reverse=True):
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                list(pool.map(self._remove, stages[stage]))

    def _remove(self, manifest: Json) -> None:
        with self._step.run.lock(self._api, Ref.of(manifest)):
            retry(self._removal.deadline, lambda: self._attempt(manifest))

    def _attempt(self, manifest: Json) -> None:
        ref, api = Ref.of(manifest), self._api
        live = api.get(ref, manifest["apiVersion"])
        if live is None or claims_on(live, api.uid) or kept_by(live, api.uid):
            return
        named = release_named_on(live)
        known = self._recorded.get(ref.key, (None, None))[1] == uid_of(live)
        ours = named == self._history.ref or (named is None and (known or is_hook_of(self._history, live)))
        if ours and self._sparing_hooks and is_lasting_hook(live):
            self.lasting_hooks[ref.key] = manifest, uid_of(live)
        elif ours:
            self._removal.dispose(live, self._claim)
        elif named is None or not _claimed_by(self._claim.fleet, History(api, named)):
            self._step.report(
                Action.KEEP, ref, f"it is part of {named}" if named else "it is not provably this release's"
            )


def _claimed_by(fleet: str, history: History) -> bool:
    return any(claim.fleet == fleet for claim in history.claims().values())
