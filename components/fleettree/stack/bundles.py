"""A bundle is one `Manifests` resource that holds many leaves, its members. A stored format.

The state has a digest of each member's manifest, and not the text. Unpacked, a member has the inputs and
outputs that a `Manifest` resource would have, so all else treats the two alike.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast
from urllib.parse import quote, unquote

from fleettree.formats.json_text import Json, to_json
from fleettree.objects.kinds import Ref, with_metadata
from fleettree.ownership.leaves import MANAGEMENT, LeafId, LeafTarget, Owner, escape
from fleettree.ownership.marks import claim_key
from fleettree.stack import stored
from fleettree.stack.stored import ResourceSettings, Secret

OBJECTS = "objects"
SECRET_OBJECTS = "secretObjects"  # even a digest would let a short secret be guessed
# A member's inputs.
DIGEST = "contentDigest"
IS_SECRET = "isSecret"
# A member's output: a digest of the fields that were written, by which a refresh sees drift.
SEEN = "seen"

_HIDDEN = "(secret)"


class Entry(NamedTuple):
    """What the state is to know of a manifest."""

    leaf: LeafId
    api_version: str
    digest: str
    secret: bool
    fields: Json  # those of the manifest that decide how it is removed
    terms: Json  # those of its settings that differ from the bundle's


class Member(NamedTuple):
    leaf: LeafId
    step: int  # the members of one step are written side by side
    inputs: Json


def pack_inputs(steps: Sequence[Sequence[Entry]]) -> Json:
    """Lists each step's objects by kind and name, in a form that reads well in a preview."""
    listed: list[dict[str, Json]] = []
    secrets: Json = {}
    for step in steps:
        listed.append({})
        for entry in step:
            record = _record_of(entry)
            if entry.secret:
                secrets[_short_name(entry.leaf)], record = record, _HIDDEN
            listed[-1].setdefault(_heading_of(entry), {})[_name_of(entry.leaf.ref)] = record
    return {OBJECTS: to_json(listed)} | ({SECRET_OBJECTS: Secret(to_json(secrets))} if secrets else {})


def _heading_of(entry: Entry) -> str:
    target = entry.leaf.target
    kind = f"{quote(entry.api_version)} {escape(entry.leaf.ref.kind)}"
    return kind if target == "cluster" else f"{kind} {target}"


def _name_of(ref: Ref) -> str:
    name = quote(ref.name, safe=":")
    return f"{escape(ref.namespace)}/{name}" if ref.namespace else name


def _record_of(entry: Entry) -> str | Json:
    extras = {key: value for key, value in (("fields", entry.fields), ("terms", entry.terms)) if value}
    return extras | {"digest": entry.digest} if extras else entry.digest


def _short_name(leaf: LeafId) -> str:
    """It is the same after the leaf's cluster is renamed."""
    return hashlib.sha256(
        f"{leaf.target} {_name_of(leaf.ref)} {leaf.ref.group} {leaf.ref.kind}".encode()
    ).hexdigest()[:12]


def _listed(inputs: Json) -> Iterator[tuple[int, LeafId, str, Any]]:
    owner = Owner.parse(ResourceSettings.parse(inputs["terms"]).owner)
    for step, kinds in enumerate(json.loads(inputs[OBJECTS])):
        for heading, records in kinds.items():
            api_version, kind, target, *_ = (*map(unquote, heading.split(" ")), "cluster")
            for name, record in records.items():
                namespace, _, plain_name = map(unquote, name.rpartition("/"))
                ref = Ref(api_version.rpartition("/")[0], kind, namespace, plain_name)
                yield step, LeafId(owner, cast(LeafTarget, target), ref), api_version, record


def leaves_in(inputs: Json) -> list[LeafId]:
    return [leaf for _, leaf, _, _ in _listed(inputs)]


def members_of(inputs: Json) -> list[Member]:
    """The inputs must have no secret wrappers."""
    secrets = json.loads(inputs.get(SECRET_OBJECTS, "{}"))
    shared = {"kubeconfigs": inputs["kubeconfigs"]} if "kubeconfigs" in inputs else {}
    members = []
    for step, leaf, api_version, public in _listed(inputs):
        record = secrets[_short_name(leaf)] if public == _HIDDEN else public
        record = {"digest": record} if isinstance(record, str) else record
        own = {
            "manifest": json.dumps(_stub(leaf.ref, api_version, record.get("fields", {}))),
            "terms": _terms(inputs["terms"], json.dumps(record.get("terms", {}))),
            DIGEST: record["digest"],
            IS_SECRET: public == _HIDDEN,
        }
        members.append(Member(leaf, step, shared | own))
    return members


def _stub(ref: Ref, api_version: str, fields: Json) -> Json:
    manifest: Json = {"metadata": {}} | fields | {"apiVersion": api_version, "kind": ref.kind}
    return with_metadata(manifest, name=ref.name, namespace=ref.namespace or None)


@lru_cache(1024)
def _terms(common: str, own: str) -> str:
    return replace(ResourceSettings.parse(common), owner="", **json.loads(own)).text()


def pack_outputs(fleet: str, owner: Owner, outputs: Mapping[LeafId, Json]) -> Json:
    """Gives each member one line, and leaves out what can be worked out again."""
    packed: Json = {"claimedAs": f"{fleet} {owner}"}
    lines = []
    for leaf, own in outputs.items():
        if not own:
            continue
        packed.setdefault(_cluster_key(leaf), own["cluster"])
        usual = {"cluster": packed[_cluster_key(leaf)], "claim": claim_key(fleet, leaf)}
        rest = {key: value for key, value in own.items() if usual.get(key) != value}
        words = [_short_name(leaf), rest.pop("uid", "-"), rest.pop(SEEN, "-")]
        lines.append(" ".join([*words, to_json(rest)] if rest else words))
    return packed | {"members": "\n".join(lines)}


def _cluster_key(leaf: LeafId) -> str:
    return "management" if leaf.cluster == MANAGEMENT else "cluster"


def outputs_of(packed: Json, leaves: Iterable[LeafId]) -> dict[LeafId, Json]:
    """Has only the members that some run has got to."""
    lines = dict(line.split(" ", 1) for line in packed.get("members", "").split("\n") if line)
    fleet, _, owner = packed.get("claimedAs", "").partition(" ")
    found = {}
    for leaf in leaves:
        if (line := lines.get(_short_name(leaf))) is None:
            continue
        uid, seen, *rest = line.split(" ", 2)
        own = {
            "cluster": packed[_cluster_key(leaf)],
            "claim": claim_key(fleet, LeafId(Owner.parse(owner), leaf.target, leaf.ref)),
        }
        own |= {key: value for key, value in (("uid", uid), (SEEN, seen)) if value != "-"}
        own |= json.loads(rest[0]) if rest else {}
        found[leaf] = own | ({stored.REDO: True} if packed.get(stored.REDO) else {})
    return found
