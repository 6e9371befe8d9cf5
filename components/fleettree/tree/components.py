"""The component resources: fleettree as a library.

Planning needs the whole fleet, so Clusters, Profiles and Providers are declared first and then given to the
Fleet, which plans and registers them all. No timing decides what is in the plan.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack
from urllib.parse import unquote
from weakref import WeakKeyDictionary

import pulumi

from fleettree.documents.environment import Environment, split_stack
from fleettree.errors import FleetError, Location, Problems
from fleettree.loading.environments import environment_directory, load_environment
from fleettree.stack import stored
from fleettree.stack.nodes import Node
from fleettree.tree import sdk
from fleettree.tree.arguments import ClusterArgs, FleetArgs, ProfileArgs, ProviderArgs
from fleettree.tree.declarations import (
    Declaration,
    Kubeconfig,
    caller,
    declared_environment,
    handed_kubeconfigs,
)
from fleettree.tree.program import read_run_inputs
from fleettree.tree.registration import Registration

if TYPE_CHECKING:
    import pulumi_kubernetes


@dataclass
class _Program:
    members: list["_Member"] = field(default_factory=list)
    fleet: Location | None = None


_programs: WeakKeyDictionary[object, _Program] = WeakKeyDictionary()


def _this_program() -> _Program:
    if (monitor := sdk.current_monitor()) is None:
        raise pulumi.RunError("fleettree's components need `pulumi up` or Pulumi's mocks")
    return _programs.setdefault(monitor, _Program())


class _Member(pulumi.ComponentResource):
    _declaration: Declaration

    def _declare(self, declaration: Declaration) -> None:
        program = _this_program()
        if program.fleet:
            raise pulumi.RunError(
                f"{declaration.origin}: {declaration.title} comes after the Fleet ({program.fleet}). "
                "Declare it first, and give it to the Fleet"
            )
        sdk.declare_unregistered(self)  # the Fleet registers it
        self._declaration = declaration
        program.members.append(self)

    @property
    def urn(self) -> pulumi.Output[str]:
        if not sdk.is_registered(self):
            raise self._unregistered()
        return super().urn

    def _unregistered(self) -> pulumi.RunError:
        return pulumi.RunError(f"{self._declaration.title} is not registered: give it to the Fleet first")


class Cluster(_Member):
    """One cluster, and the root of all that it owns. Give it to a `Fleet`.

    :param kubeconfig: The text of a kubeconfig, in place of `connection`. It may be an Output that is unknown
        at preview, and is always stored as a secret.
    :param context: The context of `kubeconfig`. Default: its only one, else its current one.
    :param spec: The fields of a Cluster document's `spec`.
    """

    _cluster_name: str
    _registration: Registration | None = None

    def __init__(
        self,
        name: str,
        *,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        namespace: str = "default",
        kubeconfig: Kubeconfig | None = None,
        context: str | None = None,
        **spec: Unpack[ClusterArgs],
    ) -> None:
        metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
        self._declare(
            Declaration(
                kind="Cluster",
                origin=caller(),
                metadata=metadata,
                spec=spec,
                kubeconfig=kubeconfig,
                context=context,
            )
        )

    @property
    def kubernetes_provider(self) -> "pulumi_kubernetes.Provider":
        """The stock Kubernetes provider for this cluster. New credentials or a new name replace nothing."""
        return self._registered().providers.of(self._cluster_name)

    def child_options(self) -> pulumi.ResourceOptions:
        """Options for a resource of your own that belongs to this cluster.

        It is created after the cluster's add-ons, deleted before them when the cluster is retired, and
        protected while the cluster is protected or paused. A `pulumi_kubernetes` resource that names no
        provider gets `kubernetes_provider`.
        """
        registration = self._registered()
        spec = registration.run_inputs.environment.clusters[self._cluster_name].spec
        return pulumi.ResourceOptions(
            parent=self,
            depends_on=registration.last_markers(self._cluster_name),
            protect=spec.protect or spec.paused or None,
            transformations=[self._onto_this_cluster],
        )

    def _onto_this_cluster(
        self, resource: pulumi.ResourceTransformationArgs
    ) -> pulumi.ResourceTransformationResult | None:
        """Unlike `providers`, this starts the stock plugin only if a resource needs it."""
        options, type_ = resource.opts, resource.type_
        inherited = (options.parent or self).get_provider(type_)
        listed = options.providers.values() if isinstance(options.providers, Mapping) else options.providers
        chosen = options.provider or any(each.package == "kubernetes" for each in listed or ())
        if chosen or inherited is not self.get_provider(type_) or not type_.startswith("kubernetes:"):
            return None
        provider = pulumi.ResourceOptions(provider=self.kubernetes_provider)
        return pulumi.ResourceTransformationResult(
            resource.props, pulumi.ResourceOptions.merge(options, provider)
        )

    def _registered(self) -> Registration:
        if self._registration is None:
            raise self._unregistered()
        return self._registration

    def _unregistered(self) -> pulumi.RunError:
        return pulumi.RunError(
            f"{super()._unregistered()}. One that is paused or not selected, and was never deployed, "
            "stays so: look for it in `fleet.clusters`"
        )


class Profile(_Member):
    """Manifests and releases for the clusters that it picks. Give it to a `Fleet`.

    The tree has one Profile component under each of those clusters. In `depends_on`, this means all.

    :param spec: The fields of a Profile document's `spec`.
    """

    def __init__(self, name: str, **spec: Unpack[ProfileArgs]) -> None:
        self._declare(Declaration(kind="Profile", origin=caller(), metadata={"name": name}, spec=spec))

    def _unregistered(self) -> pulumi.RunError:
        return pulumi.RunError(
            f"{self._declaration.title} has one component for each cluster, so it has no URN and cannot be a "
            "parent. Use a cluster's child_options()"
        )


class Provider(_Member):
    """A provider on the management cluster, which outlives the clusters that name it. Give it to a `Fleet`.

    :param spec: The fields of a Provider document's `spec`.
    """

    def __init__(self, name: str, **spec: Unpack[ProviderArgs]) -> None:
        self._declare(Declaration(kind="Provider", origin=caller(), metadata={"name": name}, spec=spec))


class Fleet(pulumi.ComponentResource):
    """Plans the whole fleet and registers it, or raises `pulumi.RunError` and registers nothing.

    A stack has one. It returns once every kubeconfig that is an Output has resolved.

    :param management_kubeconfig: As a Cluster's `kubeconfig`, in place of `management`.
    :param management_context: The context of `management_kubeconfig`.
    :param spec: The fields of a Fleet document's `spec`.
    """

    clusters: dict[str, Cluster]
    """The clusters that this stack has, by name."""

    def __init__(
        self,
        name: str,
        *,
        clusters: Iterable[Cluster] = (),
        profiles: Iterable[Profile] = (),
        providers: Iterable[Provider] = (),
        management_kubeconfig: Kubeconfig | None = None,
        management_context: str | None = None,
        opts: pulumi.ResourceOptions | None = None,
        **spec: Unpack[FleetArgs],
    ) -> None:
        own = Declaration(
            kind="Fleet",
            origin=caller(),
            metadata={"name": name},
            spec=spec,
            kubeconfig=management_kubeconfig,
            context=management_context,
        )
        members: list[_Member] = [*clusters, *profiles, *providers]
        if not all(isinstance(each, _Member) for each in members):
            raise pulumi.RunError(
                f"{own.origin}: a Fleet takes lists of Cluster, Profile and Provider objects"
            )
        declarations = [own, *(each._declaration for each in members)]
        self._build(
            own.origin,
            lambda root, problems: declared_environment(root, declarations, problems),
            opts,
            members,
            handed_kubeconfigs(declarations),
        )

    @classmethod
    def from_directory(
        cls, directory: str | Path | None = None, opts: pulumi.ResourceOptions | None = None
    ) -> Self:
        """The fleet that a folder's documents describe.

        :param directory: Relative to the folder of Pulumi.yaml. Default: `stacks/<the stack's name>`.
        """

        def load(root: Path, problems: Problems) -> Environment:
            name = split_stack(pulumi.get_stack())[0]
            folder = root / directory if directory else environment_directory(root, name)
            return load_environment(root, folder, problems)

        fleet = cls.__new__(cls)
        fleet._build(caller(), load, opts, [], {})
        return fleet

    def _build(
        self,
        origin: Location,
        load: Callable[[Path, Problems], Environment],
        opts: pulumi.ResourceOptions | None,
        members: list[_Member],
        kubeconfigs: Mapping[str, Kubeconfig],
    ) -> None:
        program, problems = _this_program(), Problems()
        if program.fleet:
            raise pulumi.RunError(f"{origin}: a stack has one Fleet, and the first is at {program.fleet}")
        program.fleet, given = origin, set(members)
        for stray in (each._declaration for each in program.members if each not in given):
            problems.add(
                f"{stray.title} is not given to the Fleet, which would take it as removed", stray.origin
            )
        try:
            run_inputs, handed = read_run_inputs(lambda root: load(root, problems), kubeconfigs, problems)
            registration = Registration(run_inputs, run_inputs.prepare(problems), handed)
        except FleetError as error:
            raise pulumi.RunError(str(error)) from None
        self.clusters = {}
        declared = {each._declaration.title: each for each in members}
        registration.register(
            lambda node, options: self._component(node, options, registration, declared), opts
        )

    def _component(
        self,
        node: Node,
        options: pulumi.ResourceOptions,
        registration: Registration,
        declared: Mapping[str, _Member],
    ) -> pulumi.Resource:
        type_, name = node.key.type, node.key.name
        component: pulumi.ComponentResource
        if type_ == stored.FLEET:
            component = self
        elif type_ == stored.CLUSTER:
            cluster = registration.run_inputs.names.today(name)
            component = declared.get(f"Cluster {cluster}") or Cluster.__new__(Cluster)
            assert isinstance(component, Cluster)
            if cluster in registration.run_inputs.environment.clusters:
                component._cluster_name, component._registration = cluster, registration
                self.clusters[cluster] = component
        elif type_ == stored.PROVIDER:
            component = declared.get(f"Provider {name}") or Provider.__new__(Provider)
        elif type_ == stored.PROFILE:
            component = Profile.__new__(Profile)
            if profile := declared.get(f"Profile {unquote(name.partition('/')[2])}"):
                sdk.stand_for(profile, component)
        else:
            component = pulumi.ComponentResource.__new__(pulumi.ComponentResource)
        pulumi.ComponentResource.__init__(component, type_, name, None, options)
        return component
