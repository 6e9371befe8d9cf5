"""Why a profile picks a cluster, or does not."""

from collections.abc import Iterator, Mapping

from fleettree.documents.specs import Cluster, Profile
from fleettree.objects.selectors import LabelSelector, Requirement


def verdict(profile: Profile, cluster: Cluster) -> str:
    spec, metadata = profile.spec, cluster.metadata
    if field := profile.picks(cluster):
        return f"by {field}"
    if cluster.name in spec.except_clusters:
        return "it is in exceptClusters"
    if spec.cluster_namespace not in (None, metadata.namespace):
        return f"its namespace is {metadata.namespace}, and clusterNamespace is {spec.cluster_namespace}"
    selectors = [each for each in (spec.cluster_selector, *spec.cluster_selectors) if not each.empty]
    reasons = [", ".join(_unmet(each, metadata.labels)) for each in selectors]
    reasons += ["it is not in clusterNames"] if spec.cluster_names else []
    return "; ".join(reasons) or "the profile picks no cluster: an empty selector matches nothing"


def _unmet(selector: LabelSelector, labels: Mapping[str, str]) -> Iterator[str]:
    equal = (
        Requirement(key=key, operator="In", values=[each]) for key, each in selector.match_labels.items()
    )
    for requirement in (*equal, *selector.match_expressions):
        if not requirement.holds(labels):
            key, values = requirement.key, " or ".join(requirement.values)
            wanted = {"In": values, "NotIn": f"not {values}", "Exists": "set", "DoesNotExist": "unset"}
            yield f"label {key} must be {wanted[requirement.operator]}, but is {labels.get(key, 'unset')}"
