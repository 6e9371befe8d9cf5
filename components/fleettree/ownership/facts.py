"""What the rules are told about an object whose claim goes, and what they can answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import ClassVar

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import RELEASE, Ref
from fleettree.ownership.leaves import Owner
from fleettree.ownership.marks import Claim


@dataclass(frozen=True, kw_only=True)
class RemovalFacts:
    """The defaults describe an object that is ours alone, and that has been taken out of the files."""

    manifest: Json  # the live object, else what the files or the state have of it
    claim: Claim  # the one that goes

    # Of the run.
    cluster_gone: bool = False
    detaching: bool = False
    retired: bool = False  # its cluster leaves the fleet
    still_matches: bool = True  # its profile stays on its cluster
    run_failed: bool = False
    held_by_stack: str | None = None  # another shard, whose state has the claim now
    wanted_by: Owner | None = None  # wants it in this run, and has no claim on it
    kept_release: Ref | None = None  # its own release, which stays

    # Of the cluster.
    claimed: bool = True
    claimed_by: Owner | None = None  # another owner of this fleet
    replaced: bool = False  # it has another UID than the one that the state knows
    kept_before: str | None = None  # the reason that an earlier run wrote on it
    other_release: Ref | None = None  # has it among its objects now
    other_release_is_ours: bool = False
    owned_volumes: Sequence[Ref] = ()  # that the garbage collector would delete with it
    flux_must_uninstall: bool = False  # it is a HelmRelease, and its release is to go with it
    kubeconfig_lost: str = ""  # why Flux cannot reach that release
    may_be_adopted: bool = False  # where `claim` is not the live one
    # None where nobody has looked.
    borrowed: bool | None = False
    occupants: Sequence[Ref] | None = None

    @cached_property
    def ref(self) -> Ref:
        return Ref.of(self.manifest)

    @property
    def inside_release(self) -> bool:
        return self.claim.leaf.is_release and self.ref.group_kind != RELEASE


@dataclass(frozen=True)
class Reason:
    """Each rule has subclasses, whose fields fill in their `words`."""

    words: ClassVar[str]

    def __str__(self) -> str:
        return self.words.format_map(vars(self))


class Condition(StrEnum):
    """What only a cluster can say, and must be true for a delete."""

    LEFT_BY_HOOK = "its hook has left it there"
    CREATED_BY_US = "fleettree created it"
    NOT_ADOPTED = "it was not adopted"
    EMPTY = "nothing foreign is in it"


@dataclass(frozen=True)
class Delete:
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class Keep:
    """It stays, and a note with the reason takes the place of the claim."""

    reason: Reason


@dataclass(frozen=True)
class Unclaim:
    """Only the claim goes."""

    reason: Reason


@dataclass(frozen=True)
class NotOurs:
    """It is not touched."""

    reason: Reason


@dataclass(frozen=True)
class Refuse:
    """Nothing goes, and the run fails."""

    reason: Reason


Verdict = Delete | Keep | Unclaim | NotOurs | Refuse
