"""What a run prints at its end: a summary or JSON, and for a retirement the search for claims."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fleettree.cli import terminal
from fleettree.errors import some
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import describe_cluster
from fleettree.stack.outcomes import Outcome

if TYPE_CHECKING:
    from fleettree.runner.events import Report
    from fleettree.runner.receipts import Receipt


def show_summary(report: "Report", *, planned: bool = False) -> None:
    for line in terminal.error_lines(report):
        print(terminal.printable(line), file=sys.stderr)
    print(terminal.printable("\n".join(terminal.summary_lines(report, planned=planned))))


def show_json(report: "Report", environment: str, **more: object) -> None:
    outcomes = sorted(report.final_outcomes(), key=lambda each: (each.owner, each.what, each.action))
    errors = [(owner, message) for owner, listed in sorted(report.errors.items()) for message in listed]
    document = {
        "environment": environment,
        "succeeded": report.succeeded,
        "outcomes": [_outcome_json(each) for each in outcomes],
        "unchanged": sum(report.unchanged.values()),
        "warnings": report.warnings,
        "errors": [{"owner": owner, "message": message} for owner, message in errors],
    }
    print(json.dumps(document | more, indent=2))


def _outcome_json(outcome: Outcome) -> Json:
    kind, _, path = outcome.subject.partition(" ")
    namespace, _, name = path.rpartition("/") if outcome.cluster else ("", "", path)
    return {
        "action": str(outcome.action),
        "owner": outcome.owner,
        "cluster": outcome.cluster or None,
        "kind": kind or None,
        "namespace": namespace or None,
        "name": name or None,
        "reason": outcome.reason or None,
    }


def receipt_json(receipt: "Receipt") -> Json:
    return {
        "searched": receipt.searched,
        "notSearched": [{"cluster": name, "reason": why} for name, why in receipt.not_searched.items()],
        "claimsLeft": receipt.claims_left,
    }


def receipt_lines(receipt: "Receipt", cluster: str) -> Iterator[str]:
    for name, why in receipt.not_searched.items():
        extent = "all of " if name in receipt.searched else ""
        yield f"Could not search {extent}{describe_cluster(name)}: {why}"
    if receipt.searched and not receipt.claims_left:
        places = " and ".join(map(describe_cluster, receipt.searched))
        yield f"Searched {places}: no claim of {cluster} is left."


def describe_claims_left(receipt: "Receipt", cluster: str) -> str:
    return (
        f"these carry a claim of {cluster} that the state did not know: {some(receipt.claims_left, 20)}. "
        "Another checkout, with a state of its own, may own them. If they are leftovers, keep the Cluster "
        f"document and run: fleettree retire {cluster} --delete-recovered"
    )
