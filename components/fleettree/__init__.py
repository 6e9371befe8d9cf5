"""Manifests and Helm releases on a fleet of Kubernetes clusters, removed exactly."""
