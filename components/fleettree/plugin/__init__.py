"""`pulumi-resource-fleettree`: answers the engine's calls."""
