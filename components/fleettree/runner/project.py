"""A fleet repository, and one stack of it."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from fleettree import programs
from fleettree.documents.environment import Environment, split_stack
from fleettree.errors import FleetError, Location, Problems, bad_input
from fleettree.formats.json_text import Json
from fleettree.loading.environments import environment_directory, load_environment
from fleettree.objects.selectors import LabelSelector
from fleettree.ownership.marks import fleet_label
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan
from fleettree.runner.backend import chosen_stack, default_stack, environments_in, read_settings
from fleettree.stack.project_root import PROJECT_FILE
from fleettree.stack.pulumi_cli import PulumiError
from fleettree.stack.settings import stack_settings


@dataclass(frozen=True)
class Project:
    root: Path
    asked_stack: str | None = None

    @classmethod
    def offline(cls, root: Path, asked_stack: str | None) -> Self:
        """For a command that only reads the files, and so must work without Pulumi and its backend."""
        if asked_stack or len(environments_in(root)) < 2:
            return cls(root, asked_stack or default_stack(root))
        try:
            return cls(root, cls(root).stack)
        except programs.MissingProgram:
            return cls(root, default_stack(root))
        except PulumiError as error:
            stack, reason = default_stack(root), str(error).splitlines()[0]
            print(f"warning: taking {stack}, as the selected stack is not known: {reason}", file=sys.stderr)
            return cls(root, stack)

    @cached_property
    def settings(self) -> Json:
        return read_settings(self.root)

    @property
    def name(self) -> str:
        if not isinstance(name := self.settings.get("name"), str):
            raise bad_input("the project needs a name", Location(PROJECT_FILE))
        return name

    @cached_property
    def stack(self) -> str:
        """As Pulumi is given it, perhaps with an organisation in front."""
        return self.asked_stack or chosen_stack(self.root)

    @property
    def stack_name(self) -> str:
        return self.stack.rpartition("/")[2]

    @property
    def environment_name(self) -> str:
        return split_stack(self.stack_name)[0]

    @property
    def shard(self) -> str:
        return split_stack(self.stack_name)[1]

    @property
    def fleet(self) -> str:
        """The value of the fleet's label on live objects."""
        return fleet_label(self.name, self.environment_name)

    def load(self, problems: Problems | None = None) -> Environment:
        return load_environment(self.root, environment_directory(self.root, self.environment_name), problems)

    def plan(self) -> Plan:
        """Offline, with the errors of loading and of planning shown together."""
        problems = Problems()
        return make_plan(self.load(problems), problems=problems)

    def stack_settings(self, stack_name: str) -> Json:
        return stack_settings(self.root, stack_name)


def selected_clusters(
    environment: Environment, names: list[str] | None, selector: str | None
) -> list[str] | None:
    """Those that --cluster and -l pick; None if neither was given."""
    if not names and selector is None:
        return None
    chosen = list(names or ())
    if selector is not None:
        try:
            labels = LabelSelector.parse(selector)
        except ValueError as error:
            raise FleetError(str(error).splitlines()[-1] if "\n" in str(error) else str(error)) from None
        matching = [
            name for name, each in environment.clusters.items() if labels.matches(each.metadata.labels)
        ]
        if not matching or labels.empty:
            raise FleetError(f"the selector {selector!r} picks no cluster")
        chosen += matching
    return list(dict.fromkeys(chosen))
