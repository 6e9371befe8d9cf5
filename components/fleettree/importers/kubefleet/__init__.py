"""KubeFleet: placements, overrides, envelopes and MemberCluster."""

from fleettree.importers.kubefleet.placements import add_clusters, add_profiles

__all__ = ["add_clusters", "add_profiles"]
