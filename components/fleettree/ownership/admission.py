"""Whether a new claim may be put on something that exists already."""

from collections.abc import Collection
from dataclasses import dataclass

from fleettree.documents.specs import Adopt
from fleettree.errors import Refused
from fleettree.ownership.marks import Adopted, Claim


@dataclass(frozen=True, kw_only=True)
class Existing:
    description: str
    claims: Collection[Claim]
    last_claim: Claim | None = None  # of a kept object, of state, or of the release that made it
    controller: str | None = None


def admit(existing: Existing, fleet: str, adopt: Adopt, where: str) -> Adopted:
    """How the object counts as ours from now on. Raises Refused if it may not."""
    for claim in existing.claims:
        if claim.fleet != fleet:
            raise Refused(
                f"{existing.description} belongs to the fleet {claim.fleet} ({claim.leaf.owner}), and "
                "another fleet's objects are never taken. Remove or detach it there first. If the cluster "
                "has changed its environment, run `fleettree move`."
            )
    if existing.claims:
        return _inherited(existing.claims, adopt)
    if existing.controller:
        raise Refused(
            f"{existing.description} is controlled by {existing.controller}, which would undo any change. "
            f"Take it out of {where}, or remove that controller without its dependents."
        )
    if existing.last_claim and existing.last_claim.fleet == fleet:
        return _inherited([existing.last_claim], adopt)
    if adopt == "never":
        raise Refused(
            f"{existing.description} already exists and is not this fleet's. To take it over, set "
            f"`adopt: own` (deleted at removal) or `adopt: keep` (let go at removal) in {where}."
        )
    return adopt


def _inherited(claims: Collection[Claim], adopt: Adopt) -> Adopted:
    """What was adopted stays adopted, on the terms that the document gives today."""
    terms = {claim.adopted for claim in claims} - {""}
    if not terms:
        return ""
    if adopt != "never":
        return adopt
    return "keep" if "keep" in terms else "own"
