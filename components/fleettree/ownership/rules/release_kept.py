"""A release that stays needs its chart's CRDs and Namespaces."""

from dataclasses import dataclass

from fleettree.objects.kinds import (
    Ref,
)
from fleettree.ownership.facts import Keep, Reason, RemovalFacts


@dataclass(frozen=True)
class ReleaseKept(Reason):
    words = "{release} is kept"
    release: Ref


def check(facts: RemovalFacts) -> Keep | None:
    return Keep(ReleaseKept(facts.kept_release)) if facts.kept_release else None
