"""The cluster on which a HelmRelease's release is, and what becomes of that release when it goes."""

from dataclasses import replace
from typing import cast

from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, terminating
from fleettree.kube.connections import secret_kubeconfig
from fleettree.kube.errors import NoKubeconfigYet, Unreachable
from fleettree.live.step import Step
from fleettree.objects.flux_releases import (
    RELEASE_ADOPTED,
    found_its_release,
    is_via_flux,
    kubeconfig_secret,
    release_on_objects,
)
from fleettree.objects.kinds import FLUX_RELEASE, annotations_of
from fleettree.ownership.facts import Delete, RemovalFacts, Verdict
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import Adopted, Claim
from fleettree.ownership.verdicts import decide


def connect_as_flux(management: Api, helm_release: Json, name: str) -> Api:
    secret = kubeconfig_secret(helm_release)
    return Api(name, secret_kubeconfig(management, secret)) if secret else management


def target_of(step: Step, management: Api, helm_release: Json) -> Api | None:
    """None if that cluster is gone, or is silent and about to be deleted."""
    if _is_gone(step, helm_release):
        return None
    try:
        return connect_as_flux(management, helm_release, step.owner.name)
    except NoKubeconfigYet:
        raise
    except Unreachable:
        if step.removing and step.settings.defined and step.run.retired(step.owner):
            return None
        raise


def release_step(step: Step, helm_release: Json) -> Step:
    """The same step with the release for its leaf, so that what it reports names the release's cluster."""
    target = "cluster" if kubeconfig_secret(helm_release) else step.leaf.target
    leaf = LeafId(step.leaf.owner, target, release_on_objects(helm_release))
    return replace(step, name=str(leaf), outputs={}, removing=False)


def release_claim(step: Step, helm_release: Json, cluster_uid: str = "") -> Claim:
    """No record carries it, since Flux rewrites those. The HelmRelease notes whether it was adopted."""
    noted = annotations_of(helm_release).get(RELEASE_ADOPTED, "")
    # The first release of fleettree noted nothing.
    if step.settings.adopt == "keep" and not is_via_flux(helm_release) and found_its_release(helm_release):
        noted = "keep"
    adopted = cast(Adopted, noted if noted in ("", "own") else "keep")
    return Claim(step.run.fleet, release_step(step, helm_release).leaf, cluster_uid, adopted)


def release_verdict(step: Step, live: Json) -> Verdict:
    """About the release of a HelmRelease that goes."""
    claim = release_claim(step, live)
    return decide(RemovalFacts(manifest=claim.leaf.ref.bare_manifest(), claim=claim))


def with_flux_facts(step: Step, management: Api, facts: RemovalFacts) -> RemovalFacts:
    live = facts.manifest
    if facts.ref.group_kind != FLUX_RELEASE or terminating(live) or _is_gone(step, live):
        return facts
    if not isinstance(release_verdict(step, live), Delete):
        return facts
    try:
        target_of(step, management, live)
    except NoKubeconfigYet as error:
        return replace(facts, flux_must_uninstall=True, kubeconfig_lost=str(error))
    return replace(facts, flux_must_uninstall=True)


def _is_gone(step: Step, helm_release: Json) -> bool:
    return step.owner.name in step.run.options.gone and kubeconfig_secret(helm_release) is not None
