"""Every use that the program makes of a private part of Pulumi's SDK."""

from collections.abc import Awaitable
from types import SimpleNamespace
from typing import Any, TypeVar

import pulumi
from pulumi.runtime import resource, rpc
from pulumi.runtime.mocks import MockMonitor
from pulumi.runtime.settings import get_monitor
from pulumi.runtime.sync_await import _sync_await

T = TypeVar("T")


def current_monitor() -> object | None:
    """One process runs many programs under mocks or the Automation API, each with a monitor of its own."""
    monitor: object | None = get_monitor()
    return monitor


def current_mocks() -> pulumi.runtime.Mocks | None:
    """Only `set_mocks` installs such a monitor, and it cuts the program off from any engine."""
    monitor = get_monitor()
    return monitor.mocks if isinstance(monitor, MockMonitor) else None


def wait_for(output: pulumi.Output[T]) -> T | None:
    """None if the value is unknown."""
    value: T | None = _sync_await(output.future())
    return value


def silence_tracing() -> None:
    """The SDK logs each registration with three blocking calls, which take a third of the program's time."""
    quiet: Any = SimpleNamespace(**vars(pulumi.log) | {"debug": lambda *_, **__: None})
    for module in (resource, rpc):
        vars(module)["log"] = quiet


def declare_unregistered(component: pulumi.ComponentResource) -> None:
    """Makes it usable in `depends_on` before it is registered."""
    pulumi.Resource.__init__(component, "", "", custom=False, dependency=True)
    component._remote = False


def is_registered(component: pulumi.Resource) -> bool:
    return "urn" in vars(component)


def stand_for(declared: pulumi.Resource, component: pulumi.Resource) -> None:
    """What depends on `declared` then depends on the component's resources."""
    declared._childResources.add(component)


async def succeeded(custom: pulumi.Resource) -> bool:
    """The outputs of a resource that failed, or was skipped, are unknown."""
    settings: pulumi.Output[str] = vars(custom)["terms"]
    return await settings.is_known()


def secret_from(source: pulumi.Output[str], text: Awaitable[str]) -> pulumi.Output[str]:
    """Makes a known secret that depends on the same resources as `source`."""

    async def yes() -> bool:
        return True

    return pulumi.Output(source.resources(), text, is_known=yes(), is_secret=yes())
