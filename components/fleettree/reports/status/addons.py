"""Sums leaves up as add-ons: each release, and all of one document's manifests together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.live.statuses import FleetStatus, LeafStatus, ObjectStatus, Sync
from fleettree.objects.differences import Field
from fleettree.objects.flux_releases import release_made_by
from fleettree.objects.kinds import FLUX_RELEASE
from fleettree.ownership.facts import Delete
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.reports.writing import counted

_NOT_INSTALLED = "it is not installed"


class State(StrEnum):
    """The worst first."""

    UNHEALTHY = "unhealthy"
    UNKNOWN = "unknown"
    OUT_OF_SYNC = "out of sync"
    FINE = "fine"


class AddonId(NamedTuple):
    cluster: str | None  # None for a provider's
    profile: str | None  # or the provider or family; None for what defines a cluster
    name: str
    kind: Literal["release", "manifests"]
    namespace: str = ""  # of a release
    target: str = ""  # of a release


@dataclass(kw_only=True)
class Addon:
    environment: str
    id: AddonId
    labels: Mapping[str, str] = field(default_factory=dict)  # of its cluster
    paused: bool = False
    wanted: str | None = None
    live: str | None = None
    synced: bool | None = True
    healthy: bool | None = True
    reasons: list[str] = field(default_factory=list)  # the weightiest first
    objects: list[ObjectStatus] = field(default_factory=list)
    values: tuple[Field, ...] = ()

    @property
    def state(self) -> State:
        if self.healthy is False:
            return State.UNHEALTHY
        if self.synced is False:
            return State.OUT_OF_SYNC
        return State.FINE if self.synced and self.healthy else State.UNKNOWN

    @property
    def reason(self) -> str:
        more = [f"and {len(self.reasons) - 2} more"] if len(self.reasons) > 2 else []
        return "; ".join([*self.reasons[:2], *more])

    @property
    def versions(self) -> str:
        if self.live == self.wanted or self.synced is None:
            return self.live or ""
        return f"{self.live or 'none'} → {self.wanted or 'none'}"

    def as_json(self) -> Json:
        return self.id._asdict() | {
            "environment": self.environment,
            "paused": self.paused,
            "wanted": self.wanted,
            "live": self.live,
            "synced": self.synced,
            "healthy": self.healthy,
            "reason": self.reason,
        }


def summary(addons: Sequence[Addon]) -> str:
    counts = Counter(each.state for each in addons)
    clusters = {(each.environment, each.id.cluster) for each in addons if each.id.cluster}
    states = ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state])
    return f"{counted(len(addons), 'add-on')} on {counted(len(clusters), 'cluster')}" + (
        states and f": {states}"
    )


def addons_of(status: FleetStatus) -> list[Addon]:
    members: dict[AddonId, list[LeafStatus]] = {}
    for each in status.leaves:
        if not each.leaf.implicit:
            members.setdefault(_id_of(each.leaf.id, each.leaf.body, each.part.title), []).append(each)
    addons = {key: _new(status, key) for key in members}
    for key, leaves in members.items():
        _sum_up(addons[key], leaves, status)
    _add_checks(addons, members, status)
    _add_unwanted(addons, status)
    return list(addons.values())


def _id_of(leaf: LeafId, body: Json | None, title: str) -> AddonId:
    whole = _manifests_id(leaf.owner, title)
    if leaf.ref.group_kind == FLUX_RELEASE and body:
        release = release_made_by(body)
    elif leaf.is_release:
        release = leaf.ref
    else:
        return whole
    target = "cluster" if leaf.target == "cluster" else "management"
    return whole._replace(name=release.name, kind="release", namespace=release.namespace, target=target)


def _manifests_id(owner: Owner, title: str) -> AddonId:
    document, _, name = title.partition(" ")
    if document == "Cluster":
        return AddonId(owner.cluster, None, "definition", "manifests")
    return AddonId(owner.cluster, name, f"{name} (shared)" if owner.kind == "family" else name, "manifests")


def _new(status: FleetStatus, key: AddonId) -> Addon:
    cluster = status.changes.plan.environment.clusters.get(key.cluster or "")
    labels = cluster.metadata.labels if cluster else {}
    return Addon(environment=status.environment, id=key, labels=labels, paused=key.cluster in status.paused)


def _sum_up(addon: Addon, leaves: Sequence[LeafStatus], status: FleetStatus) -> None:
    first = leaves[0]
    addon.wanted, addon.live, addon.values = first.wanted_version, first.live_version, first.values
    reasons = _Reasons()
    for leaf in leaves:
        reasons.add(leaf, status)
        if not leaf.unknown:
            addon.objects += leaf.objects
    if not reasons.unknown and not any(each.exists for each in leaves):
        reasons.troubles = [_NOT_INSTALLED]
    addon.healthy = _verdict(reasons.troubles, reasons.unknown)
    addon.synced = _verdict(reasons.differences, reasons.unknown or reasons.unsure)
    addon.reasons = reasons.weightiest_first()


@dataclass
class _Reasons:
    """What is to be said of an add-on's leaves."""

    troubles: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    unsure: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, leaf: LeafStatus, status: FleetStatus) -> None:
        if leaf.unknown:
            self.unknown.append(leaf.unknown)
            return
        self.troubles += _troubles(leaf, status)
        self.differences += _differences(leaf)
        if leaf.incomparable:
            self.unsure.append(f"its chart cannot be compared: {leaf.incomparable}")
        self.notes += [each.note for each in leaf.objects if each.note]

    def weightiest_first(self) -> list[str]:
        # Of what is not installed, every object differs.
        differences = [] if self.troubles == [_NOT_INSTALLED] else self.differences
        return list(dict.fromkeys([*self.troubles, *self.unknown, *differences, *self.unsure, *self.notes]))


def _verdict(faults: Sequence[str], unknown: Sequence[str]) -> bool | None:
    if faults:
        return False
    return None if unknown else True


def _troubles(leaf: LeafStatus, status: FleetStatus) -> Iterator[str]:
    is_new = leaf.leaf.id in status.new_leaves
    if not leaf.exists and is_new and not leaf.leaf.id.is_release:
        return  # nothing that runs lacks it yet
    yield from (each.trouble for each in leaf.objects if each.trouble)
    if leaf.state not in ("", "deployed"):
        yield f"its newest revision is {leaf.state}"


def _differences(leaf: LeafStatus) -> Iterator[str]:
    if leaf.leaf.id.is_release and not leaf.exists:
        yield _NOT_INSTALLED
    elif not leaf.claimed:
        yield f"{leaf.leaf.id.ref} is not this fleet's"
    elif not leaf.current:
        yield _why_out_of_date(leaf)
    yield from (f"{each.ref} {each.difference}" for each in leaf.objects if each.difference)
    yield from leaf.under_flux


def _why_out_of_date(leaf: LeafStatus) -> str:
    if leaf.live_version != leaf.wanted_version:
        return f"it runs {leaf.live_version}, and the files want {leaf.wanted_version}"
    if leaf.values:
        return "it has other values"
    if leaf.state != "deployed":
        return f"its newest revision is {leaf.state}"
    return "its chart or patches have changed, or its newest revision was made by hand"


def _add_checks(
    addons: dict[AddonId, Addon], members: Mapping[AddonId, Sequence[LeafStatus]], status: FleetStatus
) -> None:
    """A health check speaks for all the add-ons of its document."""
    by_part: dict[tuple[Owner, str], list[Addon]] = {}
    for key, leaves in members.items():
        by_part.setdefault((leaves[0].part.owner, leaves[0].part.title), []).append(addons[key])
    for part, outcome in status.checks.items():
        if part not in by_part:
            key = _manifests_id(*part)
            by_part[part] = [addons.setdefault(key, _new(status, key))]
        for addon in by_part[part] if outcome else ():
            if addon.healthy is not False:
                addon.healthy = None if isinstance(outcome, FleetError) else False
            addon.reasons = list(dict.fromkeys([*addon.reasons, str(outcome)]))


def _add_unwanted(addons: dict[AddonId, Addon], status: FleetStatus) -> None:
    """These come from the state. Their clusters are not asked, so their health is not known."""
    today = status.changes.scope.names.leaf_today
    for leaf, verdict in status.removals:
        if not isinstance(verdict, Delete) or leaf.implicit:
            continue
        key = _id_of(today(leaf.id), leaf.body, leaf.part)
        if key not in addons:
            addons[key] = _new(status, key)
            addons[key].healthy = None
        addons[key].synced = False
        addons[key].reasons.append(f"{leaf.id.ref} is no longer wanted")
        addons[key].objects.append(ObjectStatus(ref=leaf.id.ref, sync=Sync.UNWANTED))
