"""YAML and JSON as kubectl reads them, and the limits on input."""
