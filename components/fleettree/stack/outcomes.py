"""What happened to each object, as the plugin and the program tell it to the `fleettree` command."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from fleettree.changes.actions import Action
from fleettree.changes.change_set import Entry
from fleettree.ownership.leaves import describe_cluster


@dataclass(frozen=True)
class Outcome:
    action: Action
    owner: str
    subject: str  # such as "ConfigMap default/settings"; empty for the owner as a whole
    cluster: str = ""  # where the subject lives
    reason: str = ""

    @property
    def what(self) -> str:
        return f"{self.subject} on {describe_cluster(self.cluster)}" if self.cluster else self.subject

    def __str__(self) -> str:
        text = f"{self.action} {self.what}".strip()
        return f"{text}: {self.reason}" if self.reason else text


def write_outcomes(file: str, *outcomes: Outcome) -> None:
    """One append for each line, so that the lines of several threads cannot mix."""
    with Path(file).open("ab", buffering=0) as stream:
        for each in outcomes:
            stream.write(f"{json.dumps(asdict(each))}\n".encode())


def read_outcomes(stream: IO[bytes]) -> Iterator[Outcome]:
    """Those written since the last call. A line that is still being written waits for the next."""
    while (line := stream.readline()).endswith(b"\n"):
        fields = json.loads(line)
        yield Outcome(**fields | {"action": Action(fields["action"])})
    stream.seek(-len(line), 1)


def planned_outcome(entry: Entry) -> Outcome:
    leaf = entry.leaf
    return Outcome(entry.action, str(leaf.owner), str(leaf.ref), leaf.cluster, entry.remark)


def removal_lines(forecast: Iterable[Outcome]) -> Iterator[str]:
    """For plain Pulumi's output: what a run will delete, and what it lets go without deleting."""
    verbs = {Action.DELETE: "delete", Action.DETACH: "detach", Action.FORGET: "forget", Action.KEEP: "keep"}
    listed = list(forecast)
    for action, verb in verbs.items():
        for each in (each for each in listed if each.action is action):
            yield f"will {verb} {each.what}" + (f" ({each.reason})" if each.reason else "")
