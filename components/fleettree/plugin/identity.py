"""The marker that pins a cluster's identity for leaves of the stock plugin, which deletes by name."""

from contextlib import suppress

from fleettree.errors import Refused, some
from fleettree.formats.json_text import Json
from fleettree.kube.connections import Connections
from fleettree.kube.errors import Unreachable
from fleettree.live.step import Step
from fleettree.ownership.leaves import MANAGEMENT
from fleettree.stack.options import GONE


def pin(step: Step) -> Json:
    return {"cluster": step.connect(_cluster_name(step), step.outputs.get("cluster", "")).uid}


def confirm(step: Step) -> None:
    """Raises unless the deletes that follow would reach the pinned cluster, or none."""
    cluster, options = _cluster_name(step), step.run.options
    if options.guarded_only:
        raise Refused(f"{some(options.guarded_only)} does not work under delivery: pulumi-kubernetes")
    if cluster in options.gone:
        with suppress(Unreachable):
            _connect(step, cluster, "")
            raise Refused(
                f"{cluster} is declared gone, but its connection answers, so its objects would be deleted"
            )
        return
    try:
        _connect(step, cluster, step.outputs["cluster"])
    except Unreachable as error:
        way_out = f" If it is gone for good, set {GONE}={cluster} and PULUMI_K8S_DELETE_UNREACHABLE=true."
        raise Refused(f"{error}. Nothing is forgotten.{way_out if cluster != MANAGEMENT else ''}") from None


def _cluster_name(step: Step) -> str:
    return MANAGEMENT if step.settings.cluster is None else step.owner.name


def _connect(step: Step, cluster: str, uid: str) -> None:
    """By the stock provider's address, which is the stored one unless this run has renewed it."""
    run = step.run
    if run.updating and (cluster == MANAGEMENT or not run.retired(step.owner)):
        step.connect(cluster, uid)
    else:
        Connections(run.root, step.sources()).connect(cluster, uid)
