"""Runs the real commands on a fleet, perhaps kills them, and tidies up as a person would after a kill."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from properties.killing import Hit, kill_when_due, outwait
from properties.world import PLANES

_RUN_SECONDS = 300


class Ended(NamedTuple):
    code: int
    output: str
    hit: Hit | None


class RealRuns:
    def __init__(self, sandbox, fleet, note):
        self._sandbox, self._fleet, self._note = sandbox, fleet, note
        self._backend = fleet.root / "state" / ".pulumi"

    def run(self, command, aim=None):
        run = self._fleet.start(*command)
        with ThreadPoolExecutor(1) as pool:
            logs = [self._sandbox.audit_log(plane) for plane in PLANES]
            streams = pool.submit(run.communicate, timeout=_RUN_SECONDS)
            hit = kill_when_due(run, aim, logs) if aim else None
            run.wait(_RUN_SECONDS)
            for straggler in outwait(run):
                self._note("stragglers", f"outlived its run: {straggler}")
            output = "".join(streams.result())
        if hit:
            self._mend_backend()
        return Ended(run.returncode, output, hit)

    def why_unloadable(self):
        """Pulumi checks a state's integrity whenever it loads it."""
        stacks = sorted(each.stem for each in self._backend.glob("stacks/*/*.json"))
        for stack in stacks:
            export = self._fleet.start("pulumi", "stack", "export", f"--stack={stack}")
            error = export.communicate()[1]
            if export.returncode:
                yield error

    def _mend_backend(self):
        if any(not each.stat().st_size for each in self._backend.glob("stacks/*/*.json.attrs")):
            # Any command of fleettree's that opens the state mends this. If not, it counts as corrupt.
            self._note("torn metadata files", "the kill tore a metadata file of Pulumi's file backend")
            self._fleet.cli("audit", code=None)
        for stack in {each.parent.name for each in self._backend.glob("locks/*/*/*/*.json")}:
            self._fleet.pulumi("cancel", "--yes", f"--stack={stack}", code=None)
