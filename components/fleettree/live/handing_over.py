"""Rewrites one cluster's claims as another fleet's. Each object changes hands in one write."""

from collections.abc import Callable, Collection, Set
from dataclasses import dataclass
from functools import cached_property

from fleettree.errors import Refused
from fleettree.kube.api import Api
from fleettree.kube.waiting import Deadline, retry
from fleettree.live.claiming import set_claims
from fleettree.live.release_history import History
from fleettree.live.search import Marked, search
from fleettree.live.side_by_side import side_by_side
from fleettree.objects.kinds import RELEASE, Ref
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import Claim, claims_on

_PATIENCE = "1m"


def search_fully(api: Api, fleet: str) -> list[Marked]:
    found = search(api, fleet)
    if found.unseen:
        raise Refused(f"a move must see every claim on {api.name}: {found.unseen[0]}")
    return found.found


@dataclass(frozen=True)
class Handover:
    """On one cluster: the one that moves, or a management cluster that both fleets have."""

    api: Api
    old_fleet: str
    moves: Callable[[LeafId], bool]
    as_new: Callable[[Claim], Claim]

    @cached_property
    def _claims(self) -> dict[Ref, list[Claim]]:
        """Of the old fleet, by object or release."""
        claims: dict[Ref, list[Claim]] = {}
        for marked in search_fully(self.api, self.old_fleet):
            claims.setdefault(marked.ref, []).append(marked.claim)
        return claims

    @cached_property
    def _staying_releases(self) -> Set[Ref]:
        """These keep their claims on their charts' CRDs and Namespaces."""
        return {
            ref
            for ref, claims in self._claims.items()
            if ref.group_kind == RELEASE and not all(self.moves(each.leaf) for each in claims)
        }

    def _goes(self, claim: Claim) -> bool:
        if claim.leaf.owner.kind == "release":
            is_known = claim.leaf.ref in self._claims or self.moves(claim.leaf)  # its record may be lost
            return is_known and claim.leaf.ref not in self._staying_releases
        return self.moves(claim.leaf)

    def shared(self) -> list[Claim]:
        """The moving cluster's claims on what an owner that stays has too. These are dropped."""
        mixed = (claims for claims in self._claims.values() if not all(map(self._goes, claims)))
        return [claim for claims in mixed for claim in claims if self._goes(claim)]

    @cached_property
    def touched(self) -> list[Ref]:
        return [ref for ref, claims in self._claims.items() if any(map(self._goes, claims))]

    def carry_out(self) -> None:
        """Releases come last: after a kill, they tell whose the claims on CRDs and Namespaces are."""
        objects = [ref for ref in self.touched if ref.group_kind != RELEASE]
        side_by_side(lambda ref: retry(Deadline(_PATIENCE), lambda: self._remark_object(ref)), objects)
        side_by_side(self._remark_release, [ref for ref in self.touched if ref.group_kind == RELEASE])

    def _remark_object(self, ref: Ref) -> None:
        if (live := self.api.get(ref)) and (claims := claims_on(live, self.api.uid).values()):
            set_claims(self.api, live, self._afterwards(claims))

    def _remark_release(self, ref: Ref) -> None:
        history = History(self.api, ref)
        if claims := history.claims().values():
            history.mark(self._afterwards(claims))

    def _afterwards(self, claims: Collection[Claim]) -> list[Claim]:
        """An object is one fleet's alone."""
        staying = [each for each in claims if not (each.fleet == self.old_fleet and self._goes(each))]
        return staying or [self.as_new(each) for each in claims]
