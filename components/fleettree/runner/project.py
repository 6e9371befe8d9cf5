"""A fleet repository, and one stack of it."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fleettree.documents.environment import Environment, split_stack
from fleettree.errors import FleetError, Location, Problems, bad_input, some
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse_values, read_text
from fleettree.loading.environments import environment_directory, load_environment
from fleettree.objects.selectors import LabelSelector
from fleettree.ownership.marks import fleet_label
from fleettree.planning.plan import Plan
from fleettree.planning.planner import make_plan

_PROJECT_FILE = "Pulumi.yaml"


def pulumi_home() -> Path:
    return Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")


@dataclass(frozen=True)
class Project:
    root: Path
    asked_stack: str | None = None

    @cached_property
    def settings(self) -> Json:
        return parse_values(read_text(self.root / _PROJECT_FILE, _PROJECT_FILE), _PROJECT_FILE)

    @property
    def name(self) -> str:
        if not isinstance(name := self.settings.get("name"), str):
            raise bad_input("the project needs a name", Location(_PROJECT_FILE))
        return name

    @cached_property
    def stack(self) -> str:
        """As Pulumi is given it, perhaps with an organisation in front."""
        if chosen := self.asked_stack or self._selected_stack():
            return chosen
        present = sorted(each.name for each in self.root.glob("stacks/*/") if each.name != "shared")
        if len(present) != 1 and "dev" not in present:
            raise FleetError(f"say which environment with --stack. There are: {some(present, 20) or 'none'}")
        return present[0] if len(present) == 1 else "dev"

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

    def _selected_stack(self) -> str | None:
        """What `pulumi stack select` wrote, read directly so that offline commands need no backend."""
        digest = hashlib.sha1(str(self.root / _PROJECT_FILE).encode(), usedforsecurity=False).hexdigest()
        workspace = pulumi_home() / "workspaces" / f"{self.name}-{digest}-workspace.json"
        settings = json.loads(workspace.read_bytes()) if workspace.exists() else {}
        # Newer CLIs select a stack for each backend.
        selected = set(settings.get("stacks", {}).values()) or {settings.get("stack")}
        if len(selected) > 1:
            raise FleetError("different stacks are selected for different backends: say which with --stack")
        return selected.pop() or None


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
