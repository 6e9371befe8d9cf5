"""Selects, renders, resolves owners and orders: documents in, an immutable Plan out."""
