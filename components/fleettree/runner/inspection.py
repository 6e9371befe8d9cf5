"""Looks without changing: live objects against the documents, and live marks against the state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fleettree.documents.environment import Environment
from fleettree.errors import FleetError, Problems
from fleettree.kube.api import Api
from fleettree.kube.errors import NoKubeconfigYet
from fleettree.live.chart_rendering import content_digest, next_revision
from fleettree.live.drift import changed_paths
from fleettree.live.release_history import History
from fleettree.live.releases import crd_drift, object_drift
from fleettree.objects.kinds import Ref
from fleettree.objects.readiness import removes_itself
from fleettree.objects.redaction import redacted
from fleettree.ownership.leaves import LeafId, describe_cluster
from fleettree.ownership.marks import claim_key, claims_on
from fleettree.planning.plan import Leaf
from fleettree.runner.claim_scan import scan_claims
from fleettree.runner.events import describe_leaf
from fleettree.runner.project import Project
from fleettree.runner.recovery import unknown_to
from fleettree.runner.stacks import open_state, stack_secrets
from fleettree.stack.options import RunOptions
from fleettree.stack.stored import HOOK_ONLY
from fleettree.tree.preparing import RunInputs
from fleettree.tree.waves import is_hook_leaf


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


def _run_inputs(project: Project, environment: Environment, clusters: list[str] | None) -> RunInputs:
    if environment.fleet.spec.delivery != "guarded":
        raise FleetError(
            "drift and audit read marks, which delivery: pulumi-kubernetes does not write. "
            "Use `pulumi preview --refresh`"
        )
    options = RunOptions.read()
    return RunInputs(
        environment=environment,
        state=open_state(project),
        secret=stack_secrets(project),
        options=RunOptions(gone=options.gone, clusters=frozenset(clusters or ())),
        shard=project.shard,
    )


def _finding(leaf: LeafId, problem: str, *, differs: bool = True) -> Finding:
    return Finding(str(leaf.owner), describe_leaf(leaf), problem, differs)


def drift(project: Project, clusters: list[str] | None) -> Inspection:
    problems = Problems()
    run_inputs = _run_inputs(project, project.load(problems), clusters)
    prepared = run_inputs.prepare(problems, guarded=False)
    by_cluster: dict[str, list[Leaf]] = {}
    for part, leaf in prepared.plan.leaves():
        if part.owner not in run_inputs.frozen:
            by_cluster.setdefault(leaf.id.cluster, []).append(leaf)

    def visit(cluster: str) -> list[Finding]:
        try:
            api = run_inputs.connections.connect(cluster)
        except NoKubeconfigYet:
            return [_finding(leaf.id, "is missing") for leaf in by_cluster[cluster]]
        return [
            finding
            for leaf in by_cluster[cluster]
            for finding in _drift_of_leaf(project, run_inputs, api, leaf)
        ]

    outcomes = run_inputs.connections.each(by_cluster, visit).values()
    findings = [finding for outcome in outcomes if isinstance(outcome, list) for finding in outcome]
    findings += [_finding(each.id, "is no longer wanted") for each in prepared.changes.deletions]
    failures = [str(outcome) for outcome in outcomes if isinstance(outcome, FleetError)]
    return Inspection(findings, sum(map(len, by_cluster.values())), failures)


def _drift_of_leaf(project: Project, run_inputs: RunInputs, api: Api, leaf: Leaf) -> Iterator[Finding]:
    stored = run_inputs.state.by_leaf.get(leaf.id)
    report = partial(_finding, leaf.id)
    if is_hook_leaf(leaf):
        return  # its object comes and goes
    if leaf.id.is_release:
        history = History(api, leaf.id.ref)
        claims, problems = history.claims(), _release_drift(project, history, leaf)
    elif live := api.get(leaf.id.ref, leaf.body["apiVersion"]):
        claims = claims_on(live, api.uid, stored.outputs.get("uid", "") if stored else "")
        paths = changed_paths(api, leaf.body, leaf.ignore)
        problems = [f"differs in {', '.join(paths)}"] if paths else []
    else:
        claims, problems = {}, [] if stored and removes_itself(leaf.body) else ["is missing"]
    yield from map(report, problems)
    exists = problems != ["is missing"] and not (not leaf.id.is_release and removes_itself(leaf.body))
    if exists and not leaf.implicit and not any(claim.fleet == project.fleet for claim in claims.values()):
        yield report("does not carry this fleet's claim", differs=stored is not None)


def _release_drift(project: Project, history: History, leaf: Leaf) -> list[str]:
    if not history.installed:
        return ["is missing"]
    api, last, release = history.api, history.records[-1], leaf.body
    try:
        found = list(crd_drift(api, project.root, release, project.fleet))
        current = history.has_deployed(content_digest(project.root, release))
        revision = last.revision if current else next_revision(history, project.root, release)
    except FleetError as error:
        # As a finding, so that it does not hide what was found of the cluster's other objects.
        return [f"cannot be compared: {redacted(str(error), release['values'], {leaf.id.ref.name})}"]
    found += object_drift(api, release, revision.objects)
    if current:
        return found
    wanted = {Ref.of(each).key for each in revision.objects}
    dropped = [Ref.of(each) for each in last.revision.objects if Ref.of(each).key not in wanted]
    return [
        *([] if last.status == "deployed" else [f"is {last.status}"]),
        *([] if (last.revision.release.get("config") or {}) == release["values"] else ["has other values"]),
        *found,
        *(f"{ref} is no longer in the chart" for ref in dropped),
    ]


def audit(project: Project) -> Inspection:
    run_inputs = _run_inputs(project, project.load(), None)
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
