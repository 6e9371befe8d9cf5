"""The search that ends a retirement: does anything still carry a claim of the cluster?"""

from collections.abc import Iterable
from dataclasses import dataclass

from fleettree.changes.cluster_names import ClusterNames
from fleettree.errors import FleetError
from fleettree.kube.connections import Connections
from fleettree.kube.sources import kubeconfig_sources
from fleettree.live.search import Search, search
from fleettree.loading.environments import load_what_can_be_read
from fleettree.ownership.leaves import MANAGEMENT, LeafId, describe_cluster
from fleettree.runner.project import Project
from fleettree.stack.state import State


@dataclass(frozen=True)
class Receipt:
    searched: list[str]  # clusters
    not_searched: dict[str, str]  # by cluster, why all or a part of it was not
    claims_left: list[str]  # objects and releases


class ClaimsOfCluster:
    """Made before the retirement, while the states still say how the cluster is reached."""

    def __init__(self, project: Project, states: Iterable[State], cluster: str) -> None:
        environment = load_what_can_be_read(project.root, project.environment_name)
        renames = ClusterNames.of(environment).renames
        self._fleet, self._cluster = project.fleet, cluster
        self._names = {cluster, *(old for old, today in renames.items() if today == cluster)}
        self._connections = Connections(project.root)
        self._namespaces: set[str] = set()
        deliveries: set[str] = {environment.fleet.spec.delivery}
        for state in states:
            self._connections.sources.update(state.sources)
            self._connections.cluster_uids.update(state.cluster_uids)
            self._namespaces |= {leaf.ref.namespace or "default" for leaf in state.deployed.leaves}
            deliveries.update(state.deployed.deliveries)
        self._connections.sources.update(kubeconfig_sources(environment))
        self._marked = deliveries == {"guarded"}

    def search(self, *, gone: bool) -> Receipt | None:
        """None for the stock delivery, which writes no claims."""
        if not self._marked:
            return None
        places = [name for name in (self._cluster, MANAGEMENT) if name in self._connections.sources]
        not_searched = {self._cluster: "it is gone"} if gone else {}
        answers = self._connections.each((each for each in places if each not in not_searched), self._search)
        searches = {place: answer for place, answer in answers.items() if isinstance(answer, Search)}
        not_searched |= {place: str(why) for place, why in answers.items() if isinstance(why, FleetError)}
        not_searched |= {place: each.unseen[0] for place, each in searches.items() if each.unseen}
        left = {
            marked.live["metadata"]["uid"]: f"{marked.ref} on {describe_cluster(place)}"
            for place, each in searches.items()
            for marked in each.found
            if self._is_its_claim(marked.claim.leaf, place)
        }
        return Receipt(list(searches), not_searched, sorted(left.values()))

    def _search(self, place: str) -> Search:
        return search(self._connections.connect(place), self._fleet, self._namespaces)

    def _is_its_claim(self, leaf: LeafId, place: str) -> bool:
        """A chart's CRDs name their release alone. On the management cluster, that may be another owner's."""
        uids = self._connections.cluster_uids
        if leaf.owner.kind == "release":
            return uids[place] != uids.get(MANAGEMENT)
        return leaf.owner.cluster in self._names
