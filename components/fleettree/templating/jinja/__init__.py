"""Jinja2, strict and sandboxed."""
