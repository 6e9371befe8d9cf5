"""Opens a project's stack: its state and its secrets."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from fleettree.runner.esc import esc_variables
from fleettree.runner.project import Project
from fleettree.runner.shell import variables_for
from fleettree.stack.pulumi_cli import PulumiError, pulumi
from fleettree.stack.settings import encrypted_settings
from fleettree.stack.state import State


def enter(project: Project) -> None:
    """From here on, this process and its children find Pulumi, its backend and the stack's variables."""
    os.environ.update(variables_for(project))
    os.environ.update(esc_variables(project))


def open_state(project: Project) -> State:
    """Creates the stack if there is none."""
    if state := _find_state(project):
        return state
    pulumi(project.root, project.stack, "stack", "init", "--no-select", _secrets_provider(project))
    return State.export(project.root, project.stack)


def _find_state(project: Project) -> State | None:
    enter(project)
    try:
        return State.export(project.root, project.stack)
    except PulumiError as error:
        if "no stack named" not in str(error):
            raise
    return None


def _secrets_provider(project: Project) -> str:
    """The flag for a new stack. Pulumi would take its default, even where the stack's file names another."""
    for name in (project.stack_name, project.environment_name):
        settings = project.stack_settings(name)
        if settings.get("secretsprovider") or settings.get("encryptionsalt"):
            return f"--secrets-provider={settings.get('secretsprovider') or 'passphrase'}"
    return "--secrets-provider=default"


def read_state(project: Project) -> State:
    """For commands that change nothing: a stack that does not exist is empty, and is not created."""
    return _find_state(project) or State()


def last_run_failed(project: Project) -> bool:
    try:
        runs = json.loads(pulumi(project.root, project.stack, "stack", "history", "--json", "--page-size=1"))
    except PulumiError:
        return True  # a kill can tear the history too
    return any(each["result"] != "succeeded" for each in runs)


def stack_secrets(project: Project) -> Callable[[str], str | None]:
    """What secret() reads. Pulumi is asked only if a template does."""

    @cache
    def config() -> dict[str, str]:
        enter(project)
        listed = json.loads(pulumi(project.root, project.stack, "config", "--json", "--show-secrets"))
        return {key: entry["value"] for key, entry in listed.items()}

    return lambda key: config().get(key if ":" in key else f"{project.name}:{key}")


def all_stack_secrets(project: Project) -> Callable[[], set[str]]:
    """Pulumi is asked once, when they are first needed, and only if the stack may have any."""
    reading = threading.Lock()

    @cache
    def values() -> set[str]:
        imports = project.stack_settings(project.stack_name).get("environment")
        if not (imports or encrypted_settings(project.root, project.stack_name)):
            return set()
        listed = json.loads(pulumi(project.root, project.stack, "config", "--json", "--show-secrets"))
        return {entry["value"] for entry in listed.values() if entry.get("secret")}

    def once() -> set[str]:
        with reading:
            return values()

    return once


@contextmanager
def variables_restored() -> Iterator[None]:
    """Undoes `enter` at the end, so that one stack's credentials do not serve the next."""
    before = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def select_stack(project: Project) -> None:
    enter(project)
    pulumi(project.root, project.stack, "stack", "select", "--create", _secrets_provider(project))
