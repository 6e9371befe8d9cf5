"""Sveltos: ClusterProfile, Profile and SveltosCluster."""

from fleettree.importers.sveltos.clusters import add_clusters
from fleettree.importers.sveltos.profiles import add_profiles

__all__ = ["add_clusters", "add_profiles"]
