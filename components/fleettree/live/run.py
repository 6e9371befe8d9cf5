"""What one run knows across all of its resources."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fleettree.changes.change_set import UnfinishedMove
from fleettree.changes.cluster_names import ClusterNames
from fleettree.documents.environment import Environment, shard_stack, split_stack
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.kube.connections import Connections
from fleettree.kube.errors import NoKubeconfigYet, WrongCluster
from fleettree.kube.sources import KubeconfigSource
from fleettree.live.doomed import DoomedObjects
from fleettree.live.vacancies import Vacancies
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner
from fleettree.ownership.marks import fleet_label
from fleettree.stack.intent import Intent
from fleettree.stack.options import RunOptions
from fleettree.stack.shards import EnvironmentStates


class Occupied(NamedTuple):
    """A Namespace or CRD that was kept for what it holds."""

    occupants: set[str]  # UIDs
    reconsider: Callable[[], None]


class Run:
    def __init__(
        self,
        root: Path,
        project: str,
        stack: str,
        options: RunOptions,
        connections: Connections | None = None,
    ) -> None:
        self.root, self.options = root, options
        self._environment, self.shard = split_stack(stack)
        self.fleet = fleet_label(project, self._environment)
        self.connections = connections or Connections(root)
        self.states = EnvironmentStates(root, stack)
        self.updating = False  # `destroy --run-program` announces too, but checks no resource
        self.failed: set[Owner] = set()
        self.silent: set[str] = set()  # clusters being deleted that no longer answer
        self.deleted: set[str] = set()  # UIDs
        self.occupied: list[Occupied] = []
        self.vacancies = Vacancies()
        self._doomed = DoomedObjects()
        self.destroy_refusals: dict[Owner, str] = {}  # empty for an owner that may go
        self.judging = threading.Lock()
        self.recorded: set[LeafId] = set()  # leaves that a resource of this run is seen to hold
        self.doubted: set[str] = set()
        self.maybe_removed: set[str] = set()
        self.drift: dict[str, list[str]] = {}  # by leaf, what this run's refresh has found
        self.departing: set[str] = set()
        self.creating: set[str] = set()
        self.texts: dict[str, str] = {}
        self.swept: set[LeafId] = set()
        self.replayed: set[str] = set()
        self._intent: Intent | None = None
        self._wanted: dict[str, set[LeafId]] = {}
        self._moved: set[str] = set()
        self._parts: set[str] = set()
        self._reading = threading.Lock()
        self._locks: defaultdict[tuple[str, str], threading.RLock] = defaultdict(threading.RLock)

    def announce(self, intent: Intent) -> None:
        self._intent, self.replayed = intent, set(intent.replayed)
        self._moved, self._parts = set(intent.moved), set(intent.parts)
        self.doubted, self.maybe_removed = set(intent.doubted), set(intent.maybe_removed)
        self.creating = {*intent.creating, *intent.arriving}
        self.departing, self.texts = set(intent.departing), intent.texts
        self.connections.cluster_uids.update(intent.cluster_uids)
        for cluster, source in intent.sources.items():
            self.connections.learn(cluster, KubeconfigSource(**source))
        wanted = list(map(LeafId.parse, intent.wanted))
        self.vacancies = Vacancies(wanted)
        for leaf in wanted:
            self._wanted.setdefault(leaf.ref.key, set()).add(leaf)

    @property
    def intent(self) -> Intent:
        with self._reading:
            self._intent = self._intent or Intent.of(self.documents)
            return self._intent

    @cached_property
    def documents(self) -> Environment:
        """For a destroy, which runs no program to announce them."""
        from fleettree.loading.environments import load_what_can_be_read

        return load_what_can_be_read(self.root, self._environment)

    @cached_property
    def unfinished_moves(self) -> dict[str, UnfinishedMove]:
        from fleettree.live.unfinished_moves import find_unfinished_moves

        return find_unfinished_moves(self._environment, self.documents, [self.states.own()], self.options)

    def lock(self, api: Api, ref: Ref) -> threading.RLock:
        """Owners of one object take turns, which spares them conflicts and Helm's refusals."""
        return self._locks[api.uid, ref.key]

    def read_for_removal(self, api: Api, ref: Ref, api_version: str, selector: str) -> Json | None:
        """An `up` removes few of the objects that a listing would bring."""
        return (
            api.get(ref, api_version) if self.updating else self._doomed.read(api, ref, api_version, selector)
        )

    def owner_lock(self, owner: Owner) -> threading.RLock:
        return self._locks["owner", str(owner)]

    def connect(self, cluster: str, known_uid: str = "", *, again: bool = False) -> Api:
        api = self.connections.connect(cluster, known_uid, again=again)
        if cluster != MANAGEMENT and self.updating and cluster in self.intent.clusters:
            for other, uid in list(self.connections.cluster_uids.items()):
                if uid == api.uid and other != cluster and other in self.intent.clusters and not known_uid:
                    raise WrongCluster(
                        f"Clusters {cluster} and {other} reach the same cluster. "
                        "Correct the connection of one."
                    )
        return api

    def today(self, owner: Owner) -> Owner:
        return ClusterNames(self.intent.renames).owner_today(owner)

    def frozen(self, owner: Owner) -> bool:
        return str(self.today(owner)) in self.intent.frozen

    def retired(self, owner: Owner) -> bool:
        return not self.updating or self.today(owner).name not in self.intent.clusters

    def has_part(self, owner: Owner, part: str) -> bool:
        return self.updating and f"{self.today(owner)} {part}" in self._parts

    def lives_on(self, leaf: LeafId) -> bool:
        """Whether its claim goes on under another resource of this stack, as after `--replace`."""
        return self.updating and leaf in self._wanted.get(leaf.ref.key, ())

    def holders_of(self, ref: Ref) -> set[LeafId]:
        """The leaves that want an object of this name, and that a resource of this run is seen to hold."""
        return self._wanted.get(ref.key, set()) & self.recorded

    def other_holder(self, leaf: LeafId, marked_shard: str) -> str | None:
        """The stack to which the leaf has moved, if that stack is seen to hold it.

        Of two stacks that hold a leaf, only one may let go. So the documents say which is its home, or,
        where they no longer have its cluster, the mark on its object does.
        """
        if not leaf.owner.cluster:
            return None
        if leaf.cluster in self.options.handed_over:
            return self.options.moved_to
        today = replace(leaf, owner=self.today(leaf.owner))
        home = self.intent.clusters.get(today.owner.name, marked_shard)
        if home == self.shard:
            return None
        if str(leaf) in self._moved or self.states.of_shard(home).holds(leaf, today):
            return shard_stack(self._environment, home)
        return None

    def wanting(self, api: Api, ref: Ref, owner: Owner) -> LeafId | None:
        """A leaf of this run that wants this object of this cluster."""
        for leaf in sorted(self._wanted.get(ref.key, ())) if self.updating else ():
            if (uid := self._identity(leaf.cluster)) == api.uid:
                return leaf
            # A new cluster that cannot be asked may be the retired one under another name.
            if (
                uid is None
                and self.retired(owner)
                and leaf.cluster != MANAGEMENT
                and leaf.owner in self.failed
            ):
                return leaf
        return None

    def _identity(self, cluster: str) -> str | None:
        try:
            return self.connections.cluster_uids.get(cluster) or self.connections.connect(cluster).uid
        except NoKubeconfigYet:
            return ""  # a cluster that does not exist yet is no other cluster
        except FleetError:
            return None
