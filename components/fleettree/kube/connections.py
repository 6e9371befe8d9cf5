"""One connection for each cluster, made only after checking that it is the cluster that it was."""

import base64
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube import kubeconfig
from fleettree.kube.api import Api, live_owner, terminating
from fleettree.kube.errors import BadKubeconfig, NoKubeconfigYet, WrongCluster
from fleettree.kube.sources import KubeconfigSource
from fleettree.objects.kinds import SECRET, Ref
from fleettree.ownership.leaves import MANAGEMENT, describe_cluster

T = TypeVar("T")

_AT_ONCE = 32


class Connections:
    def __init__(self, root: Path, sources: Mapping[str, KubeconfigSource] | None = None) -> None:
        self.root = root
        self.sources = dict(sources or {})
        self.cluster_uids: dict[str, str] = {}
        self._outcomes: dict[str, Api | FleetError] = {}
        self._connecting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def connect(self, cluster: str, known_uid: str = "", *, again: bool = False) -> Api:
        """A failure is remembered for the run, unless the caller asks `again`."""
        with self._connecting[cluster]:
            if again or cluster not in self._outcomes:
                try:
                    read = partial(self.kubeconfig_of, cluster)
                    self._outcomes[cluster] = Api(describe_cluster(cluster), read(), read)
                except FleetError as error:
                    self._outcomes[cluster] = error
            api = self._outcomes[cluster]
        if isinstance(api, FleetError):
            raise api.with_traceback(None)
        for expected in (known_uid, self.cluster_uids.setdefault(cluster, known_uid or api.uid)):
            if expected and expected != api.uid:
                raise WrongCluster(self._mismatch(cluster, expected, api.uid))
        return api

    def learn(self, cluster: str, source: KubeconfigSource) -> None:
        """Today's address replaces one that came from state."""
        if self.sources.get(cluster) != source:
            self.sources[cluster] = source
            self._outcomes.pop(cluster, None)

    def each(self, connections: Iterable[str], visit: Callable[[str], T]) -> dict[str, T | FleetError]:
        """Visits the clusters side by side. One's failure is its result."""

        def outcome(cluster: str) -> T | FleetError:
            try:
                return visit(cluster)
            except FleetError as error:
                return error

        listed = list(connections)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return dict(zip(listed, pool.map(outcome, listed), strict=True))

    def kubeconfig_of(self, cluster: str) -> Json:
        source = self.sources.get(cluster)
        if source is None:
            raise BadKubeconfig(f"nothing says how to reach {describe_cluster(cluster)}")
        if source.text is not None:
            return kubeconfig.from_text(
                source.text, source.context, f"the kubeconfig of {cluster}", trusted=True
            )
        if source.secret:
            return secret_kubeconfig(self.connect(MANAGEMENT), source.secret, source.context)
        return kubeconfig.from_file(self.root, source.kubeconfig, source.context)

    def _mismatch(self, cluster: str, expected: str, found: str) -> str:
        other = next(
            (name for name, uid in list(self.cluster_uids.items()) if uid == found and name != cluster), None
        )
        reached = describe_cluster(other) if other else "another cluster"
        rebuilt = (
            "" if cluster == MANAGEMENT else f" If it was rebuilt, run: fleettree retire {cluster} --gone"
        )
        return (
            f"the connection of {describe_cluster(cluster)} now reaches {reached} (kube-system UID {found}, "
            f"not {expected}). Correct its kubeconfig.{rebuilt}"
        )


def secret_kubeconfig(management: Api, secret: str, context: str | None = None) -> Json:
    """`secret` is namespace/name/key. With no key, the ones that Flux looks for."""
    namespace, name, key = secret.split("/")
    ref = Ref(*SECRET, namespace, name)
    live = management.get(ref, "v1")
    if live is None:
        raise NoKubeconfigYet(f"there is no {ref} on {management.name}")
    owners = [live_owner(management, live, each) for each in live["metadata"].get("ownerReferences", ())]
    if terminating(live) or (owners and not any(owners)):
        raise NoKubeconfigYet(f"{ref} is left over from a cluster that is gone")
    data = live.get("data") or {}
    encoded = data.get(key) if key else data.get("value") or data.get("value.yaml")
    if not encoded:
        raise BadKubeconfig(f"{ref} has no key {key or 'value'!r}")
    return kubeconfig.from_text(
        base64.b64decode(encoded).decode(errors="replace"), context, str(ref), trusted=False
    )
