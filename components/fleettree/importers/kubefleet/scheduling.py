"""Which clusters a placement's policy picks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fleettree.documents.specs import Cluster
from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.importing import Import, label_selector
from fleettree.importers.kubefleet.hub_objects import OLD_GROUP
from fleettree.objects.selectors import LabelSelector

CHOSEN = "fleettree.dev/chosen"

Taints = Mapping[str, Sequence[tuple[str, str]]]  # for each cluster, its taints' keys and values

_VIOLATION_PENALTY = 1000
_NO_PROPERTIES = "No agent reports a cluster's properties: give the clusters a label, and use labelSelector"


def term_selectors(settings: Field) -> list[Json]:
    """Any one may match. None at all, or an empty one, matches every cluster: then the list is empty."""
    selectors = []
    for term in settings:
        term.refusals("propertySelector propertySorter", _NO_PROPERTIES)
        selectors.append(label_selector(term["labelSelector"]))
    return selectors if all(selectors) else []


def targets_of(job: Import, placement: Foreign, taints: Taints) -> Json:
    policy = placement["spec"]["policy"]
    names, affinity = policy["clusterNames"].texts(), policy["affinity"]["clusterAffinity"]
    if placement.group == OLD_GROUP:
        selectors = term_selectors(affinity["clusterSelectorTerms"])
        return {"clusterNames": names} if names else _selecting(selectors)
    kind = policy["placementType"].choice("PickAll", "PickFixed", "PickN")
    if bool(names) != (kind == "PickFixed"):
        raise policy["clusterNames"].error(
            "PickFixed needs this, and the other placement types cannot have it"
        )
    if kind == "PickFixed":
        policy.notices(
            "affinity tolerations numberOfClusters topologySpreadConstraints", "the clusters are named"
        )
        return {"clusterNames": names}
    required = affinity["requiredDuringSchedulingIgnoredDuringExecution"]
    selecting = _selecting(term_selectors(required["clusterSelectorTerms"]))
    repelled = _repelled_clusters(policy, taints)
    earlier = _earlier_choice(placement)
    if kind == "PickN":
        eligible = [
            each for each in job.clusters if each.name not in repelled and _is_selected(selecting, each)
        ]
        return {"clusterNames": _pick_n(job, placement, eligible, earlier)}
    return _pick_all(job, policy, selecting, repelled, earlier)


def _repelled_clusters(policy: Field, taints: Taints) -> list[str]:
    """The clusters with a taint that the policy does not tolerate."""
    tolerations = [_Toleration.of(each) for each in policy["tolerations"]]

    def is_tolerated(taint: tuple[str, str]) -> bool:
        return any(each.allows(*taint) for each in tolerations)

    return [name for name, own in taints.items() if not all(map(is_tolerated, own))]


def _pick_all(job: Import, policy: Field, selecting: Json, repelled: list[str], earlier: list[str]) -> Json:
    affinity = policy["affinity"]["clusterAffinity"]
    policy.notices("numberOfClusters topologySpreadConstraints", "PickAll takes every cluster that fits")
    affinity["preferredDuringSchedulingIgnoredDuringExecution"].notice(
        "PickAll takes every cluster that fits"
    )
    repelled = [name for name in repelled if name not in earlier]
    if repelled or "allClusters" not in selecting:
        policy.warn(
            "a cluster that loses its label or gains a taint loses what was placed on it, where KubeFleet "
            f"would leave it. To hold a cluster, list it in the placement's annotation {CHOSEN}"
        )
    held = [each.name for each in job.clusters if each.name in earlier and not _is_selected(selecting, each)]
    return selecting | {"clusterNames": held, "exceptClusters": sorted(repelled)}


def _selecting(selectors: list[Json]) -> Json:
    if not selectors:
        return {"allClusters": True}
    return {"clusterSelector": selectors[0], "clusterSelectors": selectors[1:]}


def _is_selected(selecting: Json, cluster: Cluster) -> bool:
    selectors = (selecting.get("clusterSelector", {}), *selecting.get("clusterSelectors", ()))
    return any(LabelSelector.model_validate(each).matches(cluster.metadata.labels) for each in selectors)


@dataclass(frozen=True)
class _Toleration:
    key: str
    value: str | None

    @classmethod
    def of(cls, given: Field) -> "_Toleration":
        given["effect"].choice("NoSchedule")
        value = given["value"].text("")
        return cls(
            given["key"].text(""), value if given["operator"].choice("Equal", "Exists") == "Equal" else None
        )

    def allows(self, key: str, value: str) -> bool:
        return (self.key == key or (not self.key and self.value is None)) and self.value in (None, value)


def _earlier_choice(placement: Foreign) -> list[str]:
    """The only history that files have: our annotation, or else the status of an exported placement."""
    if CHOSEN in placement.annotations:
        return placement.annotations[CHOSEN].replace(",", " ").split()
    statuses = placement["status"]["placementStatuses"]
    if statuses:
        statuses.warn(
            "these clusters stay chosen, whatever the policy says. Delete the status to choose again"
        )
    return [name for each in statuses if (name := each["clusterName"].text(""))]


@dataclass(frozen=True)
class _Spread:
    key: str
    max_skew: int
    strict: bool

    def score(self, cluster: Cluster, fleet: Sequence[Cluster], chosen: Sequence[str]) -> int | None:
        """Higher is better. None if the cluster may not be picked."""
        if self.key not in cluster.metadata.labels:
            return 0
        counts = Counter[str]()
        for each in fleet:
            if self.key in each.metadata.labels:
                counts[each.metadata.labels[self.key]] += each.name in chosen
        before = max(counts.values()) - min(counts.values())
        counts[cluster.metadata.labels[self.key]] += 1
        # KubeFleet counts a pick among equal domains as adding skew, even when there is only one.
        after = max(counts.values()) - min(counts.values()) if before else 1
        if after > self.max_skew:
            return None if self.strict else -_VIOLATION_PENALTY
        return before - after


def _pick_n(job: Import, placement: Foreign, eligible: list[Cluster], earlier: list[str]) -> list[str]:
    policy, fleet = placement["spec"]["policy"], job.clusters
    if (wanted := policy["numberOfClusters"].number()) < 0:
        raise policy["numberOfClusters"].error("must not be negative")
    weights = _weights(policy["affinity"]["clusterAffinity"], eligible)
    spreads = [
        _Spread(
            each["topologyKey"].text(),
            each["maxSkew"].number(1),
            each["whenUnsatisfiable"].choice("DoNotSchedule", "ScheduleAnyway") == "DoNotSchedule",
        )
        for each in policy["topologySpreadConstraints"]
    ]
    present = {each.name for each in fleet}
    chosen = [name for name in dict.fromkeys(earlier) if name in present][:wanted]
    held = len(chosen)
    while len(chosen) < wanted and (best := _best(eligible, weights, spreads, fleet, chosen)):
        chosen.append(best)
    if len(chosen) < wanted:
        policy["numberOfClusters"].warn(
            f"{placement.name} wants {wanted}, but only {len(chosen)} can be picked"
        )
    if len(chosen) > held:
        policy.warn(
            f"{placement.name} picks {some(chosen)}. A new cluster or label can move that choice; "
            f"to hold it, annotate the placement with {CHOSEN}: {','.join(chosen)}"
        )
    job.caveats.append(f"{policy.location}: PickN is written as the names of the clusters that it picks now")
    return sorted(chosen)


def _weights(affinity: Field, clusters: Sequence[Cluster]) -> Counter[str]:
    weights = Counter[str]()
    for each in affinity["preferredDuringSchedulingIgnoredDuringExecution"]:
        each["preference"].refusals("propertySelector propertySorter", _NO_PROPERTIES)
        selector, weight = each["preference"]["labelSelector"].model(LabelSelector), each["weight"].number()
        weights.update(
            {cluster.name: weight for cluster in clusters if selector.matches(cluster.metadata.labels)}
        )
    return weights


def _best(
    eligible: Sequence[Cluster],
    weights: Counter[str],
    spreads: Sequence[_Spread],
    fleet: Sequence[Cluster],
    chosen: Sequence[str],
) -> str | None:
    ranked = []
    by_domains: dict[tuple[str | None, ...], list[int | None]] = {}
    for cluster in eligible:
        domains = tuple(cluster.metadata.labels.get(each.key) for each in spreads)
        if domains not in by_domains:
            by_domains[domains] = [each.score(cluster, fleet, chosen) for each in spreads]
        if cluster.name not in chosen and None not in by_domains[domains]:
            ranked.append((sum(filter(None, by_domains[domains])), weights[cluster.name], cluster.name))
    return max(ranked)[2] if ranked else None
