"""The Kubernetes API client: credentials, discovery and requests."""
