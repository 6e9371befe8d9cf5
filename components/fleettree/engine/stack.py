"""Opens a project's stack: its state and its secrets."""

import json
import os
from collections.abc import Callable
from functools import cache

from fleettree.engine.project import Project
from fleettree.engine.shell import variables_for
from fleettree.tree.pulumi_cli import PulumiError, pulumi
from fleettree.tree.state import State


def enter(project: Project) -> None:
    """From here on, this process and its children find Pulumi, its backend and its passphrase."""
    os.environ.update(variables_for(project))


def open_state(project: Project) -> State:
    """Creates the stack if there is none."""
    enter(project)
    try:
        return State.export(project.root, project.stack)
    except PulumiError as error:
        if "no stack named" not in str(error):
            raise
    pulumi(project.root, project.stack, "stack", "init", "--no-select")
    return State.export(project.root, project.stack)


def stack_secrets(project: Project) -> Callable[[str], str | None]:
    """What secret() reads. Pulumi is asked only if a template does."""

    @cache
    def config() -> dict[str, str]:
        enter(project)
        listed = json.loads(pulumi(project.root, project.stack, "config", "--json", "--show-secrets"))
        return {key: entry["value"] for key, entry in listed.items()}

    return lambda key: config().get(key if ":" in key else f"{project.name}:{key}")


def stack_names(project: Project) -> list[str]:
    enter(project)
    return [each["name"] for each in json.loads(pulumi(project.root, None, "stack", "ls", "--json"))]


def select_stack(project: Project) -> None:
    enter(project)
    pulumi(project.root, project.stack, "stack", "select", "--create")
