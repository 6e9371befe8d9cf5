"""The inputs of leaves and markers."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace

from fleettree.documents.environment import Environment
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.sources import KubeconfigSource
from fleettree.objects.kinds import CLUSTER_API_CLUSTER, CRD, FLUX_RELEASE, VOLUME_CLAIM
from fleettree.objects.readiness import has_readiness, removes_itself
from fleettree.ownership.leaves import Owner
from fleettree.planning.plan import ClusterPlan, Leaf, Part
from fleettree.stack.stored import HOOK, ResourceSettings, Secret, sealed_values
from fleettree.tree.waves import hook_inputs, is_hook_leaf


def base_settings(environment: Environment, cluster: ClusterPlan | None) -> ResourceSettings:
    """What all of one owner's resources have in common."""
    fleet = environment.fleet.spec
    settings = ResourceSettings(
        management=KubeconfigSource.of(fleet.management).stored() if fleet.management else None,
        delete_timeout=fleet.delete_timeout,
    )
    if cluster is None:
        return settings
    connection, namespace = cluster.document.spec.connection, cluster.document.metadata.namespace
    source = KubeconfigSource.of(connection, namespace).stored() if connection else None
    return replace(settings, cluster=source, defined=_deleted_at_retirement(cluster.definition))


def _deleted_at_retirement(definition: Part | None) -> bool:
    if definition is None or definition.adopt == "keep":
        return False
    return any(
        leaf.id.is_release or leaf.id.ref.group_kind in (CLUSTER_API_CLUSTER, FLUX_RELEASE)
        for leaf in definition.leaves
    )


def keep_needed_sources(settings: ResourceSettings, targets: set[str]) -> ResourceSettings:
    """Without the addresses that these targets do not need: the cost of a run grows with the state's size."""
    on_cluster = "cluster" in targets
    through_management = bool(targets - {"cluster"}) or (on_cluster and "secret" in (settings.cluster or {}))
    return replace(
        settings,
        cluster=settings.cluster if on_cluster else None,
        management=settings.management if through_management else None,
    )


def leaf_inputs(leaf: Leaf, part: Part, base: ResourceSettings, *, needed: bool) -> Json:
    in_place = leaf.id.ref.group_kind == FLUX_RELEASE and (part.wait or part.role == "definition")
    settings = replace(
        keep_needed_sources(base, {leaf.id.target}),
        part=part.title,
        adopt=part.adopt,
        timeout=part.timeout,
        keep_when=sorted(leaf.keep_when),
        ignore=list(leaf.ignore),
        implicit=leaf.implicit,
        wait=leaf.body.get("wait", needed and part.wait) if leaf.id.is_release else in_place,
    )
    if not leaf.id.is_release:
        text = to_json(leaf.body)
        return {"manifest": Secret(text) if leaf.secret else text, "terms": settings.text()} | hook_inputs(
            leaf, part
        )
    text, shown = (
        to_json({k: v for k, v in body.items() if k != "values"}) for body in (leaf.body, leaf.shown)
    )
    values = {"values": sealed_values(leaf.body["values"])} if leaf.body["values"] else {}
    return {"release": text if text == shown else Secret(text), "terms": settings.text()} | values


def marker_inputs(owner: Owner, settings: ResourceSettings | None = None) -> Json:
    return {"terms": replace(settings or ResourceSettings(), owner=str(owner)).text()}


def awaits_of(part: Part, *, at_end_only: bool) -> list[Json]:
    """What makes a part healthy. Some of it is awaited in place, and the rest at the part's end."""
    if at_end_only:
        leaves = [leaf for leaf in part.leaves if part.wait and _awaited(leaf)]
    else:
        leaves = [leaf for leaf in part.leaves if _is_waited_for(leaf, part)]
    return [*map(_awaiting, leaves), *(check.condition | {"target": check.target} for check in part.checks)]


def _is_waited_for(leaf: Leaf, part: Part) -> bool:
    if leaf.id.is_release:
        return bool(leaf.body.get("wait", part.wait))
    return part.wait and has_readiness(leaf.id.ref)


def readiness_inputs(part: Part, base: ResourceSettings) -> Json:
    """For the marker that ends a part. Its digest changes whenever there is something new to wait for."""
    awaits = awaits_of(part, at_end_only=True)
    if not awaits:
        return marker_inputs(part.owner)
    settings = replace(
        keep_needed_sources(base, {each["target"] for each in awaits}), role="ready", timeout=part.timeout
    )
    digest = hashlib.sha256(to_json([leaf.body for leaf in part.leaves]).encode()).hexdigest()[:16]
    # Even a digest would let a short secret be guessed.
    telling = any(leaf.secret or leaf.id.is_release for leaf in part.leaves)
    return marker_inputs(part.owner, settings) | {
        "awaits": to_json(awaits),
        "digest": Secret(digest) if telling else digest,
    }


def awaits_of_wave(leaves: Iterable[Leaf]) -> list[Json]:
    return [_awaiting(leaf) for leaf in leaves if _awaited(leaf)]


def _awaited(leaf: Leaf) -> bool:
    if leaf.id.is_release:
        return "wait" not in leaf.body
    return has_readiness(leaf.id.ref) and leaf.id.ref.group_kind not in (CRD, FLUX_RELEASE, VOLUME_CLAIM)


def _awaiting(leaf: Leaf) -> Json:
    ref = leaf.id.ref
    api_version = leaf.body.get("apiVersion", f"{ref.group}/v1")
    named: Json = {
        "apiVersion": api_version,
        "kind": ref.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace},
    }
    if not leaf.id.is_release and removes_itself(leaf.body):
        named["spec"] = {"ttlSecondsAfterFinished": 0}
    if is_hook_leaf(leaf):
        return {HOOK: True, "target": leaf.id.target, "object": named}  # it is awaited when it runs
    return {"target": leaf.id.target, "object": named} | (
        {"jobs": True} if leaf.body.get("waitForJobs") else {}
    )
