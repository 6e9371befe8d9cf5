"""The component resources."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import pulumi

from fleettree.errors import FleetError, Problems
from fleettree.importers.loading import environment_directory, load_environment
from fleettree.model.environment import split_stack
from fleettree.plugin import stored
from fleettree.plugin.switches import Switches
from fleettree.tree.layout import Survey
from fleettree.tree.nodes import Node
from fleettree.tree.registration import Registration
from fleettree.tree.state import State


class Cluster(pulumi.ComponentResource):
    pass


class Profile(pulumi.ComponentResource):
    pass


class Provider(pulumi.ComponentResource):
    pass


class Fleet(pulumi.ComponentResource):
    @classmethod
    def from_directory(cls, directory: str | Path | None = None) -> Self:
        root = next(each for each in (Path.cwd(), *Path.cwd().parents) if (each / "Pulumi.yaml").exists())
        name, shard = split_stack(pulumi.get_stack())
        try:
            with ThreadPoolExecutor(1) as pool:
                state, problems = pool.submit(State.export, root, _stack_reference()), Problems()
                folder = root / directory if directory else environment_directory(root, name)
                environment = load_environment(root, folder, problems)
            survey = Survey(
                environment=environment,
                state=state.result(),
                secret=_secret,
                switches=Switches.read(),
                shard=shard,
            )
            layout = survey.lay_out(problems)
        except FleetError as error:
            raise pulumi.RunError(str(error)) from None
        classes = {
            stored.FLEET: cls,
            stored.CLUSTER: Cluster,
            stored.PROFILE: Profile,
            stored.PROVIDER: Provider,
        }

        def component(node: Node, options: pulumi.ResourceOptions) -> pulumi.Resource:
            return classes.get(node.key.type, pulumi.ComponentResource)(
                node.key.type, node.key.name, None, options
            )

        registration = Registration(layout, component)
        registration.register()
        fleet = registration.resources[layout.nodes[0].key]
        assert isinstance(fleet, cls)
        return fleet


def _stack_reference() -> str:
    organisation, stack = pulumi.get_organization(), pulumi.get_stack()
    return stack if organisation == "organization" else f"{organisation}/{pulumi.get_project()}/{stack}"


def _secret(key: str) -> str | None:
    return pulumi.runtime.get_config(key if ":" in key else f"{pulumi.get_project()}:{key}")
