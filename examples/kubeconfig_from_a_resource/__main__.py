"""A cluster whose kubeconfig is another resource's secret output, as with `pulumi_eks`."""

import pulumi
from stand_in import CloudCluster

from fleettree import Cluster, Fleet, Profile

cloud = CloudCluster("edge-1", kubeconfig_file="kubeconfig")
edge = Cluster("edge-1", kubeconfig=cloud.kubeconfig, context="edge-1")

info = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"{pulumi.get_project()}-info"}}
addons = Profile("addons", all_clusters=True, manifests=[{"objects": [info]}])

Fleet("dev", clusters=[edge], profiles=[addons])
