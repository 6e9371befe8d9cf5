"""What happens when two documents want one object."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from fleettree.errors import Problems
from fleettree.formats.json_text import to_json
from fleettree.objects.kinds import with_metadata
from fleettree.ownership.leaves import describe_cluster
from fleettree.ownership.marks import KeepWhen
from fleettree.planning.plan import Leaf, Overridden, Part

_OF_IMPLIED = {KeepWhen.IMPLIED_NAMESPACE}


def same_content(one: Leaf, other: Leaf) -> bool:
    if one.implicit or other.implicit or one.body is other.body:
        return True
    # As text, because to Python true is 1.
    return _content(one) == _content(other)


def _content(leaf: Leaf) -> str:
    return to_json(leaf.body if leaf.id.is_release else with_metadata(leaf.body, namespace=None))


def resolve_within_owner(
    parts: Sequence[Part], tiers: Mapping[str, int], problems: Problems
) -> tuple[list[Part], list[Overridden]]:
    """Leaves one leaf for each object: a declared one before an implied, the lowest tier, then the first."""
    wanting: dict[tuple[str, str], list[tuple[Part, Leaf]]] = {}
    for part in parts:
        for leaf in part.leaves:
            wanting.setdefault((leaf.id.target, leaf.id.ref.key), []).append((part, leaf))
    won: dict[str, list[Leaf]] = {part.name: [] for part in parts}
    overridden: list[Overridden] = []
    for rivals in wanting.values():
        winner, chosen = rivals[0]
        if len(rivals) > 1:
            winner, chosen, losses = _pick_winner(rivals, tiers, problems)
            overridden += losses
        won[winner.name].append(chosen)
    return [replace(part, leaves=tuple(won[part.name])) for part in parts], overridden


def _pick_winner(
    rivals: list[tuple[Part, Leaf]], tiers: Mapping[str, int], problems: Problems
) -> tuple[Part, Leaf, list[Overridden]]:
    """The winning leaf takes on the others' reasons to keep the object."""

    def rank(rival: tuple[Part, Leaf]) -> tuple[bool, int]:
        part, leaf = rival
        return leaf.implicit, tiers.get(part.name, 0)

    winner, chosen = min(rivals, key=rank)
    overridden: list[Overridden] = []
    for part, leaf in rivals:
        if tiers.get(part.name) == tiers.get(winner.name) and not same_content(leaf, chosen):
            advice = "Remove one" if part is winner else "Make them equal, or give one profile a lower tier"
            problems.add(
                f"{part.title} declares {leaf.id.ref} differently from {winner.title} "
                f"({chosen.origin}). {advice}",
                leaf.origin,
                part.owner.cluster,
            )
        elif part is not winner and not leaf.implicit:
            overridden.append(Overridden(leaf=chosen.id, loser=part.name, winner=winner.name))
            chosen = replace(chosen, keep_when=chosen.keep_when | leaf.keep_when)
        elif chosen.implicit:
            chosen = replace(chosen, keep_when=chosen.keep_when | (leaf.keep_when & _OF_IMPLIED))
    return winner, chosen, overridden


def check_between_owners(
    leaves: Iterable[tuple[Part, Leaf]], place_of: Callable[[str], str | None], problems: Problems
) -> None:
    """Owners may share an object if they agree. `place_of` is equal for all the names of one cluster."""
    first: dict[tuple[str, str], tuple[Part, Leaf]] = {}
    for part, leaf in leaves:
        if leaf.implicit or (place := place_of(leaf.id.cluster)) is None:
            continue
        other_part, other = first.setdefault((place, leaf.id.ref.key), (part, leaf))
        if not same_content(leaf, other):
            problems.add(
                f"{leaf.id.ref} on {describe_cluster(place)} differs from what {other_part.title} wants for "
                f"{other.id.owner} ({other.origin}). Owners share an object only if it is the same for each: "
                "put the cluster's name in the object's name, or make them equal",
                leaf.origin,
                part.owner.cluster,
            )
