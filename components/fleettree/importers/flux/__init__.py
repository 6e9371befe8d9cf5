"""Flux: the Kustomizations, HelmReleases and sources under a Cluster's `roots`."""
