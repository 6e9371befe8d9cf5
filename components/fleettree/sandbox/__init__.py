"""Real Kubernetes control planes on loopback, with no Docker and no root."""

from fleettree.sandbox.api import ApiError
from fleettree.sandbox.client import Client
from fleettree.sandbox.lifecycle import Sandbox

__all__ = ["ApiError", "Client", "Sandbox"]
