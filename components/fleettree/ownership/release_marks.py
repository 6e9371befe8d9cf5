"""Claims on a Helm release, and the marks on its objects. A stored format.

The claims are labels on its storage Secrets, because Helm copies labels to a revision made by hand and
drops annotations whenever it rewrites one.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref, annotations_of, labels_of, with_metadata
from fleettree.ownership.leaves import LeafId, LeafTarget, Owner, OwnerKind
from fleettree.ownership.marks import (
    CLAIM_PREFIX,
    FLEET_LABEL,
    Adopted,
    Claim,
    KeepWhen,
    encode,
    metadata_patch,
)

# What fleettree installed, and as which revision: Helm copies both onto an upgrade made by hand.
DIGEST_LABEL = "fleettree.dev/digest"
REVISION_LABEL = "fleettree.dev/revision"

# A chart's objects are written under Helm's own name, so that `helm rollback` meets no conflict.
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGED_BY_HELM = f"{MANAGED_BY}=Helm"  # as a selector
HELM_MANAGER = "helm"
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
HOOK_OF = "fleettree.dev/hook-of"
TAKEN_FROM = "fleettree.dev/taken-from"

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


def as_member(manifest: Json, release: Ref, givers: Iterable[Ref] = ()) -> Json:
    """Marks an object as Helm does. `givers` are the releases that had it before, and may want it back."""
    annotations = {RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace}
    if names := ",".join(map(_written, givers)):
        annotations[TAKEN_FROM] = names
    return with_metadata(
        manifest,
        labels=labels_of(manifest) | {MANAGED_BY: "Helm"},
        annotations=annotations_of(manifest) | annotations,
    )


def as_hook(manifest: Json, release: Ref) -> Json:
    """Helm puts no mark on a hook, so this one is ours."""
    return with_metadata(manifest, annotations=annotations_of(manifest) | {HOOK_OF: _written(release)})


def releases_in(live: Json, annotation: str) -> list[Ref]:
    """Reads HOOK_OF or TAKEN_FROM."""
    names = filter(None, annotations_of(live).get(annotation, "").split(","))
    return [Ref.release(*name.split("/", 1)) for name in names if "/" in name]


def _written(release: Ref) -> str:
    return f"{release.namespace}/{release.name}"
