"""`reload: true`: a workload's Pods change whenever a ConfigMap or Secret that they use does."""

from dataclasses import replace

from fleettree.formats.json_text import Json
from fleettree.objects.reloading import checksum, configs_in, with_checksum
from fleettree.planning.plan import Leaf


def with_checksums(leaves: list[Leaf]) -> list[Leaf]:
    manifests = [leaf for leaf in leaves if not leaf.id.is_release]
    configs = {
        target: configs_in(leaf.body for leaf in manifests if leaf.id.target == target)
        for target in {leaf.id.target for leaf in leaves}
    }
    return [_stamped(leaf, configs[leaf.id.target]) for leaf in leaves]


def _stamped(leaf: Leaf, configs: Json) -> Leaf:
    if not leaf.id.is_release:
        body = with_checksum(leaf.body, configs)
        return leaf if body is leaf.body else replace(leaf, body=body)
    # A chart's workloads are known only once it is rendered, so the release carries every checksum.
    reload = {"reload": {name: checksum(data) for name, data in configs.items()}}
    return replace(leaf, body=leaf.body | reload, masked=leaf.masked and leaf.masked | reload)
