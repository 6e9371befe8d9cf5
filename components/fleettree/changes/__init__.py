"""What a run does to what is deployed, and what it refuses. Nothing here does I/O."""
