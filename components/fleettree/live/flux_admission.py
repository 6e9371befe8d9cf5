"""`via: flux`: Flux upgrades whatever release has the name, so that is admitted before Flux is told."""

from dataclasses import dataclass

from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.live.claiming import Claimed
from fleettree.live.flux_target import release_claim, target_of
from fleettree.live.records_elsewhere import records_elsewhere
from fleettree.live.release_history import History
from fleettree.live.writing import send
from fleettree.objects.flux_releases import (
    RELEASE_ADOPTED,
    has_started,
    kubeconfig_secret,
    release_made_by,
    release_on_objects,
    why_not_upgradable,
)
from fleettree.objects.held_fields import with_held_fields
from fleettree.objects.kinds import FLUX_RELEASE, Ref, annotations_of, with_metadata
from fleettree.ownership.admission import Existing, admit
from fleettree.ownership.marks import Adopted, kept_by
from fleettree.stack.stored import UNFINISHED


@dataclass(kw_only=True, eq=False)
class ClaimedHelmRelease(Claimed):
    before: Json | None = None  # the HelmRelease that the last admission found
    _release_adopted: Adopted = ""

    def admit(self, live: Json | None) -> bool:
        super().admit(live)
        self.before = live
        if live:
            self._refuse_while_suspended(live)
            if reason := why_not_upgradable(live, self.manifest):
                raise Refused(reason)
        found = self._release_held_by(live) or self._release_in_the_way()
        settings = self.step.settings
        self._release_adopted = admit(found, self.claim.fleet, settings.adopt, settings.part) if found else ""
        return True

    def marked(self, manifest: Json) -> Json:
        note = {RELEASE_ADOPTED: self._release_adopted} if self._release_adopted else {}
        return super().marked(with_metadata(manifest, annotations=annotations_of(manifest) | note))

    def _refuse_while_suspended(self, live: Json) -> None:
        if not live["spec"].get("suspend"):
            return
        wanted = with_held_fields(self.api.scoped(self.manifest), live, self.ignore)
        changes = send(self.api, wanted, live, self.manager, dry_run=True)["spec"] != live["spec"]
        if changes or any(self.step.outputs.get(key) for key in ("drift", UNFINISHED)):
            raise Refused(
                f"{self.ref} on {self.api.name} is suspended, so Flux would not act on the change. Run "
                f"`flux resume helmrelease {self.ref.name} --namespace {self.ref.namespace}`, then run again."
            )

    def _release_held_by(self, live: Json | None) -> Existing | None:
        if live is None or release_made_by(live) != release_made_by(self.manifest):
            return None
        if not (has_started(live) or RELEASE_ADOPTED in annotations_of(live)):
            return None
        return Existing(description="", claims=(), last_claim=release_claim(self.step, live))

    def _release_in_the_way(self) -> Existing | None:
        try:
            target = target_of(self.step, self.api, self.manifest)
        except NoKubeconfigYet:
            return None  # the cluster does not exist yet
        if target is None:
            return None
        history = History(target, release_made_by(self.manifest))
        description = f"{history.ref} on {target.name}"
        if not history.installed:
            _refuse_other_stores(target, history.ref)
            return None
        claims = history.claims().values()
        if ours := [each for each in claims if each.fleet == self.claim.fleet]:
            raise Refused(f"{description} is installed for {ours[0].leaf.owner} with via: helm")
        return Existing(
            description=description,
            claims=claims,
            last_claim=kept_by(history.records[-1].secret, target.uid),
            controller=self._other_helm_release(target),
        )

    def _other_helm_release(self, target: Api) -> str | None:
        """It may be beside ours, or on the release's own cluster."""
        wanted = release_on_objects(self.manifest)
        for api, secret in ((self.api, kubeconfig_secret(self.manifest)), (target, None)):
            for other in api.list_kind(FLUX_RELEASE, whole=True):
                is_ours = api.uid == self.api.uid and Ref.of(other) == self.ref
                same_cluster = _without_key(kubeconfig_secret(other)) == _without_key(secret)
                if same_cluster and release_on_objects(other) == wanted and not is_ours:
                    return f"{Ref.of(other)} on {api.name}"
        return None


def _without_key(secret: str | None) -> str:
    return (secret or "").rpartition("/")[0]


def _refuse_other_stores(api: Api, release: Ref) -> None:
    """Flux would start a second history, and Helm would take the objects for its own by their marks."""
    in_config_maps = api.list_kind(("", "ConfigMap"), release.namespace, f"owner=helm,name={release.name}")
    if records := [*in_config_maps, *(each.secret for each in records_elsewhere(api, release))]:
        raise Refused(
            f"{release} on {api.name} already exists, with its record in {Ref.of(records[-1])}, where Flux "
            "would not look. Uninstall it, or adopt it with via: helm."
        )
