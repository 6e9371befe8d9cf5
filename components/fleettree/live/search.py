"""Finds a fleet's marks in a cluster."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from fleettree.formats.json_text import Json, to_json
from fleettree.kube.api import Api
from fleettree.kube.discovery import Resource
from fleettree.kube.errors import ApiError
from fleettree.live.records import records_of
from fleettree.objects.kinds import FLUX_RELEASE, SECRET, Ref, labels_of
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import FLEET_LABEL, Claim, claim_key, claims_on
from fleettree.ownership.release_marks import claims_on_record, release_of_record

_FLUX_PLACEMENT = ("kubeConfig", "releaseName", "targetNamespace", "storageNamespace")


@dataclass(frozen=True)
class Marked:
    claim: Claim
    live: Json  # it may have only metadata; for a release, that of its newest record

    @property
    def ref(self) -> Ref:
        """What carries the claim. A release's claim on its chart's CRD names the release, not the CRD."""
        leaf = self.claim.leaf
        return Ref.of(self.live) if leaf.owner.kind == "release" else leaf.ref

    def inputs(self, connect: Callable[[str], Api]) -> Json:
        """Gives a leaf only what is needed to remove it. One that is still wanted then differs."""
        leaf, ref = self.claim.leaf, Ref.of(self.live)
        if leaf.is_release:
            return {"release": to_json({"name": leaf.ref.name, "namespace": leaf.ref.namespace})}
        metadata = {"name": ref.name, "namespace": ref.namespace}
        manifest = {"apiVersion": self.live["apiVersion"], "kind": ref.kind, "metadata": metadata}
        if ref.group_kind == FLUX_RELEASE and (whole := connect(leaf.cluster).get(ref)):
            manifest["spec"] = {key: value for key, value in whole["spec"].items() if key in _FLUX_PLACEMENT}
        return {"manifest": to_json(manifest)}

    @property
    def outputs(self) -> Json:
        claim = self.claim
        outputs = {"cluster": claim.cluster_uid, "claim": claim.key, "adopted": claim.adopted}
        outputs["uid"] = "" if claim.leaf.is_release else self.live["metadata"]["uid"]
        return {key: value for key, value in outputs.items() if value}


@dataclass(frozen=True)
class Search:
    found: list[Marked]
    unseen: list[str]  # why a kind or an API group could not be searched

    @property
    def of_leaves(self) -> list[Marked]:
        """Without the claims that releases have on their CRDs and Namespaces."""
        return [each for each in self.found if each.claim.leaf.owner.kind != "release"]

    @property
    def of_recordless_releases(self) -> dict[Ref, Marked]:
        """A chart's CRDs are applied first, so a run can end before the release has a record."""
        recorded = {each.claim.leaf.ref for each in self.of_leaves}
        return {each.claim.leaf.ref: each for each in self.found if each.claim.leaf.ref not in recorded}


def search(api: Api, fleet: str, namespaces: Collection[str] = ()) -> Search:
    """Genuine claims only. A user who may not list across namespaces looks in the given ones."""
    unseen: list[str] = []
    found: list[Marked] = []
    newest: dict[Ref, Json] = {}
    for resource in _resources(api, unseen):
        for live in _listed(api, resource, f"{FLEET_LABEL}={fleet}", namespaces, unseen):
            if Ref.of(live).group_kind == SECRET and labels_of(live).get("owner") == "helm":
                release = release_of_record(live)
                newest[release] = max(live, newest.get(release, live), key=_revision)
            else:
                found += [Marked(claim, live) for claim in claims_on(live, api.uid).values()]
    found += [
        Marked(claim, live) for live in newest.values() for claim in claims_on_record(live, api.uid).values()
    ]
    return Search([each for each in found if each.claim.fleet == fleet], unseen)


def find_claims(api: Api, fleet: str, leaves: Collection[LeafId]) -> dict[LeafId, Marked]:
    """Finds which of these leaves have a claim in the cluster. A chart's CRDs count for their release."""
    answer = search(api, fleet, {leaf.ref.namespace or "default" for leaf in leaves})
    if answer.unseen:  # what could not be listed may be there all the same
        unfound = set(leaves) - {each.claim.leaf for each in answer.found}
        answer = replace(answer, found=[*answer.found, *_read_claims(api, fleet, unfound)])
    found = {each.claim.leaf: each for each in answer.of_leaves if each.claim.leaf in leaves}
    recordless = answer.of_recordless_releases
    for leaf in leaves:
        if marked := recordless.get(leaf.ref):
            found[leaf] = replace(marked, claim=replace(marked.claim, leaf=leaf))
    return found


def _read_claims(api: Api, fleet: str, leaves: Collection[LeafId]) -> Iterator[Marked]:
    for leaf in leaves:
        if live := _read_by_name(api, leaf):
            claims = claims_on_record(live, api.uid) if leaf.is_release else claims_on(live, api.uid)
            if claim := claims.get(claim_key(fleet, leaf)):
                yield Marked(claim, live)


def _read_by_name(api: Api, leaf: LeafId) -> Json | None:
    """Gives the leaf's object, or its release's newest record."""
    try:
        if not leaf.is_release:
            return api.get(leaf.ref)
        records = records_of(api, leaf.ref)
    except ApiError as error:
        if error.code != 403:
            raise
        return None  # a run that may not read it has not written it
    return records[-1].secret if records else None


def _revision(record: Json) -> int:
    return int(version) if (version := labels_of(record).get("version", "")).isdecimal() else 0


def _resources(api: Api, unseen: list[str]) -> list[Resource]:
    kinds: dict[tuple[str, str], Resource] = {}
    for api_version in api.discovery.api_versions():
        try:
            for resource in api.discovery.everything([api_version]):
                kinds.setdefault((api_version.rpartition("/")[0], resource.kind), resource)
        except ApiError as error:
            unseen.append(str(error))
    return [each for each in kinds.values() if each.kind != "Event"]


def _listed(
    api: Api, resource: Resource, selector: str, namespaces: Collection[str], unseen: list[str]
) -> Iterator[Json]:
    try:
        yield from api.list_resource(resource, "", selector)
    except ApiError as error:
        unseen.append(str(error))
        for namespace in namespaces if error.code == 403 and resource.namespaced else ():
            with suppress(ApiError):  # already reported for the whole cluster
                yield from api.list_resource(resource, namespace, selector)
