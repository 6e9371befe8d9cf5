"""Stand-ins for the kubelet and for controllers that cannot run in the sandbox."""

from fleettree.sandbox.stand_ins.cluster_api import ClusterApiStandIn
from fleettree.sandbox.stand_ins.flux import FluxStandIn

__all__ = ["ClusterApiStandIn", "FluxStandIn"]
