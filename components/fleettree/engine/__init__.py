"""Runs Pulumi and looks after the stack's state."""
