"""What was there before fleettree is let go, if it was adopted on those terms."""

from fleettree.ownership.marks import Claim


def adopted_to_keep(claim: Claim) -> str | None:
    return "it was adopted with `adopt: keep`" if claim.adopted == "keep" else None
