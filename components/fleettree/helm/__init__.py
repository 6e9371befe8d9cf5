"""Runs the `helm` program, and caches charts."""
