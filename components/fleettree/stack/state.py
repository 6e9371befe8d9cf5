"""The stack's state, as `pulumi stack export` gives it."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from fleettree.changes.deployed import Deployed, DeployedOwner
from fleettree.documents.environment import split_stack
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.sources import KubeconfigSource
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.ownership.marks import KeepWhen
from fleettree.stack import bundles, stored
from fleettree.stack.additions import Addition, additions_in
from fleettree.stack.nodes import Key, Node, owner_named_by, starts_owner
from fleettree.stack.pulumi_cli import pulumi
from fleettree.stack.resources import Stored
from fleettree.stack.stored import ResourceSettings, Secret, with_secrets

_LEAF_NAME = re.compile(r"[^/]+/(cluster|management|definition)(/[^/]*){4}")


class State:
    def __init__(self, exported: Json | None = None) -> None:
        self.exported = exported or {}
        self.deployment: Json = self.exported.get("deployment") or {}
        self.resources: list[Json] = self.deployment.get("resources") or []
        self.nodes: dict[Key, Stored] = {}
        for resource in self.resources:
            if (key := key_of(resource["urn"])) and key.type.startswith(f"{stored.PACKAGE}:"):
                self.nodes[key] = Stored(self._node(key, resource), resource)

    @classmethod
    def export(cls, root: Path, stack: str) -> Self:
        return cls(json.loads(pulumi(root, stack, "stack", "export", "--show-secrets")))

    def _node(self, key: Key, resource: Json) -> Node:
        parent = key_of(resource.get("parent", ""))
        above = self.nodes.get(parent) if parent else None
        return Node(
            key=key,
            parent=parent,
            owner=owner_named_by(key) or (above.node.owner if above else None),
            inputs=_stock_inputs(key, resource)
            if resource["type"].startswith(stored.STOCK)
            else with_secrets(resource.get("inputs") or {}),
            after=tuple(found for urn in resource.get("dependencies") or () if (found := key_of(urn))),
            members=_members_of(key, resource),
        )

    @cached_property
    def records(self) -> list[Stored]:
        """Every record of a leaf, the newest first. A leaf has two while a hand-over is unfinished."""
        found: list[Stored] = []
        for key, each in self.nodes.items():
            if key.is_leaf:
                found.append(each)
            elif key.holds_leaves:
                found += each.members()
        return found

    @cached_property
    def by_leaf(self) -> dict[LeafId, Stored]:
        newest: dict[LeafId, Stored] = {}
        for each in self.records:
            newest.setdefault(each.leaf, each)
        return newest

    @cached_property
    def leaves(self) -> list[Stored]:
        return list(self.by_leaf.values())

    @cached_property
    def owners(self) -> set[Owner]:
        return {each.node.owner for each in self.nodes.values() if each.node.owner}

    def holds(self, *names: LeafId) -> bool:
        """Whether it has a leaf of one of these names, which has reached its cluster."""
        found = (self.by_leaf.get(name) for name in names)
        return any(each and "cluster" in each.outputs for each in found)

    def markers(self, role: stored.Role) -> list[Stored]:
        return [
            each
            for key, each in self.nodes.items()
            if key.type == stored.MARKER and each.settings.role == role
        ]

    @cached_property
    def cluster_uids(self) -> dict[str, str]:
        """The kube-system UID of each cluster that has been written to."""
        waited = {
            MANAGEMENT if each.settings.cluster is None else each.settings.owner: each.outputs["cluster"]
            for each in (*self.markers("control-plane"), *self.markers("identity"))
            if each.outputs
        }
        return waited | {
            each.leaf.cluster: each.outputs["cluster"] for each in self.leaves if "cluster" in each.outputs
        }

    @cached_property
    def sources(self) -> dict[str, KubeconfigSource]:
        # A run that was cut short may have written to a cluster of which only a marker is recorded.
        found = {
            each.settings.owner: KubeconfigSource(**each.settings.cluster)
            for key, each in self.nodes.items()
            if key.type == stored.MARKER and each.settings.cluster
        }
        for each in self.leaves:
            handed = stored.revealed(each.node.inputs.get("kubeconfigs", {}))
            if each.settings.cluster is not None:
                found[each.leaf.owner.name] = KubeconfigSource(
                    **each.settings.cluster, text=handed.get("cluster")
                )
            if each.settings.management is not None:
                found[MANAGEMENT] = KubeconfigSource(
                    **each.settings.management, text=handed.get("management")
                )
        return found

    @cached_property
    def deployed(self) -> Deployed:
        # A destroy that failed may have taken the fleet's marker and left the leaves.
        deliveries = {each.settings.delivery for each in self.markers("")} - {""}
        deliveries |= {each.settings.delivery or "guarded" for each in self.leaves}
        leaves = {each.leaf: each.deployed for each in self.leaves}
        return Deployed(leaves=leaves, owners=self.deployed_owners, deliveries=frozenset(deliveries))

    @cached_property
    def deployed_owners(self) -> dict[Owner, DeployedOwner]:
        protected = {Owner.parse(each.settings.owner) for each in self.markers("protect")}
        return {
            owner: DeployedOwner(protected=owner in protected, providers=self._providers_of(owner))
            for owner in self.owners | protected
        }

    def _providers_of(self, owner: Owner) -> frozenset[str] | None:
        """A cluster's first marker has edges to its providers or, in a shard, their names."""
        start = self._start_markers.get(owner)
        if start is None or not owner.cluster:
            return frozenset()
        if stored.PROVIDERS in start.node.inputs:
            return frozenset(start.node.inputs[stored.PROVIDERS].split())
        if split_stack(start.resource["urn"].split("::")[0])[1]:
            return None
        needed = (self.nodes[key].node.owner for key in start.node.after if key in self.nodes)
        return frozenset(each.name for each in needed if each and each.kind == "provider")

    @cached_property
    def _start_markers(self) -> dict[Owner | None, Stored]:
        return {each.node.owner: each for each in self.markers("") if starts_owner(each.node.key)}

    @cached_property
    def additions(self) -> list[Addition]:
        """Those of all markers. A run without checkpoints notes its own on a marker of the fleet."""
        return [addition for each in self.nodes.values() for addition in additions_in(each.node.inputs)]

    @cached_property
    def announced(self) -> set[LeafId]:
        """The leaves that this state's runs have set out to create."""
        return {*(each.leaf for each in self.additions), *self.pending_leaves()}

    @cached_property
    def unrecorded(self) -> dict[Key, list[Addition]]:
        """By marker, what a run set out to create and did not record. It may have died after the write."""
        found = {
            key: [
                addition for addition in additions_in(each.node.inputs) if addition.leaf not in self.by_leaf
            ]
            for key, each in self.nodes.items()
            if starts_owner(key)
        }
        return {key: additions for key, additions in found.items() if additions}

    def pending_leaves(
        self, operations: Collection[str] = ("creating", "updating", "deleting")
    ) -> set[LeafId]:
        """Lists those that a run was working on when it died."""
        return {leaf for _, leaf in self.pending(operations)}

    def pending(self, operations: Collection[str]) -> Iterator[tuple[Key, LeafId]]:
        """Yields each leaf of these unfinished operations, with the resource that the operation was for."""
        for each in self.deployment.get("pending_operations") or ():
            key = key_of(each["resource"]["urn"])
            if key and each["type"] in operations:
                leaves = [key.leaf] if key.is_leaf else _members_of(key, each["resource"])
                yield from ((key, leaf) for leaf in leaves)

    @property
    def cut_short(self) -> bool:
        """Whether a run ended without recording all that it did."""
        pending = self.deployment.get("pending_operations") or ()
        ours = any(each["resource"]["type"].startswith(f"{stored.PACKAGE}:") for each in pending)
        return ours or bool(self.markers("unfinished"))

    @cached_property
    def pending_clusters(self) -> set[str]:
        """Those that a run was writing to, or was about to, when it was cut short."""
        signposted = {each.settings.owner for each in self.markers("unfinished") if each.settings.cluster}
        return signposted | {leaf.cluster for leaf in self.pending_leaves()}

    @property
    def outputs(self) -> Json:
        """The stack's own."""
        stacks = (each for each in self.resources if each["type"] == "pulumi:pulumi:Stack")
        return next(stacks, {}).get("outputs") or {}

    @property
    def has_other_resources(self) -> bool:
        """Such as the user's own, which carry no marks."""
        known = (f"{stored.PACKAGE}:", "pulumi:pulumi:Stack", f"pulumi:providers:{stored.PACKAGE}")
        return not all(each["type"].startswith(known) for each in self.resources)


def key_of(urn: str) -> Key | None:
    types, _, name = urn.split("::", 2)[-1].partition("::")
    _, found, below = types.partition(stored.FLEET)
    above, _, type_ = below.rpartition("$")
    if type_.startswith(stored.STOCK) and _LEAF_NAME.fullmatch(name):
        below = f"{above}${stored.RELEASE if LeafId.parse(name).is_release else stored.MANIFEST}"
    return Key(found + below, name) if found else None


def _members_of(key: Key, resource: Json) -> tuple[LeafId, ...]:
    return tuple(bundles.leaves_in(resource["inputs"])) if key.type == stored.MANIFESTS else ()


def _stock_inputs(key: Key, resource: Json) -> Json:
    """As much as the guards ask of a leaf."""
    parent = resource["parent"].rpartition("::")[2]
    settings = ResourceSettings(
        part=f"Profile {unquote(parent.partition('/')[2])}" if stored.PROFILE in key.types else "",
        keep_when=sorted(KeepWhen) if resource.get("retainOnDelete") else [],
        delivery="pulumi-kubernetes",
    )
    manifest = to_json(stored.revealed(with_secrets(resource["inputs"])))
    return {"terms": settings.text()} | (
        {"manifest": Secret(manifest)} if key.type == stored.MANIFEST else {}
    )
