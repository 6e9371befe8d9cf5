"""The marker that pins a cluster's identity for leaves of the stock plugin, which deletes by name."""

from contextlib import suppress

from fleettree.errors import Refused, some
from fleettree.kube.errors import Unreachable
from fleettree.kube.sites import Sites
from fleettree.model.base import Json
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.plugin.step import Step
from fleettree.plugin.switches import GONE


def pin(step: Step) -> Json:
    return {"cluster": step.connect(_site(step), step.outputs.get("cluster", "")).uid}


def confirm(step: Step) -> None:
    """Raises unless the deletes that follow would reach the pinned cluster, or none."""
    site, switches = _site(step), step.run.switches
    if switches.guarded_only:
        raise Refused(f"{some(switches.guarded_only)} does not work under delivery: pulumi-kubernetes")
    if site in switches.gone:
        with suppress(Unreachable):
            _connect(step, site, "")
            raise Refused(
                f"{site} is declared gone, but its connection answers, so its objects would be deleted"
            )
        return
    try:
        _connect(step, site, step.outputs["cluster"])
    except Unreachable as error:
        way_out = f" If it is gone for good, set {GONE}={site} and PULUMI_K8S_DELETE_UNREACHABLE=true."
        raise Refused(f"{error}. Nothing is forgotten.{way_out if site != MANAGEMENT else ''}") from None


def _site(step: Step) -> str:
    return MANAGEMENT if step.terms.cluster is None else step.owner.name


def _connect(step: Step, site: str, uid: str) -> None:
    """By the stock provider's address, which is the stored one unless this run has renewed it."""
    run = step.run
    if run.updating and (site == MANAGEMENT or not run.retired(step.owner)):
        step.connect(site, uid)
    else:
        Sites(run.root, step.addresses()).connect(site, uid)
