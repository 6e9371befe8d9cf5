"""Kubernetes objects as data: their names, kinds, patches, readiness and masking."""
