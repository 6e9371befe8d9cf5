"""The fleet of stacks/dev, with a `pulumi_kubernetes` resource of your own under each cluster."""

import pulumi
import pulumi_kubernetes as kubernetes

from fleettree import Fleet

fleet = Fleet.from_directory("stacks/dev")

for name, cluster in fleet.clusters.items():
    kubernetes.core.v1.ConfigMap(
        f"{name}-contact",
        metadata={"name": f"{pulumi.get_project()}-contact"},
        data={"team": "platform"},
        opts=cluster.child_options(),
    )
