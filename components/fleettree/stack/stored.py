"""The resources' types, inputs and outputs, as stack state holds them. A stored format.

Manifests and terms are JSON text: Pulumi's own values would turn integers into floats and drop nulls,
and the file backend writes one string much faster than a tree.
"""

import json
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Literal, Self

from fleettree.documents.specs import Adopt
from fleettree.formats.json_text import Json, to_json
from fleettree.objects.kinds import Ref

PACKAGE = "fleettree"
FLEET, CLUSTER, PROFILE, PROVIDER, SHARED, MANIFEST, MANIFESTS, RELEASE, MARKER = (
    f"{PACKAGE}:index:{name}"
    for name in (
        "Fleet",
        "Cluster",
        "Profile",
        "InfraProvider",
        "SharedComponents",
        "Manifest",
        "Manifests",
        "Release",
        "Marker",
    )
)
STOCK = "kubernetes:"  # how the types of the stock plugin begin
ANNOUNCE = f"{PACKAGE}:index:announce"
ADDONS = "addons"  # the stack's output
# A claim is named by its URN, which a rename changes and an id could not follow.
RESOURCE_ID = "claim"

# A hook's input: a digest of its part, or the hooks that it runs at removal. It also flags one in `awaits`.
HOOK = "hook"
HOOK_ONLY = "hookOnly"  # an output: the resource's object exists only once the hook has run, if then

SIGNATURE_KEY = "4dabf18193072939515e22adb298388d"
SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"

# Inputs of an owner's first marker, which is saved before any of the owner's leaves is written.
ADDING = "adding"  # the leaves that the run creates
PROVIDERS = "providers"  # of a cluster in a shard
# Outputs that make the next run update a resource whose inputs are the same.
UNFINISHED = "unfinished"
REDO = "redo"  # a run that died may have changed the object
STALE = "stale"  # of a member of a bundle: the run failed before it got to these inputs
UNSETTLED = ("drift", UNFINISHED, REDO, STALE)
WRITTEN_AFTER = "writtenAfter"  # of a leaf: a digest of the pending creates that its last write came after
UNREADY = "unready"  # all was written, but the wait for the part's end failed

Role = Literal["", "ready", "control-plane", "protect", "unfinished", "identity", "outcome"]


@dataclass(frozen=True)
class Secret:
    """An input that state must hold encrypted."""

    value: Any = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class ResourceSettings:
    """How a leaf or marker is to be treated. Defaults are left out of state, so they must never change."""

    part: str = ""  # the title of its document, such as "Profile core"
    cluster: Json | None = None  # where the owner's cluster's credentials are
    management: Json | None = None
    adopt: Adopt = "never"
    timeout: str = "5m"
    delete_timeout: str = "5m"
    keep_when: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    implicit: bool = False
    wait: bool = False  # in place, not at the end of its part
    defined: bool = False  # retiring the cluster deletes it
    # Only markers have these.
    owner: str = ""
    role: Role = ""
    delivery: str = ""

    def text(self) -> str:
        changed = {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}
        return to_json({_STORED_AS.get(name, name): value for name, value in changed.items()})

    @classmethod
    @lru_cache(1024)
    def parse(cls, text: str) -> Self:
        stored = json.loads(text)
        return cls(
            **{name: stored[key] for name in _DEFAULTS if (key := _STORED_AS.get(name, name)) in stored}
        )


_STORED_AS = {"keep_when": "spare"}
_DEFAULTS = {each.name: getattr(ResourceSettings(), each.name) for each in fields(ResourceSettings)}


def recorded_outputs(outputs: Json) -> Json:
    """Leaves out the live manifest, which a refresh adds only to show it. It may be secret."""
    return {key: value for key, value in outputs.items() if key != "manifest"}


Recorded = dict[Ref, tuple[str, str]]  # each object's API version and UID


def recorded_objects(outputs: Json) -> Recorded:
    """Reads the objects that state knows of, which matters when Helm's record is lost."""
    rows = json.loads(outputs.get("objects") or "[]")
    return {
        Ref(api_version.rpartition("/")[0], kind, namespace, name): (api_version, uid)
        for api_version, kind, namespace, name, uid in rows
    }


def sealed_values(values: Json) -> Json:
    """Helm values with each one secret, so that a preview names what changed and shows none of it."""
    return {
        key: sealed_values(value) if isinstance(value, dict) and value else Secret(to_json(value))
        for key, value in values.items()
    }


def release_in(inputs: Json) -> Json:
    def unseal(values: Json) -> Json:
        return {
            key: unseal(each) if isinstance(each, dict) else json.loads(each) for key, each in values.items()
        }

    return dict(json.loads(inputs["release"])) | {"values": unseal(inputs.get("values", {}))}


def revealed(value: Any) -> Any:
    """Inputs without their secret wrappers, whether those are ours or the engine's."""
    if isinstance(value, Secret):
        return revealed(value.value)
    if not isinstance(value, dict):
        return value
    if value.get(SIGNATURE_KEY) == SECRET_SIGNATURE:
        return revealed(value["value"])
    return {key: revealed(each) for key, each in value.items()}


def with_secrets(value: Any) -> Any:
    """Puts our wrapper round each secret of an exported state."""
    if not isinstance(value, dict):
        return value
    if value.get(SIGNATURE_KEY) == SECRET_SIGNATURE:
        return Secret(with_secrets(json.loads(value["plaintext"])))
    return {key: with_secrets(each) for key, each in value.items()}
