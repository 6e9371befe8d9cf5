"""Looks without changing: live objects against the documents, and live marks against the state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fleettree.live.statuses import FleetStatus, LeafStatus
from fleettree.ownership.facts import Delete
from fleettree.ownership.leaves import LeafId, describe_cluster
from fleettree.ownership.marks import claim_key
from fleettree.runner.claim_scan import scan_claims
from fleettree.runner.events import describe_leaf
from fleettree.runner.live_view import LiveView, refuse_stock_delivery
from fleettree.runner.project import Project
from fleettree.runner.recovery import unknown_to
from fleettree.runner.stacks import open_state, stack_secrets
from fleettree.stack.options import RunOptions
from fleettree.stack.stored import HOOK_ONLY
from fleettree.tree.preparing import RunInputs


@dataclass(frozen=True)
class Finding:
    owner: str
    what: str
    problem: str
    differs: bool = True  # else only worth knowing


@dataclass(frozen=True)
class Inspection:
    findings: list[Finding]
    checked: int
    failures: list[str]  # what could not be looked at


def _finding(leaf: LeafId, problem: str, *, differs: bool = True) -> Finding:
    return Finding(str(leaf.owner), describe_leaf(leaf), problem, differs)


def drift(view: LiveView) -> Inspection:
    status = view.look(thorough=True)
    findings = [finding for leaf in status.leaves for finding in _drift_of(leaf, status)]
    unwanted = (leaf for leaf, verdict in status.removals if isinstance(verdict, Delete))
    findings += [_finding(each.id, "is no longer wanted") for each in unwanted]
    failures = (each.unknown for each in status.leaves if each.unknown and not each.cluster_to_come)
    return Inspection(findings, len(status.leaves), list(dict.fromkeys(failures)))


def _drift_of(leaf: LeafStatus, status: FleetStatus) -> Iterator[Finding]:
    report = partial(_finding, leaf.leaf.id)
    if not leaf.exists and (leaf.cluster_to_come or not leaf.unknown):
        yield report("is missing")
    if leaf.unknown or not leaf.exists:
        return
    yield from map(report, [*_of_release(leaf), *leaf.under_flux])
    for each in leaf.objects:
        subject = f"{each.ref} " if leaf.leaf.id.is_release else ""
        if each.difference:
            yield report(subject + each.difference)
        if each.additions:
            yield report(subject + each.additions, differs=False)  # `up` leaves them
    if not leaf.claimed:
        yield report("does not carry this fleet's claim", differs=leaf.leaf.id not in status.new_leaves)


def _of_release(leaf: LeafStatus) -> Iterator[str]:
    if leaf.incomparable:
        yield f"cannot be compared: {leaf.incomparable}"
    if leaf.state not in ("", "deployed"):
        yield f"is {leaf.state}"
    if leaf.values:
        yield "has other values"


def audit(project: Project) -> Inspection:
    environment = project.load()
    refuse_stock_delivery(environment)
    run_inputs = RunInputs(
        environment=environment,
        state=open_state(project),
        secret=stack_secrets(project),
        options=RunOptions(gone=RunOptions.read().gone),
        shard=project.shard,
    )
    scan = scan_claims(run_inputs, project.fleet)
    findings = [
        _finding(leaf, "carries a claim that the state does not know")
        for leaf in unknown_to(run_inputs.state, scan.found)
    ]
    live_keys = {claim_key(project.fleet, leaf) for leaf in scan.found}
    for each in run_inputs.state.leaves:
        unmarked = each.outputs.keys() & {"borrowed", HOOK_ONLY} or "ttlSecondsAfterFinished" in str(
            each.node.inputs.get("manifest")
        )
        if each.leaf.cluster in scan.searched and each.outputs.get("claim") not in live_keys and not unmarked:
            findings.append(_finding(each.leaf, "is in the state, but nothing live carries its claim"))
    failures = [
        *(
            f"{describe_cluster(cluster)} was not searched: {why}"
            for cluster, why in scan.unreachable.items()
        ),
        *scan.unseen,
    ]
    return Inspection(findings, len(run_inputs.state.leaves), failures)
