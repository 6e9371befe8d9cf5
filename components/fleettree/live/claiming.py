"""An object that carries its owners' claims itself: a manifest, or what is in a chart's crds/."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial

from fleettree.changes.actions import Action
from fleettree.errors import Refused
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api, live_owner, uid_of
from fleettree.live.release_history import History
from fleettree.live.step import Step
from fleettree.live.wanted import Wanted
from fleettree.objects.kinds import Ref
from fleettree.ownership.admission import Existing, admit
from fleettree.ownership.marks import CONTENT_MANAGER, Claim, claims_on, kept_by, marked, remarking
from fleettree.ownership.membership import belongs_to, release_named_on


def existing(
    api: Api,
    live: Json,
    claims: Collection[Claim],
    vouching: Claim | None,
    history_of: Callable[[Ref], History],
) -> Existing:
    """Finds out who has a say over a live object."""
    description = f"{Ref.of(live)} on {api.name}"
    if not claims and (release := release_named_on(live)):
        history = history_of(release)
        if belongs_to(live, history.known()):
            claims = history.claims().values()
        elif not kept_by(live, api.uid):
            description += f", marked as part of a {release} whose record is lost or in another store,"
    references = () if claims else live["metadata"].get("ownerReferences", ())
    controller = next((each for each in references if each.get("controller")), None)
    owner = controller and live_owner(api, live, controller)
    return Existing(
        description=description,
        claims=claims,
        last_claim=kept_by(live, api.uid) or vouching,
        controller=str(Ref.of(owner)) if owner and not vouching else None,
    )


def report_arrival(step: Step, found: Action) -> None:
    """A resource that is new to the state may have found its object there, even with its claim on it."""
    if not step.outputs:
        step.report(Action.MOVE if step.name in step.run.intent.arriving else found, step.leaf.ref)


def set_claims(api: Api, live: Json, claims: Collection[Claim]) -> Json:
    patch = remarking(live, claims)
    return api.patch(live, {"metadata": patch}) if patch else live


@dataclass(kw_only=True, eq=False)
class Claimed(Wanted):
    manager = CONTENT_MANAGER

    step: Step
    api: Api
    known_uid: str = ""
    borrow: bool = False  # a stranger's object will do as it is, unclaimed
    arrival: Action = Action.CREATE  # what the last admission found
    _others: list[Claim] = field(default_factory=list)

    def admit(self, live: Json | None) -> bool:
        if live is None:
            self.claim, self._others, self.arrival = replace(self.claim, adopted=""), [], Action.CREATE
            return True
        api, settings = self.api, self.step.settings
        claims = claims_on(live, api.uid, self.known_uid)
        vouching = self.claim if uid_of(live) == self.known_uid else None
        found = existing(api, live, list(claims.values()), vouching, partial(History, api))
        try:
            adopted = admit(
                found, self.claim.fleet, "never" if self.borrow else settings.adopt, settings.part
            )
        except Refused:
            if self.borrow:
                return False
            raise
        own = self.step.own_keys(api) if self.claim.leaf == self.step.leaf else {self.claim.key}
        self.arrival = Action.MOVE if self.claim.key in claims else Action.ADOPT
        self.claim = replace(self.claim, adopted=adopted)
        self._others = [each for key, each in claims.items() if key not in own]
        return True

    def marked(self, manifest: Json) -> Json:
        return marked(manifest, [*self._others, self.claim])

    def settle(self, live: Json) -> Json:
        return set_claims(self.api, live, [*self._others, self.claim])
