"""Hands a Layout to the Pulumi engine."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

import pulumi

from fleettree.errors import FleetError, describe, some
from fleettree.plugin import stored
from fleettree.plugin.stored import Secret
from fleettree.tree.continuity import base_key
from fleettree.tree.graph import control_plane_key
from fleettree.tree.layout import Layout
from fleettree.tree.nodes import Key, Node

MakeComponent = Callable[[Node, pulumi.ResourceOptions], pulumi.Resource]


class Registration:
    def __init__(self, layout: Layout, make_component: MakeComponent) -> None:
        self._layout, self._make_component = layout, make_component
        self.resources: dict[Key, pulumi.Resource] = {}
        self._by_base_key: dict[Key, pulumi.Resource] = {}
        self._waves: dict[tuple[Key, ...], asyncio.Future[str | None]] = {}
        self._arrivals: dict[str, asyncio.Future[Mapping[Key, Node] | None]] = {}

    def register(self) -> None:
        for warning in describe(self._layout.warnings):
            pulumi.warn(warning)
        arguments = {
            "project": pulumi.get_project(),
            "stack": pulumi.get_stack(),
            "intent": self._layout.intent.text(),
        }
        pulumi.runtime.invoke(stored.ANNOUNCE, arguments)
        for node in self._layout.nodes:
            options = pulumi.ResourceOptions(
                parent=self.resources[node.parent] if node.parent else None,
                depends_on=[self.resources[key] for key in node.after],
                aliases=[pulumi.Alias(name=node.alias)] if node.alias else None,
            )
            make = self._make_custom if node.key.is_custom else self._make_component
            self.resources[node.key] = self._by_base_key[base_key(node.key)] = make(node, options)

    def _make_custom(self, node: Node, options: pulumi.ResourceOptions) -> pulumi.Resource:
        inputs = _as_outputs(node.inputs)
        if not pulumi.runtime.is_dry_run():
            if node.earlier_wave:
                inputs["refuse"] = self._verdict_on(node.earlier_wave)
            if node.awaits_cluster:
                inputs = {name: self._input_once_up(node, name) for name in inputs}
        return pulumi.CustomResource(node.key.type, node.key.name, inputs, options)

    def _verdict_on(self, wave: tuple[Key, ...]) -> asyncio.Future[str | None]:
        async def verdict() -> str | None:
            failed = [key.name.partition("/")[0] for key in wave if not await _succeeded(self.resources[key])]
            return f"held back: the rollout has stopped at {some(failed)}" if failed else None

        if wave not in self._waves:
            self._waves[wave] = asyncio.ensure_future(verdict())
        return self._waves[wave]

    async def _input_once_up(self, node: Node, name: str) -> Any:
        cluster = str(node.owner)
        if cluster not in self._arrivals:
            self._arrivals[cluster] = asyncio.ensure_future(self._arrival(cluster))
        nodes = await self._arrivals[cluster]
        # If the cluster did not come up the engine skips this resource, whatever its inputs.
        return _as_outputs((nodes[base_key(node.key)] if nodes else node).inputs.get(name))

    async def _arrival(self, cluster: str) -> Mapping[Key, Node] | None:
        gate = self._by_base_key.get(control_plane_key(cluster))
        if gate is None:
            raise pulumi.RunError(f"cluster.live needs {cluster} to have a connection, to know when it is up")
        if not await _succeeded(gate):
            return None
        try:
            nodes = {node.key: node for node in await asyncio.to_thread(self._layout.once_up, cluster)}
        except FleetError as error:
            raise pulumi.RunError(str(error)) from None
        expected = {
            node.key for node in self._layout.nodes if node.key.is_leaf and str(node.owner) == cluster
        }
        if expected != {key for key, node in nodes.items() if key.is_leaf and str(node.owner) == cluster}:
            raise pulumi.RunError(
                f"cluster.live decides which objects {cluster} gets, which could not be planned before it "
                "existed. It exists now: run `up` again."
            )
        return nodes


async def _succeeded(marker: pulumi.Resource) -> bool:
    """The outputs of a resource that failed, or was skipped, are unknown."""
    terms: pulumi.Output[str] = vars(marker)["terms"]
    return await terms.is_known()


def _as_outputs(value: Any) -> Any:
    if isinstance(value, Secret):
        return pulumi.Output.secret(value.value)
    return {key: _as_outputs(each) for key, each in value.items()} if isinstance(value, dict) else value
