"""The instances of the stock Kubernetes plugin: one for each site, made when something first needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pulumi

from fleettree.errors import FleetError
from fleettree.kube import kubeconfig
from fleettree.kube.address import Address, addresses_of
from fleettree.model.base import Json
from fleettree.model.json_text import to_json
from fleettree.ownership.leaves import MANAGEMENT, Owner, describe_site
from fleettree.plugin import stored
from fleettree.tree.layout import Survey
from fleettree.tree.program import Kubeconfigs
from fleettree.tree.state import key_of, with_secrets

if TYPE_CHECKING:
    import pulumi_kubernetes

_TYPE = "pulumi:providers:kubernetes"
# The stock plugin takes over existing objects for all of an instance's resources or for none.
ADOPTING = "/adopting"

# A site's component, and the marker after which its kubeconfig can be read.
Anchor = Callable[[str], tuple[pulumi.Resource, pulumi.Resource | None]]


class StockProviders:
    def __init__(
        self,
        survey: Survey,
        kubeconfigs: Kubeconfigs,
        anchor: Anchor,
        succeeded: Callable[[pulumi.Resource], Awaitable[bool]],
    ) -> None:
        self._survey, self._kubeconfigs, self._anchor, self._succeeded = (
            survey,
            kubeconfigs,
            anchor,
            succeeded,
        )
        self._made: dict[tuple[str, bool], pulumi_kubernetes.Provider] = {}

    @cached_property
    def _addresses(self) -> dict[str, Address]:
        return dict(addresses_of(self._survey.environment))

    @cached_property
    def _stored(self) -> dict[tuple[str, bool], Json]:
        """The inputs that state has, by today's name of the site."""
        found = {}
        for resource in self._survey.state.resources:
            key = key_of(resource["urn"])
            if key and key.types in (f"{stored.FLEET}${_TYPE}", f"{stored.FLEET}${stored.CLUSTER}${_TYPE}"):
                site = self._survey.name_today(key.name.removesuffix(ADOPTING))
                found[site, key.name.endswith(ADOPTING)] = stored.revealed(with_secrets(resource["inputs"]))
        return found

    def renew(self, sites: set[str]) -> None:
        """Gives today's credentials to instances that this run needs only for deleting."""
        for site, adopting in self._stored:
            if site in sites and site in self._addresses:
                self.of(site, adopting=adopting)

    def identifier(self, site: str) -> str:
        """It never changes, since a new one would replace everything on the site."""
        today = self._survey.name_today(site)
        before = self._stored.get((today, False)) or self._stored.get((today, True)) or {}
        return str(before.get("clusterIdentifier") or self._survey.sites.pins.get(today, today))

    def of(self, site: str, *, adopting: bool = False) -> "pulumi_kubernetes.Provider":
        import pulumi_kubernetes

        site = self._survey.name_today(site)
        if (site, adopting) not in self._made:
            parent, gate = self._anchor(site)
            name = MANAGEMENT if site == MANAGEMENT else parent.pulumi_resource_name
            self._made[site, adopting] = pulumi_kubernetes.Provider(
                name + ADOPTING * adopting,
                cluster_identifier=self.identifier(site),
                namespace="default",
                enable_config_map_mutable=True,
                enable_secret_mutable=True,
                enable_server_side_apply=True,
                upsert_existing_objects=adopting,
                delete_unreachable=False if site == MANAGEMENT else None,
                opts=pulumi.ResourceOptions(parent=parent, depends_on=[gate] if gate else []),
                **self._connection(site, self._stored.get((site, adopting), {}), gate),
            )
        return self._made[site, adopting]

    def _connection(self, site: str, before: Json, gate: pulumi.Resource | None) -> dict[str, Any]:
        address = self._addresses.get(site)
        if site in self._kubeconfigs and address:
            shown = f"the kubeconfig of {describe_site(site)}"
            return {
                "kubeconfig": self._kubeconfigs[site].apply(
                    lambda text: to_json(kubeconfig.from_text(text, address.context, shown, trusted=True))
                )
            }
        # Nothing has checked that today's connection of a frozen cluster still reaches it.
        if before and Owner("cluster", site) in self._survey.frozen:
            text, context = before.get("kubeconfig", ""), before.get("context")
            return {"kubeconfig": text if context else pulumi.Output.secret(text), "context": context}
        if address is None:
            raise pulumi.RunError(
                f"{describe_site(site)} has no connection, so it has no Kubernetes provider"
            )
        if address.secret:
            return {"kubeconfig": pulumi.Output.secret(self._from_secret(site, before, gate))}
        # An empty name makes the plugin read $KUBECONFIG at each run, where the SDK would store today's.
        return {"kubeconfig": address.kubeconfig or "", "context": address.context}

    async def _from_secret(self, site: str, before: Json, gate: pulumi.Resource | None) -> Any:
        real = not pulumi.runtime.is_dry_run()
        sites = self._survey.sites
        if site not in sites.addresses or (real and gate and not await self._succeeded(gate)):
            return pulumi.UNKNOWN  # under mocks, or the engine skips the instance
        try:
            return to_json(await asyncio.to_thread(sites.kubeconfig_of, site))
        except FleetError as error:
            if real and "kubeconfig" not in before:
                raise pulumi.RunError(
                    f"the Kubernetes provider of {site} has no kubeconfig: {error}"
                ) from None
            return before.get("kubeconfig", pulumi.UNKNOWN)
