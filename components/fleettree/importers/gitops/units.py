"""What one Kustomization, HelmRelease or Application puts on one cluster, and the order among those."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fleettree.documents.specs import Cluster
from fleettree.errors import Location
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref

LEAVE = {"stopMatchingBehavior": "LeavePolicies", "onRetirement": "leave"}

Graph = dict[str, set[str]]


@dataclass(frozen=True)
class Root:
    """One of a Cluster's `roots`."""

    cluster: Cluster
    folder: str
    location: Location


@dataclass(eq=False, kw_only=True)
class Unit:
    """Units of one name become one Profile."""

    name: str
    cluster: str
    origin: Location
    parent: "Unit | None" = None  # the unit whose output holds this one's document
    settings: Json = field(default_factory=dict)  # the Profile's fields that are the same for all clusters
    manifests: list[Json] = field(default_factory=list)
    releases: list[Json] = field(default_factory=list)
    patches: list[Json] = field(default_factory=list)
    needs: list["Unit"] = field(default_factory=list)
    children: list["Unit"] = field(default_factory=list)
    before_children: bool = False  # it can be finished without anything that its children deploy
    abandons_children: bool = False  # in some case the tool leaves a child's document in the cluster
    spared: bool = False  # its own document is marked to stay in the cluster
    stops_pruning: bool = False  # it leaves out something that the tool would not delete
    selector: Json | None = None  # picks exactly the clusters that have a unit of this name

    def __post_init__(self) -> None:
        if self.parent:
            self.parent.children.append(self)

    @property
    def is_idle(self) -> bool:
        """An empty unit that does not prune still needs its Profile, which says so."""
        return not (self.manifests or self.releases or "dropped" in self.settings.get("keep", ()))

    @property
    def is_abandoned(self) -> bool:
        return self.spared or any(each.abandons_children or each.spared for each in self.ancestors())

    def keep(self, what: str) -> None:
        self.settings["keep"] = sorted({*self.settings.get("keep", ()), what})

    def ancestors(self) -> Iterator["Unit"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def descendants(self) -> Iterator["Unit"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def annotating(target: Json, key: str, value: str) -> Json:
    """An entry of `patches`."""
    return {"target": target, "patch": {"metadata": {"annotations": {key: value}}}}


def selector_of(ref: Ref) -> Json:
    """Picks one object, as the target of a patch or an entry of `exclude`."""
    named = {"group": ref.group, "kind": ref.kind, "namespace": ref.namespace or "default", "name": ref.name}
    return {key: re.escape(text).replace(r"\-", "-") for key, text in named.items() if text}


def distinct(selectors: list[Json | None]) -> list[Json]:
    return [each for index, each in enumerate(selectors) if each and selectors.index(each) == index]


def order_of(units: list[Unit]) -> dict[str, Graph]:
    """For each cluster, the names that each name comes after.

    The tools retry, so files leave much of the order unsaid. What is inferred here never makes a circle.
    """
    graphs: dict[str, Graph] = {unit.cluster: {} for unit in units}
    united: Graph = {}

    def add(unit: Unit, earlier: Unit) -> None:
        graphs[unit.cluster].setdefault(unit.name, set()).add(earlier.name)
        united.setdefault(unit.name, set()).add(earlier.name)

    for unit in units:
        for earlier in unit.needs:
            if _can_precede(earlier, unit):
                add(unit, earlier)
    for unit in units:
        for earlier in _inferred(unit):
            if unit.name not in _reached(united, earlier.name):
                add(unit, earlier)
    for unit in units:
        _drop_implied(graphs[unit.cluster], unit)
    return graphs


def _drop_implied(graph: Graph, unit: Unit) -> None:
    """Leaves a short list for people to read: what the files declare, and what nothing else implies."""
    earlier = graph.get(unit.name, set())
    implied = {name for each in earlier for name in _reached(graph, each) - {each}}
    earlier -= implied - {each.name for each in unit.needs}


def _can_precede(earlier: Unit, unit: Unit) -> bool:
    return earlier.cluster == unit.cluster and not earlier.is_idle


def _inferred(unit: Unit) -> Iterator[Unit]:
    """Looks through the units that have no Profile on this cluster, to what they come after."""
    waiting = list(dict.fromkeys(_awaited(unit)))
    for each in waiting:
        if _can_precede(each, unit):
            yield each
        else:
            waiting += [other for other in dict.fromkeys(_awaited(each)) if other not in waiting]


def _awaited(unit: Unit) -> Iterable[Unit]:
    lineage = [unit, *unit.ancestors()]
    for member in lineage:
        if member is not unit and member.before_children:
            yield member
        for needed in member.needs:
            if needed not in lineage:
                yield from reversed(list(needed.descendants()))
            yield needed


def _reached(graph: Graph, start: str) -> set[str]:
    reached, waiting = {start}, [start]
    while waiting:
        new = graph.get(waiting.pop(), set()) - reached
        reached |= new
        waiting += new
    return reached
