"""The instances of the stock Kubernetes plugin: one for each cluster, made when something first needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pulumi

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.kube import kubeconfig
from fleettree.kube.sources import KubeconfigSource, kubeconfig_sources
from fleettree.ownership.leaves import MANAGEMENT, Owner, describe_cluster
from fleettree.stack import stored
from fleettree.stack.state import key_of
from fleettree.stack.stored import with_secrets
from fleettree.tree.preparing import RunInputs
from fleettree.tree.program import Kubeconfigs

if TYPE_CHECKING:
    import pulumi_kubernetes

_TYPE = "pulumi:providers:kubernetes"
# The stock plugin takes over existing objects for all of an instance's resources or for none.
ADOPTING = "/adopting"

# A cluster's component, and the marker after which its kubeconfig can be read.
Anchor = Callable[[str], tuple[pulumi.Resource, pulumi.Resource | None]]


class StockProviders:
    def __init__(
        self,
        run_inputs: RunInputs,
        kubeconfigs: Kubeconfigs,
        anchor: Anchor,
        succeeded: Callable[[pulumi.Resource], Awaitable[bool]],
    ) -> None:
        self._run_inputs, self._kubeconfigs, self._anchor, self._succeeded = (
            run_inputs,
            kubeconfigs,
            anchor,
            succeeded,
        )
        self._made: dict[tuple[str, bool], pulumi_kubernetes.Provider] = {}

    @cached_property
    def _sources(self) -> dict[str, KubeconfigSource]:
        return dict(kubeconfig_sources(self._run_inputs.environment))

    @cached_property
    def _stored(self) -> dict[tuple[str, bool], Json]:
        """The inputs that state has, by today's name of the cluster."""
        found = {}
        for resource in self._run_inputs.state.resources:
            key = key_of(resource["urn"])
            if key and key.types in (f"{stored.FLEET}${_TYPE}", f"{stored.FLEET}${stored.CLUSTER}${_TYPE}"):
                cluster = self._run_inputs.names.today(key.name.removesuffix(ADOPTING))
                found[cluster, key.name.endswith(ADOPTING)] = stored.revealed(
                    with_secrets(resource["inputs"])
                )
        return found

    def renew(self, connections: set[str]) -> None:
        """Gives today's credentials to instances that this run needs only for deleting."""
        for cluster, adopting in self._stored:
            if cluster in connections and cluster in self._sources:
                self.of(cluster, adopting=adopting)

    def identifier(self, cluster: str) -> str:
        """It never changes, since a new one would replace everything on the cluster."""
        today = self._run_inputs.names.today(cluster)
        before = self._stored.get((today, False)) or self._stored.get((today, True)) or {}
        return str(
            before.get("clusterIdentifier") or self._run_inputs.connections.cluster_uids.get(today, today)
        )

    def of(self, cluster: str, *, adopting: bool = False) -> "pulumi_kubernetes.Provider":
        import pulumi_kubernetes

        cluster = self._run_inputs.names.today(cluster)
        if (cluster, adopting) not in self._made:
            parent, gate = self._anchor(cluster)
            name = MANAGEMENT if cluster == MANAGEMENT else parent.pulumi_resource_name
            self._made[cluster, adopting] = pulumi_kubernetes.Provider(
                name + ADOPTING * adopting,
                cluster_identifier=self.identifier(cluster),
                namespace="default",
                enable_config_map_mutable=True,
                enable_secret_mutable=True,
                enable_server_side_apply=True,
                upsert_existing_objects=adopting,
                delete_unreachable=False if cluster == MANAGEMENT else None,
                opts=pulumi.ResourceOptions(parent=parent, depends_on=[gate] if gate else []),
                **self._connection(cluster, self._stored.get((cluster, adopting), {}), gate),
            )
        return self._made[cluster, adopting]

    def _connection(self, cluster: str, before: Json, gate: pulumi.Resource | None) -> dict[str, Any]:
        source = self._sources.get(cluster)
        if cluster in self._kubeconfigs and source:
            shown = f"the kubeconfig of {describe_cluster(cluster)}"
            return {
                "kubeconfig": self._kubeconfigs[cluster].apply(
                    lambda text: to_json(kubeconfig.from_text(text, source.context, shown, trusted=True))
                )
            }
        # Nothing has checked that today's connection of a frozen cluster still reaches it.
        if before and Owner("cluster", cluster) in self._run_inputs.frozen:
            text, context = before.get("kubeconfig", ""), before.get("context")
            return {"kubeconfig": text if context else pulumi.Output.secret(text), "context": context}
        if source is None:
            raise pulumi.RunError(
                f"{describe_cluster(cluster)} has no connection, so it has no Kubernetes provider"
            )
        if source.secret:
            return {"kubeconfig": pulumi.Output.secret(self._from_secret(cluster, before, gate))}
        # An empty name makes the plugin read $KUBECONFIG at each run, where the SDK would store today's.
        return {"kubeconfig": source.kubeconfig or "", "context": source.context}

    async def _from_secret(self, cluster: str, before: Json, gate: pulumi.Resource | None) -> Any:
        real = not pulumi.runtime.is_dry_run()
        connections = self._run_inputs.connections
        if cluster not in connections.sources or (real and gate and not await self._succeeded(gate)):
            return pulumi.UNKNOWN  # under mocks, or the engine skips the instance
        try:
            return to_json(await asyncio.to_thread(connections.kubeconfig_of, cluster))
        except FleetError as error:
            if real and "kubeconfig" not in before:
                raise pulumi.RunError(
                    f"the Kubernetes provider of {cluster} has no kubeconfig: {error}"
                ) from None
            return before.get("kubeconfig", pulumi.UNKNOWN)
