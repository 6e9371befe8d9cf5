"""Edits a state before a run: adds recovered claims, and the markers that tell the next run if it died."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from fleettree.changes.deployed import DeployedLeaf
from fleettree.errors import Refused
from fleettree.formats.json_text import Json, to_json
from fleettree.kube.sources import KubeconfigSource
from fleettree.live.search import Marked
from fleettree.objects.stages import stage_of
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner, escape
from fleettree.planning.plan import Plan
from fleettree.runner.project import Project
from fleettree.stack import stored
from fleettree.stack.additions import additions_in, with_additions
from fleettree.stack.nodes import Key, Node, fleet_key, leaf_key, marker_key, owner_key
from fleettree.stack.pulumi_cli import pulumi
from fleettree.stack.state import State, key_of
from fleettree.stack.stored import ResourceSettings
from fleettree.tree.graph import FLEET_OWNER, nodes_of, profile_key, protect_marker
from fleettree.tree.inputs import keep_needed_sources, marker_inputs
from fleettree.tree.preparing import RunInputs

_PUBLIC_INPUTS = ("terms", stored.ADDING, stored.PROVIDERS)
_RECOVERED = "(recovered)"


def add_recovered_claims(
    project: Project,
    run_inputs: RunInputs,
    plan: Plan | None,
    unknown: Mapping[LeafId, Marked],
    inherited: Mapping[LeafId, DeployedLeaf],
    planned: Sequence[Node] = (),
) -> State:
    """The state with these claims in it, no pending operation of ours, and a marker that says "unfinished".

    Only a run that ends in order deletes that marker. The plan gives the claims that are still wanted
    their place in the tree, and so their order of removal. Each is a resource of its own, which the run can
    then hand to a bundle. `planned` are the nodes of a run that will save no checkpoints.
    """
    state, fleet = run_inputs.state, _fleet_key(run_inputs)
    found = {leaf_key(leaf): marked for leaf, marked in unknown.items()}
    wanted = list(_in_their_places(plan, unknown.keys(), fleet)) if plan and unknown else []
    placed = {leaf for node in wanted for leaf in node.leaves}
    unfinished = marker_inputs(FLEET_OWNER, ResourceSettings(role="unfinished"))
    nodes = [
        Node(key=fleet, parent=None, owner=None),
        *wanted,
        *_unwanted(run_inputs, fleet, sorted(sorted(unknown.keys() - placed), key=_rank)),
        Node(key=marker_key(fleet, "unfinished"), parent=fleet, owner=None, inputs=unfinished),
        *_signposts(run_inputs, fleet),
        *_early_notes(planned, state, fleet),
    ]
    writer = _Writer(project, state)
    for node in nodes:
        marked = found.get(node.key)
        inputs = _inputs(run_inputs, node, marked)
        if marked and (before := inherited.get(marked.claim.leaf)):
            inputs = _as_inherited(inputs, before)
        writer.add(replace(node, inputs=inputs), marked.outputs if marked else {})
    deployment = {"resources": writer.resources, "pending_operations": _pending_of_others(state)}
    return State({"version": 3} | state.exported | {"deployment": state.deployment | deployment})


def _fleet_key(run_inputs: RunInputs) -> Key:
    """The state's, which may be from before the Fleet was renamed."""
    today = fleet_key(escape(run_inputs.environment.fleet.name))
    return next((key for key in run_inputs.state.nodes if key.type == stored.FLEET), today)


def _in_their_places(plan: Plan, leaves: Set[LeafId], fleet: Key) -> Iterator[Node]:
    """Yields those of the leaves that the plan has, with their owners' components and markers."""
    owners = {leaf.owner for leaf in leaves}
    for node in nodes_of(plan, granularity="object"):
        if node.owner in owners and all(leaf in leaves for leaf in node.leaves):
            under_fleet = node.parent and node.parent.type == stored.FLEET
            yield replace(node, parent=fleet) if under_fleet else node


def _pending_of_others(state: State) -> list[Json]:
    pending = state.deployment.get("pending_operations") or ()
    return [each for each in pending if not each["resource"]["type"].startswith(f"{stored.PACKAGE}:")]


def _early_notes(planned: Sequence[Node], state: State, fleet: Key) -> Iterator[Node]:
    """What the owners' first markers say. A run without checkpoints would save those only at its end."""
    if adding := [each for node in planned for each in additions_in(node.inputs)]:
        inputs = with_additions(marker_inputs(FLEET_OWNER, ResourceSettings(role="unfinished")), adding)
        yield Node(
            key=marker_key(fleet, f"unfinished-{uuid.uuid4().hex[:8]}"),
            parent=fleet,
            owner=None,
            inputs=inputs,
        )
    for node in planned:
        if node.owner and node.key == protect_marker(node.owner).key and node.key not in state.nodes:
            yield replace(
                node, key=marker_key(fleet, f"protect/{node.owner}"), parent=fleet, owner=None, alias=None
            )


def _signposts(run_inputs: RunInputs, fleet: Key) -> Iterator[Node]:
    """Where a run may write that no leaf names yet. By the next run, that cluster's document may be gone."""
    connections, known = run_inputs.connections, {each.leaf.cluster for each in run_inputs.state.leaves}
    for name, source in connections.sources.items():
        exists_or_may = (
            name in connections.cluster_uids or source.secret or name in run_inputs.state.pending_clusters
        )
        if name != MANAGEMENT and name not in known and exists_or_may:
            settings = ResourceSettings(role="unfinished", cluster=source.stored())
            inputs = marker_inputs(Owner("cluster", name), settings)
            yield Node(key=marker_key(fleet, f"unfinished/{name}"), parent=fleet, owner=None, inputs=inputs)


def mark_for_redo(state: State, keys: Set[Key]) -> State:
    """The next run writes these again, even if their inputs are the same."""
    resources = [
        each | {"outputs": (each.get("outputs") or {}) | {stored.REDO: True}}
        if key_of(each["urn"]) in keys
        else each
        for each in state.resources
    ]
    return State(state.exported | {"deployment": state.deployment | {"resources": resources}})


def replace_state(project: Project, old: State, new: State) -> None:
    if State.export(project.root, project.stack).exported != old.exported:
        raise Refused("another run has changed the stack meanwhile. Run again.")
    pulumi(project.root, project.stack, "stack", "import", stdin=json.dumps(new.exported))


class _Rank(NamedTuple):
    """Sorts leaves in the order of their creation."""

    of_cluster: bool
    owner: Owner
    is_addon: bool
    stage: int


def _rank(leaf: LeafId) -> _Rank:
    return _Rank(bool(leaf.owner.cluster), leaf.owner, leaf.target != "definition", stage_of(leaf.ref))


def _unwanted(run_inputs: RunInputs, fleet: Key, leaves: Sequence[LeafId]) -> Iterator[Node]:
    """Claims that no document explains, ordered by kind alone, and removed before any provider."""
    provider_ends = _markers_of_providers(run_inputs.state)
    for owner, owned in groupby(leaves, lambda leaf: leaf.owner):
        component = owner_key(owner)
        yield Node(key=component, parent=fleet, owner=owner)
        after: tuple[Key, ...] = ()
        for rank, members in groupby(owned, _rank):
            parent = profile_key(owner.name, _RECOVERED) if owner.cluster and rank.is_addon else component
            gate = marker_key(parent, f"recovered-{uuid.uuid4().hex[:8]}")
            if not rank.is_addon:
                after += tuple(provider_ends)
            stage = [Node(key=leaf_key(leaf), parent=parent, owner=owner, after=(gate,)) for leaf in members]
            yield Node(key=parent, parent=component, owner=owner)
            yield Node(key=gate, parent=parent, owner=owner, inputs=marker_inputs(owner), after=after)
            yield from stage
            after = tuple(node.key for node in stage)
        if not owner.cluster:
            provider_ends += after


def _markers_of_providers(state: State) -> list[Key]:
    markers = (each.node for key, each in state.nodes.items() if key.type == stored.MARKER)
    return [node.key for node in markers if node.owner and not node.owner.cluster]


def _inputs(run_inputs: RunInputs, node: Node, marked: Marked | None) -> Json:
    """A leaf gets only what is needed to remove it. One that is still wanted then differs, and is updated."""
    if marked is None:
        return {key: value for key, value in node.inputs.items() if key in _PUBLIC_INPUTS}
    leaf = marked.claim.leaf
    cluster, management = (
        run_inputs.connections.sources.get(cluster_name) for cluster_name in (leaf.owner.name, MANAGEMENT)
    )
    base = ResourceSettings(
        cluster=_stored(cluster),
        management=_stored(management),
        delete_timeout=run_inputs.environment.fleet.spec.delete_timeout,
    )
    settings = (
        ResourceSettings.parse(node.inputs["terms"])
        if node.inputs
        else keep_needed_sources(base, {leaf.target})
    )
    inputs = {
        "terms": replace(settings, keep_when=sorted({*settings.keep_when, *marked.claim.keep_when})).text()
    }
    return inputs | marked.inputs(run_inputs.connections.connect)


def _as_inherited(inputs: Json, before: DeployedLeaf) -> Json:
    """No claim names its profile, which `keep: [dropped]` needs, or says that a release runs no hooks."""
    settings = ResourceSettings.parse(inputs["terms"])
    inputs = inputs | {"terms": replace(settings, part=settings.part or before.part).text()}
    if before.id.is_release and before.body and not before.body.get("hooks", True):
        inputs["release"] = to_json(json.loads(inputs["release"]) | {"hooks": False})
    return inputs


def _stored(source: KubeconfigSource | None) -> Json | None:
    return source.stored() if source else None


class _Writer:
    """Appends nodes to a state's resources, in the engine's own format."""

    def __init__(self, project: Project, state: State) -> None:
        self._project = project
        self.resources = list(state.resources)
        self._urns = {key: each.resource["urn"] for key, each in state.nodes.items()}
        self._holders = {leaf_key(leaf): each.holder for leaf, each in state.by_leaf.items()}
        fleet = next((urn for key, urn in self._urns.items() if key.type == stored.FLEET), "::")
        self._above = fleet.split("::")[-2].removesuffix(stored.FLEET)
        self._stack = self._only(
            "pulumi:pulumi:Stack", f"{project.name}-{project.stack_name}", {"custom": False}
        )["urn"]
        provider = self._only(
            f"pulumi:providers:{stored.PACKAGE}", "default", {"custom": True, "id": str(uuid.uuid4())}
        )
        self._provider = f"{provider['urn']}::{provider['id']}"

    def _only(self, type_: str, name: str, fields: Json) -> Json:
        if not any(each["type"] == type_ for each in self.resources):
            urn = Key(type_, name).urn(self._project.name, self._project.stack_name)
            self.resources.append({"urn": urn, "type": type_} | fields)
        return next(each for each in self.resources if each["type"] == type_)

    def add(self, node: Node, outputs: Json) -> None:
        if node.key in self._urns:
            return
        self._urns[node.key] = urn = node.key.urn(self._project.name, self._project.stack_name, self._above)
        after = dict.fromkeys(self._holders.get(key, key) for key in node.after)
        resource = {
            "urn": urn,
            "type": node.key.type,
            "custom": node.key.is_custom,
            "parent": self._urns[node.parent] if node.parent else self._stack,
            "dependencies": [self._urns[key] for key in after if key in self._urns],
        }
        custom = {
            "id": stored.RESOURCE_ID,
            "provider": self._provider,
            "inputs": node.inputs,
            "outputs": outputs,
        }
        self.resources.append(resource | (custom if node.key.is_custom else {}))
