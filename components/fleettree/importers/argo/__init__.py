"""Argo CD: Applications and ApplicationSets, as documents or under a Cluster's `roots`."""
