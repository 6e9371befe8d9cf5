"""Real control planes on loopback."""
