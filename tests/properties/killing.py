"""Kills a run that this process started, while it writes to the API servers."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from support.planes import WRITES

VICTIMS = ("everything", "everything", "engine", "plugin")
_STRAGGLERS_SECONDS = 20
_LATER_REVISION = re.compile(r"sh\.helm\.release\..*\.v(?!1$)\d+")


@dataclass(frozen=True)
class Aim:
    victim: str
    writes: int  # to let pass first
    delay: float  # after those
    only_upgrades: bool = False  # count only the writes that begin a later revision of a release


@dataclass(frozen=True)
class Hit:
    victim: str
    fast_path: bool


def kill_when_due(run, aim, audit_logs):
    """None if the run, or the victim, was over by then. `run` leads a session of its own."""
    plugins = _await_writes(run, aim, audit_logs)
    time.sleep(aim.delay)
    # Finding the victims takes longer than a small upgrade does.
    _send(plugins, signal.SIGSTOP)
    try:
        return _strike(run, aim)
    finally:
        _send(plugins, signal.SIGCONT)


def _await_writes(run, aim, audit_logs):
    """Returns the plugins that were seen on the way."""
    with ExitStack() as stack:
        logs = [stack.enter_context(each.open()) for each in audit_logs]
        for log in logs:
            log.seek(0, os.SEEK_END)
        seen, plugins = 0, []
        while seen < aim.writes and run.poll() is None:
            time.sleep(0.005)
            lines = [line for log in logs for line in log.readlines()]
            seen += sum(_is_write(line, aim) for line in lines)
            if lines and not plugins:
                plugins = [pid for pid, words in _members(run).items() if _is_plugin(words)]
    return plugins if run.poll() is None else []


def _strike(run, aim):
    members = _members(run)
    engines = [pid for pid, words in members.items() if _is_engine(words)]
    plugins = [pid for pid, words in members.items() if _is_plugin(words)]
    victims = {"everything": list(members), "engine": engines, "plugin": plugins}[aim.victim]
    fast_path = any(
        b"PULUMI_SKIP_CHECKPOINTS=1" in _ps("eww", "-o", "args=", "-p", str(pid)).split() for pid in engines
    )
    return Hit(aim.victim, fast_path) if run.poll() is None and _send(victims, signal.SIGKILL) else None


def outwait(run):
    """Lets whatever can still write end by itself, as it would. Returns what did not, and was killed."""
    deadline = time.monotonic() + _STRAGGLERS_SECONDS
    while (writers := list(filter(_may_write, _members(run).values()))) and time.monotonic() < deadline:
        time.sleep(0.1)
    # Pulumi's language host never notices that its engine is dead.
    _send(_members(run), signal.SIGKILL)
    return [b" ".join(words).decode() for words in writers]


def _may_write(words):
    return _is_plugin(words) or words[0].endswith((b"pulumi", b"helm"))


def _is_write(line, aim):
    with suppress(ValueError):  # a line that is still being written
        event = json.loads(line)
        if aim.only_upgrades:
            name = event.get("objectRef", {}).get("name", "")
            return event["verb"] == "create" and bool(_LATER_REVISION.fullmatch(name))
        return event["verb"] in WRITES and event["user"]["username"] != "sandbox"
    return False


def _is_engine(words):
    return words[0].endswith(b"pulumi") and words[1] in (b"up", b"destroy")


def _is_plugin(words):
    return any(word.endswith((b"pulumi-resource-fleettree", b"fleettree.plugin.server")) for word in words)


def _members(run):
    """The command lines of the run and its descendants, by pid. Orphans stay in its session."""
    members = {}
    for pid, *words in map(bytes.split, _ps("-A", "-ww", "-o", "pid=", "-o", "args=").splitlines()):
        with suppress(ProcessLookupError, PermissionError):
            # A zombie has no arguments, or only the word <defunct>.
            if os.getsid(int(pid)) == run.pid and len(words) > 1 and words[-1] != b"<defunct>":
                members[int(pid)] = words
    return members


def _ps(*arguments):
    return subprocess.run(["ps", *arguments], capture_output=True).stdout


def _send(pids, number):
    """Returns how many got the signal."""
    reached = 0
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
            reached += 1
    return reached
