"""May this object go? `plan`, the guards and the plugin all ask this one function."""

from importlib import import_module
from typing import Protocol

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import with_metadata
from fleettree.ownership.facts import Condition, Delete, Refuse, RemovalFacts, Verdict
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import Claim


class Rule(Protocol):
    """A module of `ownership/rules/`."""

    def check(self, facts: RemovalFacts) -> Verdict | Condition | None:
        """A verdict is final. A condition holds for a delete that the later rules allow."""


# The first verdict wins.
_ORDER = (
    "gone",
    "borrowed",
    "other_shard",
    "shared",
    "unclaimed",
    "detached",
    "already_going",
    "still_wanted",
    "release_kept",
    "left_behind",
    "adopted",
    "system_namespaces",
    "other_release",
    "on_removal",
    "other_tools_marks",
    "volumes",
    "dependents",
    "provider_parts",
    "listed_in_keep",
    "occupied",
    "stranded",  # the last is asked about every delete
)
RULES: tuple[Rule, ...] = tuple(import_module(f"fleettree.ownership.rules.{name}") for name in _ORDER)


def decide(facts: RemovalFacts) -> Verdict:
    conditions = []
    for rule in RULES[:-1]:
        answer = rule.check(facts)
        if isinstance(answer, Condition):
            conditions.append(answer)
        elif isinstance(answer, Delete):
            break
        elif answer is not None:
            return answer
    veto = RULES[-1].check(facts)
    return veto if isinstance(veto, Refuse) else Delete(tuple(conditions))


def deciding_metadata(leaf: LeafId, manifest: Json) -> Json:
    """Picks the labels and annotations that change the verdict, for a state that keeps no whole manifests."""
    bare, claim = leaf.ref.bare_manifest(), Claim("", leaf, "")
    given = {field: manifest["metadata"].get(field) or {} for field in ("labels", "annotations")}

    def verdict_with(metadata: Json) -> Verdict:
        return decide(RemovalFacts(manifest=with_metadata(bare, **metadata), claim=claim))

    if not any(given.values()) or verdict_with(given) == (plain := verdict_with({})):
        return {}
    return {
        field: {key: value for key, value in entries.items() if verdict_with({field: {key: value}}) != plain}
        for field, entries in given.items()
    }
