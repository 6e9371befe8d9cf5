"""Reads a project's folders into an Environment."""
