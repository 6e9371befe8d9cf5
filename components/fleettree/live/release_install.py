"""Installs or upgrades one release with the real Helm."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fleettree.errors import FleetError, Refused
from fleettree.formats.json_text import Json, to_json
from fleettree.helm import charts
from fleettree.kube.api import Api, terminating, uid_of
from fleettree.kube.waiting import Deadline, retry, wait_for
from fleettree.live.chart_rendering import render_for
from fleettree.live.claiming import Claiming, existing, set_claims
from fleettree.live.deleting import await_gone
from fleettree.live.manifests import why_not_ready_on
from fleettree.live.records import records_of
from fleettree.live.release_history import History
from fleettree.live.release_hooks import refuse_hook_collisions
from fleettree.live.release_removal import Sweep, claimed_containers, recorded_objects
from fleettree.live.step import Step, Unfinished
from fleettree.objects.kinds import CASCADING_KINDS, CRD, Ref
from fleettree.objects.selectors import ObjectSelector
from fleettree.ownership.admission import Existing, admit
from fleettree.ownership.marks import Adopted, Claim, claims_on, kept_by
from fleettree.ownership.release_marks import (
    DIGEST_LABEL,
    REVISION_LABEL,
    container_claim,
    labels_for,
    release_named_on,
)
from fleettree.sources.helm_program import HelmError, run_helm
from fleettree.stack.stored import release_in

_DECIDE_CONTENT = ("values", "patches", "crds", "hooks")
_HISTORY = "--history-max=10"
_PASSING = (
    "failed calling webhook",
    "is being terminated",
    "no matches for kind",
    "is forbidden: unable to create new content",
)


def ensure(step: Step, _old_inputs: Json) -> Json:
    api = step.api()
    with step.run.lock(api, step.leaf.ref):
        return _Installation(step, api).run()


def content_digest(root: Path, release: Json) -> str:
    content = [charts.locate(root, release)[1], *map(release.get, _DECIDE_CONTENT)]
    return hashlib.sha256(to_json(content).encode()).hexdigest()[:32]


def ignored_paths(release: Json, manifest: Json) -> list[str]:
    rules = release.get("ignore", ())
    return [
        p
        for rule in rules
        if ObjectSelector.model_validate(rule.get("target", {})).matches(manifest)
        for p in rule["paths"]
    ]


class _Installation:
    def __init__(self, step: Step, api: Api) -> None:
        self._step, self._api, self._release = step, api, release_in(step.inputs)
        self._history = History(api, step.leaf.ref)
        self._claim = step.claim(api)
        self._others = [each for key, each in self._history.claims().items() if key not in step.own_keys(api)]
        self._deadline = Deadline(self._release.get("timeout") or step.settings.timeout)
        self._objects = recorded_objects(step.outputs)
        self._maybe_written = False

    def run(self) -> Json:
        history, claimed = self._history, bool(self._history.claims())
        if history.installed:
            last = kept_by(history.records[-1].secret, self._api.uid)
            found = Existing(
                description=f"{history.ref} on {self._api.name}",
                claims=history.claims().values(),
                last_claim=last,
            )
            self._claim = replace(self._claim, adopted=self._admit(found))
        current = claimed and history.has_deployed(self._digest) and not self._step.outputs.get("drift")
        try:
            if history.records:
                history.repair(self._deadline.duration)
                self._maybe_written = True
                history.mark(self._claims)
            if not current:
                self._change()
            self._settle(sweep=bool(self._step.outputs) or len(history.records) > 1)
        except FleetError as error:
            if not self._maybe_written:
                raise
            raise Unfinished(error, self._outputs()) from None
        return self._outputs()

    @property
    def _claims(self) -> list[Claim]:
        return [*self._others, self._claim]

    def _admit(self, found: Existing) -> Adopted:
        return admit(found, self._claim.fleet, self._step.settings.adopt, self._step.settings.part)

    @cached_property
    def _digest(self) -> str:
        return content_digest(self._step.run.root, self._release)

    @cached_property
    def _rendered(self) -> charts.Rendered:
        return render_for(self._api, self._step.run.root, self._release, upgrade=self._history.installed)

    @cached_property
    def _crds(self) -> list[Json]:
        """Of the chart's crds/ folders. Helm would never update or remove them, so fleettree applies them."""
        return self._rendered.crds if self._needs_rendering else []

    @property
    def _needs_rendering(self) -> bool:
        return charts.has_crds_or_hooks(charts.locate(self._step.run.root, self._release)[0])

    def _change(self) -> None:
        if self._needs_rendering:
            action = "upgrade" if self._history.installed else "install"
            refuse_hook_collisions(self._history, self._rendered.hooks, action)
        for crd in self._crds:
            self._install_crd(crd)
        try:
            self._upgrade_patiently()
        except HelmError as error:
            undone = self._undo() if self._release.get("atomic") else ""
            with suppress(FleetError):
                self._history.mark(self._claims)
            raise HelmError(f"{self._history.ref} on {self._api.name}: {error}{undone}") from None

    def _install_crd(self, crd: Json) -> None:
        adopting = self._step.settings.adopt != "never"
        claiming = Claiming(
            step=self._step,
            api=self._api,
            manifest=crd,
            claim=container_claim(self._claim),
            borrow=not adopting,
            overwrite=self._release.get("crds") != "Create",
        )
        self._maybe_written = True
        if claiming.run(self._deadline) is None:
            self._step.warn(f"{Ref.of(crd)} on {self._api.name} is not this fleet's, so it is used as it is")
        elif Ref.of(crd).group_kind == CRD:
            wait_for(self._deadline, lambda: why_not_ready_on(self._api, crd))

    def _upgrade_patiently(self) -> None:
        # Helm would take a stranger's copy, annotations and all, for the original.
        replaced, first = False, not self._history.installed
        for key, manifest in self._history.objects().items():
            if (live := self._api.get(Ref.of(manifest))) and self._is_ours(live):
                self._objects[key] = manifest, uid_of(live)  # Helm may prune the revision that lists it
            elif live:
                replaced = True
        take_over, last = replaced and self._may_take_over(required=False), None
        for _ in self._deadline.ticks():
            try:
                return self._upgrade(take_over, install_again=first and self._history.installed)
            except HelmError as error:
                last = error
                if "invalid ownership metadata" in str(error) and not take_over:
                    take_over = self._may_take_over()
                elif not any(reason in str(error) for reason in _PASSING):
                    raise
        raise last or HelmError("there was no time left for Helm")

    def _upgrade(self, take_over: bool, *, install_again: bool) -> None:
        """After a failed install Helm would upgrade, and so skip the install hooks."""
        history, release = self._history, self._release
        revision = history.records[-1].revision + 1 if history.records else 1
        labels = labels_for(self._claims) | {DIGEST_LABEL: self._digest, REVISION_LABEL: str(revision)}
        waits = self._step.settings.wait or release.get("atomic", False)
        verb = ["upgrade", "--install", "--reset-values", _HISTORY]
        if install_again:
            verb = ["install", "--replace"]
            history.discard_repeated_failures()
        flags = ["--skip-crds", "--values=-", *self._common_flags(waits)]
        flags += [f"--labels={','.join(f'{key}={value}' for key, value in labels.items())}"]
        # Server-side apply refuses unknown fields itself, without Helm's download of the schemas.
        flags += ["--disable-openapi-validation"]
        flags += ["--take-ownership"] if take_over else []
        chart = charts.locate(self._step.run.root, release)[0]
        earlier, self._maybe_written = self._maybe_written, True
        try:
            with history.hidden(history.deployed or next(reversed(history.records), None)):
                run_helm(
                    [*verb, *flags, "--", history.ref.name, str(chart)],
                    kubeconfig=self._api.transport.kubeconfig,
                    stdin=to_json(release["values"]),
                    edits=charts.edits_for(release, self._held_fields()),
                    seconds=self._deadline.remaining * 3 + 30,  # Helm's timeout is for each of its steps
                    waits=waits,
                )
        except HelmError:
            self._maybe_written = earlier or bool(records_of(self._api, history.ref))
            raise

    def _common_flags(self, waits: bool) -> list[str]:
        flags = [
            f"--namespace={self._history.ref.namespace}",
            f"--timeout={max(self._deadline.remaining, 1):.0f}s",
        ]
        flags += ["--server-side=true", "--force-conflicts"]
        flags += ["--wait"] if waits else []
        flags += ["--wait-for-jobs"] if waits and self._release.get("waitForJobs") else []
        return flags + ([] if self._release.get("hooks", True) else ["--no-hooks"])

    def _held_fields(self) -> Json:
        held = {}
        for key, manifest in self._history.objects().items() if "ignore" in self._release else ():
            if (paths := ignored_paths(self._release, manifest)) and (
                live := self._api.get(Ref.of(manifest))
            ):
                held[key] = {"live": live, "paths": paths}
        return held

    def _may_take_over(self, *, required: bool = True) -> bool:
        """Helm found objects that are not this release's. Refuses unless the rules allow taking each."""
        api, run = self._api, self._step.run
        taking = False
        for manifest in self._rendered.objects:
            ref = Ref.of(manifest)
            live = api.get(ref, manifest["apiVersion"])
            if live is None or (named := release_named_on(live)) == self._history.ref:
                continue
            if terminating(live):
                await_gone(self._step, api, live, self._deadline)
                continue
            shareable = ref.group_kind in CASCADING_KINDS
            if named and not shareable and run.wanting(api, named, self._step.owner):
                raise Refused(f"{ref} on {api.name} is part of {named}, and two releases cannot share it")
            vouching = self._claim if self._objects.get(ref.key, (None, None))[1] == uid_of(live) else None
            adopted = self._admit(existing(api, live, claims_on(live, api.uid).values(), vouching))
            if shareable:
                self._claim_container(Ref.of(live), adopted)
            elif adopted == "keep":
                self._claim = replace(self._claim, adopted="keep")
            taking = True
        if required and not taking:
            raise Refused(
                f"an object of {self._history.ref} on {api.name} is someone else's: it lacks Helm's marks"
            )
        return taking

    def _claim_container(self, ref: Ref, adopted: Adopted) -> None:
        def attempt() -> None:
            if live := self._api.get(ref):
                claims, claim = claims_on(live, self._api.uid), container_claim(self._claim)
                earlier = claims.get(claim.key)
                claims[claim.key] = replace(claim, adopted=earlier.adopted if earlier else adopted)
                set_claims(self._api, live, claims.values())

        self._maybe_written = True
        retry(self._deadline, attempt)

    def _undo(self) -> str:
        history = self._history
        self._deadline = Deadline(self._deadline.duration)
        if not history.records or history.records[-1].status == "deployed":
            return ""
        if (good := history.deployed) is None:
            if not self._claim.adopted:
                Sweep(self._step, history, self._claim).uninstall(hooks=False)
            return "" if self._claim.adopted else ". It was removed again"
        with history.hidden(history.records[-1]):
            arguments = [
                "rollback",
                _HISTORY,
                *self._common_flags(waits=True),
                "--",
                history.ref.name,
                str(good.revision),
            ]
            run_helm(
                arguments,
                kubeconfig=self._api.transport.kubeconfig,
                seconds=self._deadline.remaining * 3,
                waits=True,
            )
        Sweep(self._step, history, self._claim).all_but(good.objects, self._crds)
        return f". It was rolled back to revision {good.revision}"

    def _settle(self, *, sweep: bool) -> None:
        """Notes the objects' UIDs, claims the containers, and removes what the chart has dropped."""
        self._history.mark(self._claims)
        current = self._history.records[-1].objects
        found = {}
        for manifest in current:
            if (live := self._api.get(Ref.of(manifest), manifest["apiVersion"])) and self._is_ours(live):
                found[Ref.of(manifest).key] = manifest, uid_of(live)
                last = kept_by(live, self._api.uid)
                if Ref.of(live).group_kind in CASCADING_KINDS:
                    self._claim_container(Ref.of(live), last.adopted if last else self._claim.adopted)
                elif last:
                    set_claims(self._api, live, ())
        self._objects |= found
        if sweep:
            sweeper = Sweep(self._step, self._history, self._claim, seen=self._objects)
            sweeper.all_but(current, self._crds)
            found |= sweeper.lasting_hooks  # Helm forgets them with their revision
        if sweep and not self._step.owner.cluster:
            for ref in claimed_containers(self._api, self._claim):  # `include…` may have changed
                self._claim_container(ref, self._claim.adopted)
        self._objects = found

    def _is_ours(self, live: Json) -> bool:
        """Being listed in a revision is not enough: a stranger may have replaced the object since."""
        ref = Ref.of(live)
        known = self._objects.get(ref.key, (None, None))[1] == uid_of(live)
        claims = claims_on(live, self._api.uid).values() if ref.group_kind in CASCADING_KINDS else ()
        shared = any(each.fleet == self._claim.fleet for each in claims)
        return known or shared or release_named_on(live) == self._history.ref

    def _outputs(self) -> Json:
        rows = [
            [manifest["apiVersion"], manifest["kind"], Ref.of(manifest).namespace, Ref.of(manifest).name, uid]
            for manifest, uid in self._objects.values()
        ]
        adopted = {"adopted": self._claim.adopted} if self._claim.adopted else {}
        return {"cluster": self._api.uid, "claim": self._claim.key, "objects": to_json(rows)} | adopted
