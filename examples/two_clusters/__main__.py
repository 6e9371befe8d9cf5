"""Two clusters and a profile. To retire one:

pulumi destroy --target "$(pulumi stack output edge-1)" --target-dependents
"""

import pulumi

from fleettree import Cluster, Fleet, Profile

info = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": f"{pulumi.get_project()}-info", "namespace": "default"},
    "data": {"cluster": "{{ cluster.name }}"},
}
clusters = [
    Cluster(name, labels={"tier": "edge"}, connection={"context": name}) for name in ("edge-1", "edge-2")
]
addons = Profile(
    "addons",
    cluster_selector={"matchLabels": {"tier": "edge"}},
    manifests=[{"objects": [info], "format": "jinja"}],
)
fleet = Fleet("dev", clusters=clusters, profiles=[addons], granularity="profile")

for name, cluster in fleet.clusters.items():
    pulumi.export(name, cluster.urn)
