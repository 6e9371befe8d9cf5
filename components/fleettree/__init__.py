"""Manifests and Helm releases on a fleet of Kubernetes clusters, removed exactly."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleettree.tree.components import Cluster, Fleet, Profile, Provider

__all__ = ["Cluster", "Fleet", "Profile", "Provider"]

if sys.platform == "win32":
    sys.exit("error: fleettree runs on Linux and macOS. On Windows, run it in WSL (`wsl --install`).")


def __getattr__(name: str) -> Any:
    # The components import Pulumi, which the command line and the plugin should not wait for.
    if name not in __all__:
        raise AttributeError(f"module 'fleettree' has no attribute {name!r}")
    return getattr(import_module("fleettree.tree.components"), name)
