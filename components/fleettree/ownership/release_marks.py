"""Claims on a Helm release. A stored format.

They are labels on its storage Secrets, because Helm writes labels together with a new revision and
drops annotations whenever it rewrites one.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref, labels_of
from fleettree.ownership.leaves import LeafId, LeafTarget, Owner, OwnerKind
from fleettree.ownership.marks import (
    CLAIM_PREFIX,
    FLEET_LABEL,
    Adopted,
    Claim,
    KeepWhen,
    encode,
    metadata_patch,
    writers_of,
)

# What fleettree installed, and as which revision: Helm copies both onto an upgrade made by hand.
DIGEST_LABEL = "fleettree.dev/digest"
REVISION_LABEL = "fleettree.dev/revision"

_RELEASE_NAME = "meta.helm.sh/release-name"
_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
_KEEP_WHEN_BY_INITIAL = {keep_when[0]: keep_when for keep_when in KeepWhen}


def labels_for(claims: Iterable[Claim]) -> dict[str, str]:
    labels = {}
    for claim in claims:
        owner = claim.leaf.owner
        keep_when = "".join(sorted(each[0] for each in claim.keep_when))
        labels[FLEET_LABEL] = claim.fleet
        labels[claim.key] = claim.cluster_uid
        labels[f"{claim.key}.owner"] = owner.name
        labels[f"{claim.key}.terms"] = ".".join(
            (owner.kind, claim.adopted, keep_when, claim.shard, claim.leaf.target)
        )
    return labels


def release_of_record(secret: Json) -> Ref:
    return Ref.release(secret["metadata"]["namespace"], labels_of(secret).get("name", ""))


def claims_on_record(secret: Json, cluster_uid: str) -> dict[str, Claim]:
    """The genuine claims: a key is a digest of the release's name, so it fits no other release."""
    labels = labels_of(secret)
    claims = (
        _decode(key, labels, release_of_record(secret))
        for key, value in labels.items()
        if key.startswith(CLAIM_PREFIX) and value == cluster_uid
    )
    return {claim.key: claim for claim in claims if claim}


def _decode(key: str, labels: dict[str, str], release: Ref) -> Claim | None:
    try:
        kind, adopted, initials, shard, target = labels[f"{key}.terms"].split(".")
        leaf = LeafId(Owner(cast(OwnerKind, kind), labels[f"{key}.owner"]), cast(LeafTarget, target), release)
        keep_when = frozenset(_KEEP_WHEN_BY_INITIAL[initial] for initial in initials)
        claim = Claim(labels[FLEET_LABEL], leaf, labels[key], cast(Adopted, adopted), keep_when, shard)
    except (KeyError, ValueError):
        return None
    return claim if claim.key == key else None


def record_remarking(secret: Json, claims: Iterable[Claim]) -> Json:
    """The patch for one storage Secret. The annotations are a readable copy, as on any other object."""
    listed = list(claims)
    patch = metadata_patch(secret, labels_for(listed), {c.key: encode(c, Ref.of(secret)) for c in listed})
    if not listed and DIGEST_LABEL in labels_of(secret):
        patch["labels"] = patch.get("labels", {}) | {DIGEST_LABEL: None, REVISION_LABEL: None}
    return patch


def container_claim(release: Claim) -> Claim:
    """A release's claim on its chart's CRDs and Namespaces, which other owners may want too."""
    ref = release.leaf.ref
    return replace(release, leaf=LeafId(Owner("release", ref.name), "cluster", ref), shard="")


def release_named_on(live: Json) -> Ref | None:
    """The release that Helm itself says the object is part of; None if someone else wrote that."""
    annotations = live["metadata"].get("annotations") or {}
    writers = writers_of(live, _RELEASE_NAME)
    if _RELEASE_NAME not in annotations or (writers and not any("helm" in name.lower() for name in writers)):
        return None
    return Ref.release(annotations.get(_RELEASE_NAMESPACE, ""), annotations[_RELEASE_NAME])
