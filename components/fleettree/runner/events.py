"""Runs the Pulumi engine, and follows what it does for each owner."""

import json
import os
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Protocol

from fleettree import programs
from fleettree.changes.actions import Action
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import LeafId, describe_cluster
from fleettree.runner.interrupts import interruptible, refuse_if_interrupted
from fleettree.runner.project import Project
from fleettree.runner.receipts import Receipt
from fleettree.stack import stored
from fleettree.stack.bundles import leaves_in
from fleettree.stack.nodes import Key, owner_named_by
from fleettree.stack.options import OUTCOMES
from fleettree.stack.outcomes import Outcome, read_outcomes
from fleettree.stack.pulumi_cli import explained
from fleettree.stack.state import key_of

FLEET_WIDE = "fleet"
OWN_RESOURCES = "your own resources"

_COLOUR = re.compile(r"<\{%.*?%\}>|\x1b\[[0-9;]*m")
_ENGINE_NOISE = re.compile(
    r"(update|preview|destroy) failed|.*Program exited with non-zero exit code.*"
    r"|.*Program failed with an unhandled exception.*"
)
# How Go programs, the engine among them, print a list of errors.
_LIST_HEAD = re.compile(r"\d+ errors? occurred:\s+\* ")
_LIST_ITEM = re.compile(r"\n+\t+\* ")
_ACTIONS = {
    "create": Action.CREATE,
    "update": Action.UPDATE,
    "delete": Action.DELETE,
    "replace": Action.UPDATE,
}
_PARALLEL = "256"


@dataclass
class Report:
    """What a run did, or what a preview found that it would do."""

    succeeded: bool = True
    outcomes: list[Outcome] = field(default_factory=list)
    markers_change: bool = False
    unchanged: Counter[str] = field(default_factory=Counter)
    errors: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by owner
    warnings: list[str] = field(default_factory=list)
    receipt: Receipt | None = None  # of a retirement

    def absorb(self, other: "Report") -> None:
        self.succeeded &= other.succeeded
        self.outcomes += other.outcomes
        self.unchanged += other.unchanged
        self.warnings += other.warnings
        for owner, errors in other.errors.items():
            self.errors[owner] += errors

    def final_outcomes(self) -> list[Outcome]:
        """Without what a later step has overtaken, as when a Namespace was kept at first and went later."""
        deleted = {each.what for each in self.outcomes if each.action is Action.DELETE}
        moved = {each.what for each in self.outcomes if each.action is Action.MOVE}
        overtaken = {Action.KEEP: deleted, Action.UNCLAIM: deleted | moved, Action.CREATE: moved}
        # An object is counted once, however many of its owners say the same of it.
        once = {(each.action, each.what or each): each for each in self.outcomes}
        return [each for each in once.values() if each.what not in overtaken.get(each.action, ())]


class Progress(Protocol):
    def working(self, owner: str, what: str) -> None: ...
    def waiting(self, owner: str, why: str) -> None: ...
    def done(self, outcome: Outcome) -> None: ...
    def failed(self, owner: str, error: str) -> None: ...


def describe_leaf(leaf: LeafId) -> str:
    return f"{leaf.ref} on {describe_cluster(leaf.cluster)}"


def plain_error(text: str) -> str:
    """Gives each error of a list a line of its own, with no heading, bullet or tab."""
    return _LIST_ITEM.sub("\n", _LIST_HEAD.sub("", text)).expandtabs(4)


def run_engine(
    project: Project, arguments: Sequence[str], variables: Mapping[str, str], progress: Progress
) -> Report:
    """Reads the CLI's event stream. The Automation API would start the CLI four more times for each run."""
    refuse_if_interrupted()
    command = [
        str(programs.find("pulumi")),
        *arguments,
        "--json",
        "--non-interactive",
        f"--parallel={_PARALLEL}",
        f"--stack={project.stack}",
    ]
    with (
        tempfile.TemporaryFile("w+") as errors,
        tempfile.NamedTemporaryFile(prefix="fleettree-outcomes-") as outcomes,
    ):
        ours = {"PULUMI_ENABLE_STREAMING_JSON_PREVIEW": "true", OUTCOMES: outcomes.name}
        follower = _Follower(outcomes.file, progress)
        with (
            subprocess.Popen(
                command,
                cwd=project.root,
                env={**os.environ, **variables, **ours},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as engine,
            interruptible(engine),
        ):
            _follow_to_the_end(engine, follower)
        follower.read_outcomes()
        report = follower.report
        report.succeeded = engine.returncode == 0
        if not (report.succeeded or report.errors or follower.held_back):
            errors.seek(0)
            reason = errors.read().strip().removeprefix("error: ") or "it was stopped"
            report.errors[FLEET_WIDE].append(explained(reason, project.stack))
    return report


def _follow_to_the_end(engine: subprocess.Popen[bytes], follower: "_Follower") -> None:
    for line in engine.stdout or ():
        with suppress(json.JSONDecodeError):
            follower.follow(json.loads(line))
    engine.wait()


def _owner_of(urn: str) -> str:
    key, type_ = key_of(urn), _type_and_name(urn)[0]
    if key and key.is_leaf:
        return str(key.leaf.owner)
    if not urn or type_.startswith("pulumi:"):
        return FLEET_WIDE
    if not (key and type_.startswith(f"{stored.PACKAGE}:")):
        return OWN_RESOURCES
    component = Key("$".join(key.types.split("$")[:2]), key.name.partition("/")[0])
    return str(owner_named_by(component) or FLEET_WIDE)


def _type_and_name(urn: str) -> tuple[str, str]:
    types, _, name = urn.split("::", 2)[-1].partition("::")
    return types.rpartition("$")[2], name


def _as_outcome(step: Json) -> Outcome | None:
    """What the engine's step would mean if taken at its word. None for the frame of the tree."""
    urn, action = step["urn"], _ACTIONS.get(step["op"], Action.UPDATE)
    if action is Action.DELETE and (step.get("old") or {}).get("retainOnDelete"):
        action = Action.KEEP
    if (key := key_of(urn)) and key.is_leaf:
        leaf = key.leaf
        return Outcome(action, str(leaf.owner), str(leaf.ref), leaf.cluster)
    if _owner_of(urn) == OWN_RESOURCES:
        return Outcome(action, OWN_RESOURCES, " ".join(_type_and_name(urn)))
    return None


def _leaves_kept_by(step: Json) -> list[LeafId]:
    key = key_of(step["urn"])
    if not (key and key.holds_leaves and step["op"] in ("same", "create", "update")):
        return []
    return [key.leaf] if key.is_leaf else leaves_in(step["new"]["inputs"])


class _Follower:
    """Makes a Report of the engine's events, and of the outcomes that the plugin writes beside them."""

    def __init__(self, outcomes: IO[bytes], progress: Progress) -> None:
        self.report = Report()
        self.held_back: set[tuple[str, str]] = set()  # each an owner and a reason
        self._told: set[tuple[str, str]] = set()  # each an owner and an object
        self._outcomes, self._progress = outcomes, progress

    def read_outcomes(self) -> None:
        for outcome in read_outcomes(self._outcomes):
            if outcome.action is Action.HOLD_BACK:
                if (outcome.owner, outcome.reason) in self.held_back:
                    continue
                self.held_back.add((outcome.owner, outcome.reason))
            self._add(outcome)

    def follow(self, event: Json) -> None:
        self.read_outcomes()
        if diagnostic := event.get("diagnosticEvent"):
            self._note(diagnostic)
        elif step := event.get("resourcePreEvent"):
            if outcome := _as_outcome(step["metadata"]):
                self._progress.working(outcome.owner, outcome.what)
        elif step := event.get("resOutputsEvent"):
            self._finish(step["metadata"])

    def _finish(self, step: Json) -> None:
        changes = step["op"] in _ACTIONS
        if step["type"].startswith(f"{stored.PACKAGE}:"):
            # The engine knows what our resources do, and not what their objects do.
            self.report.markers_change |= changes
            self._count_unchanged(_leaves_kept_by(step))
        elif (outcome := _as_outcome(step)) is None:
            self.report.markers_change |= changes
        elif step["op"] == "same":
            self.report.unchanged[outcome.owner] += 1
        elif changes:
            self._add(outcome)

    def _count_unchanged(self, members: list[LeafId]) -> None:
        untold = (each for each in members if (str(each.owner), describe_leaf(each)) not in self._told)
        self.report.unchanged.update(str(each.owner) for each in untold)

    def _add(self, outcome: Outcome) -> None:
        self.report.outcomes.append(outcome)
        self._told.add((outcome.owner, outcome.what))
        self._progress.done(outcome)

    def _note(self, diagnostic: Json) -> None:
        text, owner = _COLOUR.sub("", diagnostic["message"]).strip(), _owner_of(diagnostic.get("urn", ""))
        if diagnostic["severity"] == "warning" and text not in self.report.warnings:
            self.report.warnings.append(text)
        elif diagnostic["severity"] == "info" and diagnostic.get("ephemeral"):
            self._progress.waiting(owner, text)
        elif diagnostic["severity"] == "error" and not _ENGINE_NOISE.fullmatch(text):
            self._note_error(owner, plain_error(text))

    def _note_error(self, owner: str, text: str) -> None:
        waits = any(owner == held and reason in text for held, reason in self.held_back)
        if not waits and text not in self.report.errors[owner]:
            self.report.errors[owner].append(text)
            self._progress.failed(owner, text)
