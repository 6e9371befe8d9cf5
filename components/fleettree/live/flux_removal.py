"""A Flux HelmRelease can go while its release stays. That must never pass for a removal."""

from fleettree.changes.actions import Action
from fleettree.errors import Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating
from fleettree.kube.connections import secret_kubeconfig
from fleettree.kube.errors import NoKubeconfigYet, Unreachable
from fleettree.kube.waiting import Deadline, wait_for
from fleettree.live.records import records_of
from fleettree.live.step import Step
from fleettree.objects.flux_releases import release_made_by
from fleettree.objects.kinds import Ref, annotations_of


def refuse_stranding(step: Step, management: Api, live: Json) -> None:
    if step.owner.name in step.run.options.gone and _kubeconfig_secret(live):
        return
    what = f"{Ref.of(live)} on {management.name}"
    if live["spec"].get("suspend"):
        raise Refused(
            f"{what} is suspended, so Flux would drop it and leave its release installed. Resume it and run "
            "again, or detach to leave the release on purpose."
        )
    try:
        _target(step, management, live)
    except NoKubeconfigYet as error:
        raise Refused(
            f"{what} has lost its kubeconfig ({error}), "
            "so Flux would drop it and leave its release installed. "
            "Restore the Secret, or declare the cluster gone: fleettree retire --gone"
        ) from None


def await_contents(step: Step, management: Api, manifest: Json, deadline: Deadline) -> None:
    """Flux lets go as soon as Helm has sent its deletes, or sooner if someone removed the finalizer."""
    if (api := _target(step, management, manifest)) is None:
        return
    ref, stored = Ref.of(manifest), release_made_by(manifest)
    name, target = stored.name, manifest["spec"].get("targetNamespace")
    marks = {
        "meta.helm.sh/release-name": name,
        "meta.helm.sh/release-namespace": target or ref.namespace or "default",
    }
    left: list[Json] = []

    def why_not_gone() -> str | None:
        if any(record.status != "uninstalled" for record in records_of(api, stored)):
            return (
                f"{ref} is gone, but Flux has not uninstalled {stored} from {api.name}. "
                f"Run `helm uninstall {name} --namespace {stored.namespace}` there, then run again."
            )
        made_by_helm = api.list_everything(selector="app.kubernetes.io/managed-by=Helm")
        left[:] = [each for each in made_by_helm if marks.items() <= annotations_of(each).items()]
        going = [str(Ref.of(each)) for each in left if terminating(each)]
        return f"{ref} is gone, but {some(going)} on {api.name} is still being deleted" if going else None

    wait_for(deadline, why_not_gone)
    for each in left:
        step.report(Action.KEEP, Ref.of(each), f"Flux left it when it removed {ref}")


def _kubeconfig_secret(manifest: Json) -> Json:
    return dict((manifest["spec"].get("kubeConfig") or {}).get("secretRef") or {})


def _target(step: Step, management: Api, manifest: Json) -> Api | None:
    """Where the release is. None if that cluster is gone, or is silent and about to be deleted."""
    if not (secret := _kubeconfig_secret(manifest)):
        return management
    if step.owner.name in step.run.options.gone:
        return None
    source = f"{Ref.of(manifest).namespace or 'default'}/{secret['name']}/{secret.get('key', '')}"
    try:
        return Api(step.owner.name, secret_kubeconfig(management, source))
    except NoKubeconfigYet:
        raise
    except Unreachable:
        if step.settings.defined and step.run.retired(step.owner):
            return None
        raise
