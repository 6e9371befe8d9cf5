"""The stacks of one environment: its own, and its shards."""

import threading
from functools import cached_property
from pathlib import Path

from fleettree.documents.environment import shard_stack, split_stack
from fleettree.stack.pulumi_cli import PulumiError, list_stacks, read_with_retries
from fleettree.stack.state import State


class EnvironmentStates:
    """Reads each state once, when it is first asked for. One that cannot be read raises, and is not empty."""

    def __init__(self, root: Path, stack: str) -> None:
        self._root = root
        self._organisation, _, name = stack.rpartition("/")
        self._environment, self._shard = split_stack(name)
        self._states: dict[str, State] = {}
        self._reading = threading.Lock()

    @cached_property
    def stacks(self) -> dict[str, str]:
        """The names of those that exist, by shard. The environment's own stack is the shard ""."""
        found: dict[str, str] = {}
        for each in list_stacks(self._root):
            organisation, _, name = each.rpartition("/")
            environment, shard = split_stack(name)
            # A user can be in several organisations that each have a stack of this name.
            preferred = organisation.partition("/")[0] == self._organisation.partition("/")[0]
            if environment == self._environment and (preferred or shard not in found):
                found[shard] = each
        return found

    def of_shard(self, shard: str) -> State:
        with self._reading:
            if shard not in self._states:
                self._states[shard] = self._export(self.stacks[shard]) if shard in self.stacks else State()
            return self._states[shard]

    def own(self) -> State:
        if self._shard not in self.stacks:
            raise PulumiError(
                f"`pulumi stack ls` does not list {shard_stack(self._environment, self._shard)}"
            )
        return self.of_shard(self._shard)

    def others(self) -> list[State]:
        return [self.of_shard(shard) for shard in self.stacks if shard != self._shard]

    def _export(self, stack: str) -> State:
        return read_with_retries(lambda: State.export(self._root, stack))
