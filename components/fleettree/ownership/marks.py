"""The labels and annotations by which a live object says who claims it. A stored format."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from fleettree.formats.fields import LABEL_VALUE
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref, annotations_of, labels_of, with_metadata
from fleettree.ownership.leaves import LeafId

FLEET_LABEL = "fleettree.dev/fleet"
CLAIM_PREFIX = "claim.fleettree.dev/"
KEPT = "fleettree.dev/kept"
KEPT_BY = "fleettree.dev/kept-by"
ON_REMOVAL = "fleettree.dev/on-removal"
ON_IMMUTABLE = "fleettree.dev/on-immutable"

CONTENT_MANAGER = "fleettree"
CLAIMS_MANAGER = "fleettree-claims"

Adopted = Literal["", "keep", "own"]


class KeepWhen(StrEnum):
    """When a claim's object is to outlive the claim. A release's labels hold each by its first letter."""

    ON_MISMATCH = "mismatch"
    ON_RETIREMENT = "retirement"
    CRDS = "crds"
    NAMESPACES = "namespaces"
    DROPPED = "dropped"
    ALL_CRDS = "all-crds"
    FOLDER_CRDS = "folder-crds"
    IMPLIED_NAMESPACE = "implied-namespace"


@dataclass(frozen=True, slots=True)
class Claim:
    fleet: str
    leaf: LeafId
    cluster_uid: str
    adopted: Adopted = ""
    keep_when: frozenset[KeepWhen] = frozenset()
    shard: str = ""

    @property
    def key(self) -> str:
        return claim_key(self.fleet, self.leaf)


def claim_key(fleet: str, leaf: LeafId) -> str:
    return CLAIM_PREFIX + hashlib.sha256(f"{fleet} {leaf}".encode()).hexdigest()[:24]


def fleet_label(project: str, environment: str) -> str:
    """`project.environment` where that is a label and can be read only one way; else a digest, dotless."""
    plain = f"{project}.{environment}"
    if "." not in project and LABEL_VALUE.fullmatch(plain):
        return plain
    readable = re.sub(r"[^A-Za-z0-9]+", "-", plain).strip("-")[:46] or "fleet"
    return f"{readable}-{hashlib.sha256(f'{project}/{environment}'.encode()).hexdigest()[:16]}"


def is_mark(key: str) -> bool:
    return key.startswith(CLAIM_PREFIX) or key in (FLEET_LABEL, KEPT, KEPT_BY)


def encode(claim: Claim, on: Ref) -> str:
    fields = {
        "fleet": claim.fleet,
        "leaf": str(claim.leaf),
        "object": on.key,
        "cluster": claim.cluster_uid,
        "adopted": claim.adopted,
        "spare": sorted(claim.keep_when),
        "shard": claim.shard,
    }
    return json.dumps({key: value for key, value in fields.items() if value}, separators=(",", ":"))


def _decode(text: str, live: Json, cluster_uid: str) -> Claim | None:
    """None for a mark that is garbled, or that was written for another object or cluster."""
    try:
        fields = json.loads(text)
        if (fields["object"], fields["cluster"]) != (Ref.of(live).key, cluster_uid):
            return None
        keep_when = frozenset(map(KeepWhen, fields.get("spare", ())))
        leaf = LeafId.parse(fields["leaf"])
        return Claim(
            fields["fleet"], leaf, cluster_uid, fields.get("adopted", ""), keep_when, fields.get("shard", "")
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def writers_of(live: Json, annotation: str) -> set[str]:
    """The field managers of an annotation. Whoever copies an object becomes the manager of all of it."""
    return {
        entry.get("manager", "")
        for entry in live["metadata"].get("managedFields", ())
        if f"f:{annotation}" in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", {})
    }


def _written_by_fleettree(live: Json, annotation: str) -> bool:
    return not writers_of(live, annotation).isdisjoint({CONTENT_MANAGER, CLAIMS_MANAGER})


def claims_on(live: Json, cluster_uid: str, known_uid: str = "") -> dict[str, Claim]:
    """The genuine claims, by key. The UID in state vouches for marks whose writer the server forgot."""
    vouched = live["metadata"]["uid"] == known_uid
    return {
        key: claim
        for key, text in annotations_of(live).items()
        if key.startswith(CLAIM_PREFIX)
        and (claim := _decode(text, live, cluster_uid))
        and claim.key == key
        and (vouched or _written_by_fleettree(live, key))
    }


def kept_by(live: Json, cluster_uid: str) -> Claim | None:
    """The last claim on an object that was kept."""
    if not _written_by_fleettree(live, KEPT_BY):
        return None
    return _decode(annotations_of(live).get(KEPT_BY, ""), live, cluster_uid)


def why_kept(live: Json, cluster_uid: str) -> str | None:
    """The reason that an earlier run gave, or an earlier attempt whose reply was lost."""
    return annotations_of(live).get(KEPT, "an earlier run let it go") if kept_by(live, cluster_uid) else None


def marked(manifest: Json, claims: Iterable[Claim]) -> Json:
    """The manifest with every claim on it, so that one owner's apply cannot drop another's."""
    labels, annotations = _marks(Ref.of(manifest), claims)
    return with_metadata(
        manifest, labels=labels_of(manifest) | labels, annotations=annotations_of(manifest) | annotations
    )


def remarking(live: Json, claims: Iterable[Claim]) -> Json:
    """The metadata patch after which exactly these claims are on the object; empty if they are already."""
    return metadata_patch(live, *_marks(Ref.of(live), claims))


def keeping(live: Json, last: Claim, reason: str) -> Json:
    return metadata_patch(live, {}, {KEPT: reason, KEPT_BY: encode(last, Ref.of(live))})


def _marks(on: Ref, claims: Iterable[Claim]) -> tuple[dict[str, str], dict[str, str]]:
    listed = list(claims)
    labels = {FLEET_LABEL: listed[0].fleet} if listed else {}
    return labels, {claim.key: encode(claim, on) for claim in listed}


def metadata_patch(live: Json, labels: dict[str, str], annotations: dict[str, str]) -> Json:
    patch = {
        "labels": _changes(labels_of(live), labels),
        "annotations": _changes(annotations_of(live), annotations),
    }
    return {field: changes for field, changes in patch.items() if changes}


def _changes(present: dict[str, str], wanted: dict[str, str]) -> dict[str, str | None]:
    stale = {key: None for key in present if is_mark(key) and key not in wanted}
    return stale | {key: value for key, value in wanted.items() if present.get(key) != value}
