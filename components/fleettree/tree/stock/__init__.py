"""`delivery: pulumi-kubernetes`."""
