"""What becomes of the leaves that a plan no longer has, as far as that can be said without a cluster."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum

from fleettree.formats.json_text import Json
from fleettree.ownership.facts import Delete, RemovalFacts
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.ownership.marks import Claim, KeepWhen
from fleettree.ownership.verdicts import decide
from fleettree.planning.plan import Plan
from fleettree.planning.planner import keep_when_of


@dataclass(frozen=True, kw_only=True)
class Held:
    """A leaf as an earlier plan, or the state, has it."""

    id: LeafId
    part: str
    keep_when: frozenset[KeepWhen] = frozenset()
    manifest: Json | None = None  # None for a release, and where it is secret


class Fate(Enum):
    DELETED = (
        "deleted"  # a Namespace or CRD only if nothing foreign is in it, and nothing adopted with `keep`
    )
    KEPT = "kept"
    HANDED_OVER = "handed over"  # another leaf has the object: a rename, a move, or a share


@dataclass(frozen=True)
class Removal:
    held: Held
    fate: Fate
    reason: str = ""  # why it is kept


def renames(plan: Plan) -> dict[str, str]:
    """Previous cluster names, and today's."""
    return {old: name for name, each in plan.environment.clusters.items() for old in each.spec.previous_names}


def removals(
    before: Iterable[Held], plan: Plan, place_of: Callable[[str], str] = str, staying: Iterable[LeafId] = ()
) -> list[Removal]:
    """`place_of` is equal for all the names of one cluster. The plan leaves `staying` alone."""
    renamed, environment = renames(plan), plan.environment
    wanted = {leaf.id for _, leaf in plan.leaves()} | set(staying)
    paused = {name for name, each in environment.clusters.items() if each.spec.paused}
    missing = []
    for held in before:
        owner = held.id.owner
        today = (
            replace(held.id, owner=Owner("cluster", renamed[owner.name]))
            if owner.cluster in renamed
            else held.id
        )
        if today.owner.cluster in paused:
            wanted.add(today)
        elif today not in wanted and held.id not in wanted:
            missing.append((held, today))
    if not missing:
        return []
    objects = {(place_of(leaf.cluster), leaf.ref.key) for leaf in wanted}
    alive = {(part.owner, part.name) for part in plan.parts()}

    def removal(held: Held, today: LeafId) -> Removal:
        if (place_of(today.cluster), today.ref.key) in objects:
            return Removal(held, Fate.HANDED_OVER)
        profile = (
            environment.profiles.get(held.part)
            if today.owner.cluster and today.target != "definition"
            else None
        )
        asked = held.keep_when | (keep_when_of(profile) if profile else frozenset())
        verdict = decide(
            RemovalFacts(
                manifest=held.manifest or today.ref.bare_manifest(),
                claim=Claim("", today, "", keep_when=asked),
                still_matches=(today.owner, held.part) in alive,
                retired=today.owner.name not in environment.clusters,
            )
        )
        return (
            Removal(held, Fate.DELETED)
            if isinstance(verdict, Delete)
            else Removal(held, Fate.KEPT, str(verdict.reason))
        )

    return [removal(held, today) for held, today in missing]
