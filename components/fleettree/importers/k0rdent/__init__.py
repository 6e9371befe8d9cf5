"""k0rdent: Management, ClusterDeployment, MultiClusterService and their templates."""

from fleettree.importers.k0rdent.deployments import add_clusters
from fleettree.importers.k0rdent.services import add_profiles

__all__ = ["add_clusters", "add_profiles"]
