"""All that acts in a cluster: applying, waiting, removing and looking."""
