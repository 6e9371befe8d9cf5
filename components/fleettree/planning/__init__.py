"""Selects profiles, resolves owners and orders: an Environment in, an immutable Plan out."""
