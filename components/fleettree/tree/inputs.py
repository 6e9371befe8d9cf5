"""The inputs of leaves and markers."""

import hashlib
from dataclasses import replace

from fleettree.kube.address import Address
from fleettree.kube.readiness import has_readiness, removes_itself
from fleettree.model.base import Json
from fleettree.model.environment import Environment
from fleettree.model.json_text import to_json
from fleettree.model.kinds import CLUSTER_API_CLUSTER, CRD, FLUX_RELEASE
from fleettree.ownership.leaves import Owner
from fleettree.planning.plan import ClusterPlan, Leaf, Part
from fleettree.plugin.stored import Secret, Terms, sealed_values


def base_terms(environment: Environment, cluster: ClusterPlan | None) -> Terms:
    """What all of one owner's resources have in common."""
    fleet = environment.fleet.spec
    terms = Terms(
        management=Address.of(fleet.management).stored() if fleet.management else None,
        delete_timeout=fleet.delete_timeout,
    )
    if cluster is None:
        return terms
    connection, namespace = cluster.document.spec.connection, cluster.document.metadata.namespace
    address = Address.of(connection, namespace).stored() if connection else None
    return replace(terms, cluster=address, defined=_deleted_at_retirement(cluster.definition))


def _deleted_at_retirement(definition: Part | None) -> bool:
    if definition is None or definition.adopt == "keep":
        return False
    return any(
        leaf.id.is_release or leaf.id.ref.group_kind in (CLUSTER_API_CLUSTER, FLUX_RELEASE)
        for leaf in definition.leaves
    )


def reaching(terms: Terms, targets: set[str]) -> Terms:
    """Without the addresses that these targets do not need: the cost of a run grows with the state's size."""
    on_cluster = "cluster" in targets
    through_management = bool(targets - {"cluster"}) or (on_cluster and "secret" in (terms.cluster or {}))
    return replace(
        terms,
        cluster=terms.cluster if on_cluster else None,
        management=terms.management if through_management else None,
    )


def leaf_inputs(leaf: Leaf, part: Part, base: Terms, *, needed: bool) -> Json:
    in_place = leaf.id.ref.group_kind == FLUX_RELEASE and (part.wait or part.role == "definition")
    terms = replace(
        reaching(base, {leaf.id.target}),
        part=part.title,
        adopt=part.adopt,
        timeout=part.timeout,
        spare=sorted(leaf.spare),
        ignore=list(leaf.ignore),
        implicit=leaf.implicit,
        wait=leaf.body.get("wait", needed and part.wait) if leaf.id.is_release else in_place,
    )
    if not leaf.id.is_release:
        text = to_json(leaf.body)
        return {"manifest": Secret(text) if leaf.secret else text, "terms": terms.text()}
    text, shown = (
        to_json({k: v for k, v in body.items() if k != "values"}) for body in (leaf.body, leaf.shown)
    )
    values = {"values": sealed_values(leaf.body["values"])} if leaf.body["values"] else {}
    return {"release": text if text == shown else Secret(text), "terms": terms.text()} | values


def marker_inputs(owner: Owner, terms: Terms | None = None) -> Json:
    return {"terms": replace(terms or Terms(), owner=str(owner)).text()}


def readiness_inputs(part: Part, base: Terms) -> Json:
    """For the marker that ends a part. Its digest changes whenever there is something new to wait for."""
    leaves = [leaf for leaf in part.leaves if part.wait and _awaited(leaf)]
    awaits = [*map(_awaiting, leaves), *(check.condition | {"target": check.target} for check in part.checks)]
    if not awaits:
        return marker_inputs(part.owner)
    terms = replace(reaching(base, {each["target"] for each in awaits}), role="ready", timeout=part.timeout)
    digest = hashlib.sha256(to_json([leaf.body for leaf in part.leaves]).encode()).hexdigest()[:16]
    # Even a digest would let a short secret be guessed.
    telling = any(leaf.secret or leaf.id.is_release for leaf in part.leaves)
    return marker_inputs(part.owner, terms) | {
        "awaits": to_json(awaits),
        "digest": Secret(digest) if telling else digest,
    }


def _awaited(leaf: Leaf) -> bool:
    if leaf.id.is_release:
        return "wait" not in leaf.body
    return has_readiness(leaf.id.ref) and leaf.id.ref.group_kind not in (CRD, FLUX_RELEASE)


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
    return {"target": leaf.id.target, "object": named} | (
        {"jobs": True} if leaf.body.get("waitForJobs") else {}
    )
