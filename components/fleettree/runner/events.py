"""Runs the Pulumi engine, and follows what it does for each owner."""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from fleettree import programs
from fleettree.formats.json_text import Json
from fleettree.live.step import KEPT_PREFIX, UNKEPT_PREFIX
from fleettree.ownership.leaves import LeafId, Owner, describe_cluster
from fleettree.runner.project import Project
from fleettree.stack import stored
from fleettree.stack.pulumi_cli import explained
from fleettree.stack.state import key_of

FLEET_WIDE = "fleet"
OWN_RESOURCES = "your own resources"

_COLOUR = re.compile(r"<\{%.*?%\}>|\x1b\[[0-9;]*m")
_ENGINE_NOISE = re.compile(
    r"(update|preview|destroy) failed|.*Program exited with non-zero exit code.*"
    r"|.*Program failed with an unhandled exception.*"
)
_OPERATIONS = {"create": "create", "update": "update", "delete": "delete", "replace": "update"}
_PARALLEL = "256"


@dataclass(frozen=True)
class Change:
    owner: str
    operation: str  # create, update or delete
    what: str


@dataclass
class Outcome:
    succeeded: bool = True
    changes: list[Change] = field(default_factory=list)
    unchanged: Counter[str] = field(default_factory=Counter)
    errors: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by owner
    kept: dict[str, str] = field(default_factory=dict)  # what and where, and why
    warnings: list[str] = field(default_factory=list)

    def absorb(self, other: "Outcome") -> None:
        self.succeeded &= other.succeeded
        self.changes += other.changes
        self.unchanged += other.unchanged
        self.kept |= other.kept
        self.warnings += other.warnings
        for owner, errors in other.errors.items():
            self.errors[owner] += errors


# Told the owner and what happened: an operation, "failed", or "working".
Progress = Callable[[str, str, str], None]


def describe_leaf(leaf: LeafId) -> str:
    return f"{leaf.ref} on {describe_cluster(leaf.cluster)}"


def run_engine(
    project: Project, arguments: Sequence[str], variables: Mapping[str, str], progress: Progress
) -> Outcome:
    """Reads the CLI's event stream. The Automation API would start the CLI four more times for each run."""
    command = [
        str(programs.find("pulumi")),
        *arguments,
        "--json",
        "--non-interactive",
        f"--parallel={_PARALLEL}",
        f"--stack={project.stack}",
    ]
    environment = {**os.environ, **variables, "PULUMI_ENABLE_STREAMING_JSON_PREVIEW": "true"}
    outcome = Outcome()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command,
            cwd=project.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as engine,
    ):
        while engine.stdout and not engine.stdout.closed:
            # The terminal interrupts the engine too, which then needs its time to save the state.
            with suppress(KeyboardInterrupt):
                for line in engine.stdout:
                    with suppress(json.JSONDecodeError):
                        _follow(json.loads(line), outcome, progress)
                engine.stdout.close()
        outcome.succeeded = engine.wait() == 0
        errors.seek(0)
        if not outcome.succeeded and not outcome.errors:
            outcome.errors[FLEET_WIDE].append(
                explained(errors.read().strip().removeprefix("error: ") or "it was stopped", project.stack)
            )
    return outcome


def _subject(urn: str) -> tuple[str, str | None]:
    """The owner, and the resource in words unless it is only part of the tree's frame."""
    key = key_of(urn)
    type_, _, name = urn.split("::", 2)[-1].rpartition("$")[2].partition("::")
    if key and key.is_leaf:
        leaf = LeafId.parse(key.name)
        return str(leaf.owner), describe_leaf(leaf)
    if not urn or type_.startswith("pulumi:"):
        return FLEET_WIDE, None
    if not (key and type_.startswith(f"{stored.PACKAGE}:")):
        return OWN_RESOURCES, f"{type_} {name}"
    first = key.name.partition("/")[0]
    owners = {
        stored.CLUSTER: Owner("cluster", first),
        stored.PROVIDER: Owner("provider", first),
        stored.SHARED: Owner("family", first),
    }
    return next((str(owner) for type_, owner in owners.items() if type_ in key.types), FLEET_WIDE), None


def _follow(event: Json, outcome: Outcome, progress: Progress) -> None:
    if diagnostic := event.get("diagnosticEvent"):
        _note(diagnostic, outcome, progress)
    elif step := event.get("resourcePreEvent") or event.get("resOutputsEvent"):
        owner, what = _subject(step["metadata"]["urn"])
        operation = step["metadata"]["op"]
        if what and "resourcePreEvent" in event:
            progress(owner, "working", what)
        elif what and operation == "same":
            outcome.unchanged[owner] += 1
        elif what and operation in _OPERATIONS:
            outcome.changes.append(Change(owner, _OPERATIONS[operation], what))
            progress(owner, _OPERATIONS[operation], what)


def _note(diagnostic: Json, outcome: Outcome, progress: Progress) -> None:
    text, owner = _COLOUR.sub("", diagnostic["message"]).strip(), _subject(diagnostic.get("urn", ""))[0]
    if diagnostic["severity"] == "error" and not _ENGINE_NOISE.fullmatch(text):
        if text not in outcome.errors[owner]:
            outcome.errors[owner].append(text)
            progress(owner, "failed", text)
    elif diagnostic["severity"] != "warning":
        return
    elif text.startswith(KEPT_PREFIX):
        what, _, why = text.removeprefix(KEPT_PREFIX).partition(": ")
        outcome.kept[what] = why
    elif text.startswith(UNKEPT_PREFIX):
        outcome.kept.pop(text.removeprefix(UNKEPT_PREFIX), None)
    elif text not in outcome.warnings:
        outcome.warnings.append(text)
