"""Starts Pulumi, reads its events, recovers its state, and runs an environment's shards."""
