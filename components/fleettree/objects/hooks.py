"""Hooks: objects that are made at one moment of an install, upgrade or removal, by Helm's rules."""

from collections.abc import Iterable
from dataclasses import dataclass

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import JOB, POD, Ref

HELM_HOOK = "helm.sh/hook"

BEFORE_CREATION = "before-hook-creation"
SUCCEEDED = "hook-succeeded"
FAILED = "hook-failed"


@dataclass(frozen=True, kw_only=True, eq=False)
class Hook:
    manifest: Json
    events: frozenset[str]
    weight: int = 0
    delete_policies: frozenset[str] = frozenset()

    def is_deleted(self, when: str) -> bool:
        return when in (self.delete_policies or {BEFORE_CREATION})


def hooks_for(event: str, hooks: Iterable[Hook]) -> list[Hook]:
    """Picks the event's hooks, in the order in which they run. Equals keep their order, which is by kind."""
    chosen = [hook for hook in hooks if event in hook.events]
    return sorted(chosen, key=lambda hook: (hook.weight, Ref.of(hook.manifest).name))


def runs_once(manifest: Json) -> bool:
    """A hook of any other kind is done as soon as it exists, and its release may go on needing it."""
    return Ref.of(manifest).group_kind in (JOB, POD)
