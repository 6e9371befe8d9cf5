"""Turns a Plan into Pulumi resources."""
