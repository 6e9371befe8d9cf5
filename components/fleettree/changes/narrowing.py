"""Which parts a run leaves as they are: all others with `--profile`, later waves with `--through-wave`."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.deployed import Deployed
from fleettree.errors import FleetError, Problem, some
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import LeafId, LeafTarget, Owner
from fleettree.planning.plan import ClusterPlan, Leaf, Part, Plan
from fleettree.planning.selection import group_by_wave


class PartId(NamedTuple):
    owner: Owner
    title: str  # such as "Profile core"

    @classmethod
    def of(cls, part: Part) -> "PartId":
        return cls(part.owner, part.title)

    @classmethod
    def profile(cls, owner: Owner, name: str) -> "PartId":
        return cls(owner, f"Profile {name}")

    @classmethod
    def trunk(cls, owner: Owner) -> "PartId":
        """All of a cluster that is in no profile: what defines it, and its settings."""
        return cls(owner, f"Cluster {owner.name}")


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    profiles: Set[str] = frozenset()  # empty for all
    through_wave: int | None = None
    withdrawing: bool = False  # the profiles are removed, whatever the documents say

    def __bool__(self) -> bool:
        return bool(self.profiles) or self.through_wave is not None

    def passes_over(self, title: str) -> bool:
        return bool(self.profiles) and title not in {f"Profile {name}" for name in self.profiles}

    def check_names(self, known: Set[str]) -> None:
        if unknown := sorted(self.profiles - known):
            raise FleetError(
                f"there is no profile {some(unknown)}. There are: {some(sorted(known), 20) or 'none'}"
            )


ALL_PARTS = Narrowing()


@dataclass(frozen=True, kw_only=True)
class Narrowed:
    plan: Plan
    parts: Set[PartId] = frozenset()  # left as they are
    owners: Set[Owner] = frozenset()  # left as they are as a whole
    refusals: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


class _Transfer(NamedTuple):
    """An object that passes from one part to another. Half of that would delete it, or be written twice."""

    ref: Ref
    giver: PartId
    taker: PartId


def narrow(
    deployed: Deployed, plan: Plan, asked: Narrowing, names: ClusterNames, frozen: Set[Owner]
) -> Narrowed:
    """`frozen` are the owners that the run leaves as they are in any case."""
    return _Narrower(deployed, plan, asked, names, frozen).result() if asked else Narrowed(plan=plan)


class _Narrower:
    def __init__(
        self, deployed: Deployed, plan: Plan, asked: Narrowing, names: ClusterNames, frozen: Set[Owner]
    ) -> None:
        self._deployed, self._plan, self._asked, self._names = deployed, plan, asked, names
        self._planned = {PartId.of(part): part for part in plan.parts() if part.owner not in frozen}
        self._leaves = [each for each in deployed.leaves.values() if each.id.owner not in frozen]
        self._had = {PartId(names.owner_today(each.id.owner), each.part) for each in self._leaves}
        self._clusters = {Owner("cluster", name) for name in plan.clusters} - frozen
        self._all = {*self._planned, *self._had, *map(PartId.trunk, self._clusters)}

    def result(self) -> Narrowed:
        later = self._later_waves()
        left = later | {each for each in self._all if self._asked.passes_over(each.title)}
        if self._asked.withdrawing:
            left |= self._all - self._had
        obstacles = dict(self._obstacles(left))
        owners = self._whole_owners(left) | obstacles.keys()
        left |= {each for each in self._all if each.owner in owners}
        clusters = {name: self._narrowed(each, left) for name, each in self._plan.clusters.items()}
        warnings = [
            Problem(f"{why}, so it is left as it is", cluster=owner.name) for owner, why in obstacles.items()
        ]
        warnings += [
            Problem(f"{title} is left for a later wave", cluster=owner.name)
            for owner, title in sorted(later)
            if not self._asked.passes_over(title)
        ]
        # A cluster that is new needs its first markers, which are part of the trunk.
        new = {PartId.trunk(owner) for owner in self._clusters - self._deployed.owners.keys()}
        return Narrowed(
            plan=replace(self._plan, clusters=clusters),
            parts=left - new,
            owners=owners,
            refusals=[*self._split_transfers(left), *self._unmet_dependencies(left)],
            warnings=warnings,
        )

    def _later_waves(self) -> set[PartId]:
        """With what depends on those parts, or trades objects with them."""
        environment, last, later = self._plan.environment, self._asked.through_wave, set[PartId]()
        for name, profile in environment.profiles.items():
            if profile.spec.rollout and last is not None:
                waves = group_by_wave(profile.spec.rollout, environment.clusters.values())[last:]
                later |= {PartId.profile(Owner("cluster", each), name) for wave in waves for each in wave}
        later &= self._all
        ties = [(needed, part) for part, needed in self._dependencies]
        ties += [tie for _, giver, taker in self._transfers for tie in ((giver, taker), (taker, giver))]
        while more := {two for one, two in ties if one in later and _is_profile(two)} - later:
            later |= more
        return later

    def _obstacles(self, left: Set[PartId]) -> Iterator[tuple[Owner, str]]:
        """Finds the clusters that cannot be changed in part, and why."""
        changing = {each.owner for each in self._all - left}
        partly = self._clusters & changing & {each.owner for each in left}
        renamed = {
            self._names.owner_today(each)
            for each in self._deployed.all_names
            if each.name in self._names.renames
        }
        for owner in sorted(partly):
            cluster = self._plan.clusters[owner.name]
            needs_more = cluster.definition or cluster.document.spec.providers
            if owner in renamed:
                yield owner, "its rename takes a run for all of its profiles"
            elif needs_more and PartId.trunk(owner) in left and owner not in self._deployed.owners:
                yield owner, "its first run must be without --profile"

    def _whole_owners(self, left: Set[PartId]) -> set[Owner]:
        """A cluster that has left the documents is retired as a whole, or not at all."""
        changing = {each.owner for each in self._all - left}
        untouched = {each.owner for each in left} - changing
        today = set(map(self._names.owner_today, self._deployed.owners))
        concerned = today if self._asked.profiles else {each.owner for each in left}
        return untouched | {each for each in concerned if each.cluster not in self._plan.environment.clusters}

    @cached_property
    def _dependencies(self) -> list[tuple[PartId, PartId]]:
        """Each a profile on a cluster, and one that it comes after."""
        profiles = ((key, part) for key, part in self._planned.items() if part.role == "profile")
        return [(key, PartId.profile(key.owner, name)) for key, part in profiles for name in part.after]

    @cached_property
    def _transfers(self) -> list[_Transfer]:
        names, found = self._names, []
        wanted = {leaf.id: (key, leaf) for key, part in self._planned.items() for leaf in part.leaves}
        had = {names.leaf_today(each.id) for each in self._leaves}
        heirs = {names.object_of(leaf): each for leaf, each in wanted.items() if leaf not in had}
        for old in self._leaves:
            giver = PartId(names.owner_today(old.id.owner), old.part)
            successor = wanted.get(names.leaf_today(old.id)) or heirs.get(names.object_of(old.id))
            if successor and successor[0] != giver and not (old.implicit and successor[1].implicit):
                found.append(_Transfer(old.id.ref, giver, successor[0]))
        for cluster in self._plan.clusters.values() if self._asked.withdrawing else ():
            for each in cluster.overridden:  # the loser would supply it
                winner, loser = (PartId.profile(each.leaf.owner, name) for name in (each.winner, each.loser))
                if not self._asked.passes_over(winner.title):
                    found.append(_Transfer(each.leaf.ref, winner, loser))
        return found

    def _split_transfers(self, left: Set[PartId]) -> Iterator[Problem]:
        for ref, giver, taker in self._transfers:
            if (giver in left) != (taker in left):
                yield Problem(
                    f"{ref} passes from {giver.title} to {taker.title}, so one run must be for both",
                    cluster=giver.owner.cluster,
                )

    def _unmet_dependencies(self, left: Set[PartId]) -> Iterator[Problem]:
        unsettled = {PartId(each.id.owner, each.part) for each in self._leaves if not each.settled}
        for part, needed in self._dependencies:
            if self._asked.withdrawing:
                is_unmet, why = part in left & self._had and needed not in left, "would be removed"
            else:
                missing = needed not in self._had and self._planned[needed].leaves
                is_unmet = part not in left and needed in left and bool(missing or needed in unsettled)
                why = "is not applied yet"
            if is_unmet:
                message = f"{part.title} depends on {needed.title}, which {why}. Name both with --profile"
                yield Problem(message, cluster=part.owner.cluster)

    def _narrowed(self, cluster: ClusterPlan, left: Set[PartId]) -> ClusterPlan:
        idle = [part for part in cluster.profiles if PartId.of(part) in left]
        if self._asked.withdrawing:
            return replace(cluster, profiles=tuple(idle))
        # A namespace that nobody declares is in the first profile that needs it, which may be left as it is.
        spare = {
            (leaf.id.target, leaf.id.ref.name): leaf for part in idle for leaf in part.leaves if leaf.implicit
        }
        profiles = [
            part if PartId.of(part) in left else self._with_namespaces(part, spare, left)
            for part in cluster.profiles
        ]
        lent = {leaf.id for part in profiles if PartId.of(part) not in left for leaf in part.leaves}
        profiles = [_without(part, lent) if PartId.of(part) in left else part for part in profiles]
        return replace(cluster, profiles=tuple(profiles))

    def _with_namespaces(
        self, part: Part, spare: dict[tuple[LeafTarget, str], Leaf], left: Set[PartId]
    ) -> Part:
        """Takes from `spare` those that it uses. One that a part which is left has deployed stays there."""
        used = dict.fromkeys((leaf.id.target, leaf.id.ref.namespace) for leaf in part.leaves)
        leaves = [*(spare.pop(key) for key in used if key in spare), *part.leaves]
        deployed = (self._deployed.leaves.get(leaf.id) for leaf in leaves if leaf.implicit)
        staying = {each.id for each in deployed if each and PartId(part.owner, each.part) in left}
        return _without(replace(part, leaves=tuple(leaves)), staying)


def _without(part: Part, leaves: Set[LeafId]) -> Part:
    return replace(part, leaves=tuple(leaf for leaf in part.leaves if leaf.id not in leaves))


def _is_profile(part: PartId) -> bool:
    return part.title.startswith("Profile ")


def only_profiles(plan: Plan, asked: Narrowing) -> Plan:
    """For a report on the files. It has no providers, and only the clusters that get one of the profiles."""
    if not asked.profiles:
        return plan
    clusters = {}
    for name, cluster in plan.clusters.items():
        if profiles := tuple(part for part in cluster.profiles if part.name in asked.profiles):
            clusters[name] = replace(cluster, definition=None, profiles=profiles)
    return replace(plan, clusters=clusters, providers={}, families={})
