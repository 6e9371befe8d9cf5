"""`fleettree demo`: one story on real control planes, and what the API servers say of it afterwards."""

import signal
import sys

from fleettree.demo.scenarios import SCENARIOS, Verdict
from fleettree.demo.stage import temporary_stage
from fleettree.demo.story import play
from fleettree.errors import FleetError

_STAND_INS = """\
Pulumi, Helm, etcd, the API servers and their controller managers are real. No container runs: stand-ins
play the kubelet, Flux and Cluster API, and the demo itself plays the controller that holds a finalizer."""


def run_demo() -> None:
    """The programs must be installed."""
    # By default these end the process at once, and the sandbox would run on.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    print(_STAND_INS, flush=True)
    with temporary_stage() as stage:
        story = play(stage)
    report([judge(story) for judge in SCENARIOS])


def report(verdicts: list[Verdict]) -> None:
    print("\nFive reports from other tools' past (several have been fixed there since), and the same here:")
    for verdict in verdicts:
        print(f"\n{verdict.title}\n  Reported: {verdict.reported}")
        for claim, holds in verdict.claims.items():
            print(f"  {'ok    ' if holds else 'FAILED'} {claim}")
    if failed := [each.title for each in verdicts if not all(each.claims.values())]:
        raise FleetError(f"not as promised: {'; '.join(failed)}")
    print("\nAll five are as promised. The sandbox is down. For a fleet of your own: fleettree init DIR")
