"""Hands a PreparedRun to the Pulumi engine."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import pulumi

from fleettree.errors import FleetError, describe
from fleettree.formats.json_text import Json
from fleettree.kube import waiting
from fleettree.ownership.leaves import MANAGEMENT, LeafId
from fleettree.stack import stored
from fleettree.stack.intent import Intent
from fleettree.stack.nodes import Key, Node, marker_key
from fleettree.stack.outcomes import removal_lines, write_outcomes
from fleettree.stack.stored import ResourceSettings, Secret
from fleettree.tree import sdk
from fleettree.tree.graph import control_plane_key, nodes_of
from fleettree.tree.preparing import PreparedRun, RunInputs
from fleettree.tree.program import Kubeconfigs, announcement
from fleettree.tree.stack_outputs import export_addons
from fleettree.tree.stock.leaves import StockLeaf, stock_leaves
from fleettree.tree.stock.providers import StockProviders

MakeComponent = Callable[[Node, pulumi.ResourceOptions], pulumi.Resource]


class Registration:
    """Whatever can be refused is refused by the constructor, which registers nothing."""

    def __init__(self, run_inputs: RunInputs, prepared: PreparedRun, kubeconfigs: Kubeconfigs) -> None:
        self.run_inputs, self._prepared, self._kubeconfigs = run_inputs, prepared, kubeconfigs
        self.resources: dict[Key, pulumi.Resource] = {}
        self._by_base_key: dict[Key, pulumi.Resource] = {}
        self._waves: dict[tuple[Key, ...], asyncio.Future[list[str]]] = {}
        self._gate_turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._arrivals: dict[str, asyncio.Future[Mapping[Key, Node] | None]] = {}
        self.providers = StockProviders(run_inputs, kubeconfigs, self._anchor, sdk.succeeded)
        self._guarded = run_inputs.environment.fleet.spec.delivery == "guarded"
        self._stock = {} if self._guarded else stock_leaves(prepared.nodes, run_inputs, self.providers)

    def register(self, make_component: MakeComponent, fleet_options: pulumi.ResourceOptions | None) -> None:
        sdk.silence_tracing()
        for warning in describe(self._prepared.warnings):
            pulumi.warn(warning)
        self._tell_forecast()
        pulumi.runtime.invoke(stored.ANNOUNCE, announcement(intent=self._intent().text()))
        for node in self._prepared.nodes:
            options = pulumi.ResourceOptions(
                parent=self.resources[node.parent] if node.parent else None,
                depends_on=[self.resources[key] for key in node.after],
                aliases=[pulumi.Alias(name=node.alias)] if node.alias else None,
            )
            if node.key in self._stock:
                resource = self._make_stock(node, self._stock[node.key], options)
            elif node.key.is_custom:
                resource = self._make_custom(node, options)
            else:
                resource = make_component(node, options if node.parent else fleet_options or options)
            self.resources[node.key] = self._by_base_key[node.key.base] = resource
        if not self._guarded:
            self.providers.renew({MANAGEMENT, *self._cluster_nodes})
        # Only here, since a new output would show in the preview of a stack that has not changed.
        if self.run_inputs.environment.fleet.spec.granularity == "profile":
            export_addons(self._prepared, self.run_inputs, self._all_succeeded)

    def _intent(self) -> Intent:
        """A preview shows live values, and one may be a secret that the files no longer use."""
        intent = self._prepared.intent
        if not pulumi.runtime.is_dry_run():
            return intent
        configured = map(pulumi.runtime.get_config, pulumi.runtime.get_config_secret_keys_env())
        return replace(intent, secrets=sorted({*intent.secrets, *filter(None, configured)}))

    async def _all_succeeded(self, keys: Iterable[Key]) -> bool:
        return all([await sdk.succeeded(self.resources[key]) for key in keys])

    def _tell_forecast(self) -> None:
        """The engine shows which resources go, and a resource can go while its object stays."""
        options = self.run_inputs.options
        if options.outcomes:
            if pulumi.runtime.is_dry_run() and self._guarded:
                write_outcomes(options.outcomes, *self._prepared.forecast())
        elif lines := list(removal_lines(self._prepared.forecast())):
            pulumi.log.info("\n".join(lines))

    @cached_property
    def _cluster_nodes(self) -> dict[str, list[Node]]:
        """By today's name, which a paused cluster's nodes may not have yet. Its component comes first."""
        found: dict[str, list[Node]] = {}
        for node in self._prepared.nodes:
            if node.owner and node.owner.cluster:
                found.setdefault(self.run_inputs.names.today(node.owner.name), []).append(node)
        return found

    def last_markers(self, cluster: str) -> list[pulumi.Resource]:
        """What depends on these comes after all of the cluster, and goes before it."""
        nodes = self._cluster_nodes[cluster]
        needed = {key for node in nodes for key in node.after}
        return [self.resources[node.key] for node in nodes if node.key.is_custom and node.key not in needed]

    def _anchor(self, cluster: str) -> tuple[pulumi.Resource, pulumi.Resource | None]:
        if cluster == MANAGEMENT:
            return self.resources[self._prepared.nodes[0].key], None
        component = self._cluster_nodes[cluster][0].key
        gates = control_plane_key(component.name), marker_key(component, "start")
        return self.resources[component], next(filter(None, map(self._by_base_key.get, gates)), None)

    def _make_stock(self, node: Node, leaf: StockLeaf, options: pulumi.ResourceOptions) -> pulumi.Resource:
        provider = self.providers.of(LeafId.parse(node.key.name).cluster, adopting=leaf.adopting)
        merged = pulumi.ResourceOptions.merge(options, leaf.options(provider))
        return pulumi.CustomResource(leaf.type, node.key.name, _as_outputs(leaf.inputs), merged)

    def _make_custom(self, node: Node, options: pulumi.ResourceOptions) -> pulumi.Resource:
        inputs = _as_outputs(node.inputs)
        inputs.pop("kubeconfigs", None)
        if not pulumi.runtime.is_dry_run():
            if node.earlier_wave or node.gated_profile:
                inputs["refuse"] = asyncio.ensure_future(self._verdict_on(node))
            if node.awaits_cluster:
                inputs = {name: self._input_once_up(node, name) for name in inputs}
        if kubeconfigs := self._kubeconfigs_of(node):
            inputs["kubeconfigs"] = kubeconfigs
        return pulumi.CustomResource(node.key.type, node.key.name, inputs, options)

    def _kubeconfigs_of(self, node: Node) -> Json:
        """As Outputs, so that the resource depends on whatever gives them. A replayed node has its own."""
        replayed = node.inputs.get("kubeconfigs", {})
        carried = dict(_as_outputs(replayed))
        if self._kubeconfigs:
            settings = ResourceSettings.parse(node.inputs["terms"])
            if settings.cluster is not None and node.owner and node.owner.name in self._kubeconfigs:
                before = stored.revealed(replayed).get("cluster", "")
                carried["cluster"] = _never_null(self._kubeconfigs[node.owner.name], before)
            if settings.management is not None and MANAGEMENT in self._kubeconfigs:
                carried["management"] = self._kubeconfigs[MANAGEMENT]
        return carried

    async def _verdict_on(self, node: Node) -> str | None:
        wave = node.earlier_wave
        if wave not in self._waves:
            self._waves[wave] = asyncio.ensure_future(self._failed_among(wave))
        failed = await self._waves[wave]
        if not node.gated_profile:
            return (
                f"a change to {failed[0]} failed, so its removals wait for the next run" if failed else None
            )
        # A soak is long, and the threads are also those that register resources.
        async with self._gate_turns[node.gated_profile]:
            return await asyncio.to_thread(self._why_held, node, failed)

    async def _failed_among(self, markers: tuple[Key, ...]) -> list[str]:
        return [key.name.partition("/")[0] for key in markers if not await sdk.succeeded(self.resources[key])]

    def _why_held(self, node: Node, failed: list[str]) -> str | None:
        hide_secrets = self._prepared.intent.hide_secrets
        waiting.listener.set(lambda text: pulumi.log.info(hide_secrets(text), ephemeral=True))
        try:
            reason = self._prepared.gates.why_held(str(node.owner), node.gated_profile, failed)
        except FleetError as error:
            reason = f"held back: the earlier waves cannot be checked: {error}"
        return reason and hide_secrets(reason)

    async def _input_once_up(self, node: Node, name: str) -> Any:
        cluster = str(node.owner)
        if cluster not in self._arrivals:
            self._arrivals[cluster] = asyncio.ensure_future(self._arrival(cluster))
        nodes = await self._arrivals[cluster]
        # If the cluster did not come up the engine skips this resource, whatever its inputs.
        return _as_outputs((nodes[node.key.base] if nodes else node).inputs.get(name))

    async def _arrival(self, cluster: str) -> Mapping[Key, Node] | None:
        gate = self._by_base_key.get(control_plane_key(cluster))
        if gate is None:
            raise pulumi.RunError(f"cluster.live needs {cluster} to have a connection, to know when it is up")
        if not await sdk.succeeded(gate):
            return None
        try:
            plan = await asyncio.to_thread(self._prepared.once_up, cluster)
        except FleetError as error:
            raise pulumi.RunError(str(error)) from None
        nodes = {node.key: node for node in nodes_of(plan)}
        if _places_of(self._prepared.nodes, cluster) != _places_of(nodes.values(), cluster):
            raise pulumi.RunError(
                f"cluster.live decides which objects {cluster} gets, which could not be planned before it "
                "existed. It exists now: run `up` again."
            )
        await pulumi.runtime.invoke_async(
            stored.ANNOUNCE, announcement(texts=json.dumps(plan.texts.by_digest))
        )
        return nodes


def _places_of(nodes: Iterable[Node], cluster: str) -> dict[LeafId, Key]:
    return {leaf: node.key.base for node in nodes if str(node.owner) == cluster for leaf in node.leaves}


def _never_null(kubeconfig: pulumi.Output[str], otherwise: str) -> pulumi.Output[str]:
    """Outside a preview, a failed resource's output becomes a secret null, which the engine cannot read."""

    async def text() -> str:
        return await kubeconfig.future() or otherwise

    return kubeconfig if pulumi.runtime.is_dry_run() else sdk.secret_from(kubeconfig, text())


def _as_outputs(value: Any) -> Any:
    if isinstance(value, Secret):
        return pulumi.Output.secret(_as_outputs(value.value))
    return {key: _as_outputs(each) for key, each in value.items()} if isinstance(value, dict) else value
