"""The documents, and how YAML is read."""
