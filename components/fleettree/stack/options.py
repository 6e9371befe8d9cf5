"""The environment variables that change one run."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fleettree.changes.change_set import RunScope
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.deployed import Deployed
from fleettree.changes.narrowing import ALL_PARTS, Narrowing
from fleettree.changes.refusals import ALLOW_DELETIONS, Allowances
from fleettree.errors import FleetError
from fleettree.ownership.leaves import Owner

GONE = "FLEETTREE_GONE"
DETACH = "FLEETTREE_DETACH"
RELEASE_FINALIZERS = "FLEETTREE_RELEASE_FINALIZERS"
SKIP_HOOKS = "FLEETTREE_SKIP_HOOKS"
CLUSTERS = "FLEETTREE_CLUSTERS"
HOLD_PROVIDERS = "FLEETTREE_HOLD_PROVIDERS"
SKIP_UNREACHABLE = "FLEETTREE_SKIP_UNREACHABLE"
PROFILES = "FLEETTREE_PROFILES"
THROUGH_WAVE = "FLEETTREE_THROUGH_WAVE"
# Only the `fleettree` command sets these.
WITHDRAW = "FLEETTREE_WITHDRAW"
SUPERVISED = "FLEETTREE_SUPERVISED"
UNSEARCHED = "FLEETTREE_UNSEARCHED"
REVIEWED = "FLEETTREE_REVIEWED"
OUTCOMES = "FLEETTREE_OUTCOMES"
SELECTED = "FLEETTREE_SELECTED"
SHARDS_CHECKED = "FLEETTREE_SHARDS_CHECKED"
FAILED = "FLEETTREE_FAILED"
MOVED_TO = "FLEETTREE_MOVED_TO"
HANDED_OVER = "FLEETTREE_HANDED_OVER"

EVERYTHING = "*"


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    gone: frozenset[str] = frozenset()
    detach: frozenset[str] = frozenset()
    release_finalizers: frozenset[str] = frozenset()
    skip_hooks: frozenset[str] = frozenset()
    clusters: frozenset[str] = frozenset()  # empty for all
    named: frozenset[str] = frozenset()  # those of `clusters` that no selector picked for the person
    failed: frozenset[str] = frozenset()  # clusters that this command has tried in an earlier round
    narrowing: Narrowing = ALL_PARTS
    allow_deletions: int | None = None
    supervised: bool = False
    unsearched: str = ""  # why recovery could not look everywhere
    reviewed: str = ""  # the file of a reviewed plan
    hold_providers: bool = False
    skip_unreachable: bool = False  # in a refresh
    shards_checked: bool = False  # the command has put all the shards' changes together to the guards
    moved_to: str = ""  # the stack that `move` has given the claims to
    handed_over: frozenset[str] = frozenset()  # the clusters on which it has done that
    outcomes: str = ""  # the file in which the command wants them

    @classmethod
    def read(cls, variables: Mapping[str, str] = os.environ) -> Self:
        def names(variable: str) -> frozenset[str]:
            return frozenset(variables.get(variable, "").replace(",", " ").split())

        allowed = variables.get(ALLOW_DELETIONS, "").strip()
        if allowed and not allowed.isdecimal():
            raise FleetError(f"{ALLOW_DELETIONS} must be a number of objects, not {allowed!r}")
        wave = variables.get(THROUGH_WAVE, "").strip()
        if wave and not (wave.isdecimal() and int(wave)):
            raise FleetError(f"{THROUGH_WAVE} must be the number of a wave, from 1, not {wave!r}")
        return cls(
            narrowing=Narrowing(
                profiles=names(PROFILES),
                through_wave=int(wave) if wave else None,
                withdrawing=bool(variables.get(WITHDRAW) and names(PROFILES)),
            ),
            gone=names(GONE),
            detach=names(DETACH),
            release_finalizers=names(RELEASE_FINALIZERS),
            skip_hooks=names(SKIP_HOOKS),
            clusters=names(CLUSTERS) | names(SELECTED),
            named=names(CLUSTERS),
            failed=names(FAILED),
            moved_to=variables.get(MOVED_TO, ""),
            handed_over=names(HANDED_OVER),
            shards_checked=bool(variables.get(SHARDS_CHECKED)),
            allow_deletions=int(allowed) if allowed else None,
            supervised=bool(variables.get(SUPERVISED)),
            unsearched=variables.get(UNSEARCHED, ""),
            reviewed=variables.get(REVIEWED, ""),
            outcomes=variables.get(OUTCOMES, ""),
            hold_providers=bool(variables.get(HOLD_PROVIDERS)),
            skip_unreachable=bool(variables.get(SKIP_UNREACHABLE) or variables.get(SUPERVISED)),
        )

    @property
    def guarded_only(self) -> list[str]:
        """The variables that are set and that only our own leaves obey."""
        values = {
            DETACH: self.detach,
            RELEASE_FINALIZERS: self.release_finalizers,
            SKIP_HOOKS: self.skip_hooks,
        }
        return [name for name, value in values.items() if value]

    @property
    def allowances(self) -> Allowances:
        if self.narrowing.withdrawing:
            return Allowances(deletions=sys.maxsize)  # as for any other `destroy`
        if not self.reviewed:
            return Allowances(deletions=self.allow_deletions)
        listed = json.loads(Path(self.reviewed).read_bytes())["deletions"]
        leaves = {each["leaf"] for each in listed if "inRelease" not in each}
        return Allowances(deletions=self.allow_deletions, reviewed=leaves)

    def scope(self, names: ClusterNames, deployed: Deployed) -> RunScope:
        return RunScope(names=names, gone=self.gone, detached=set(filter(self.detaches, deployed.owners)))

    def detaches(self, owner: Owner) -> bool:
        return not self.detach.isdisjoint({EVERYTHING, str(owner)})

    def passes_over(self, owner: Owner) -> bool:
        return bool(self.clusters and owner.cluster and owner.cluster not in self.clusters)
