"""`plan` compares with a Git base and `up` with the states. After random edits, both say the same."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from changes.fleets import changes_between, environment_of
from properties import edits
from properties.world import CHART, World

from fleettree.changes.comparing import compare
from fleettree.changes.deployed import Deployed
from fleettree.changes.refusals import Allowances, refusals
from fleettree.documents.environment import shard_stack
from fleettree.formats.json_text import to_json
from fleettree.kube.sources import kubeconfig_sources
from fleettree.planning.planner import make_plan
from fleettree.stack import stored
from fleettree.stack.options import RunOptions
from fleettree.stack.state import State
from fleettree.tree.preparing import RunInputs

SETTINGS = {
    "Cluster": [{"protect": True}],
    "Profile": [{"adopt": "own"}, {"onRetirement": "leave"}, {"stopMatchingBehavior": "LeavePolicies"}],
}


def environment_now(world, chance, root, shards, *, may_pause):
    documents = world.documents()
    for each in documents:
        if each["kind"] in SETTINGS and chance.random() < 0.25:
            each["spec"] |= chance.choice(SETTINGS[each["kind"]])
        if each["kind"] == "Cluster" and may_pause and chance.random() < 0.2:
            each["spec"]["paused"] = True
    return environment_of(*documents, root=root, shards=shards, maxDeletions=chance.choice([1, 3, 100]))


def run_inputs(environment, state, shard=""):
    """No cluster is contacted: each has its context's name for a UID."""
    sources = kubeconfig_sources(environment)
    found = RunInputs(
        environment=environment,
        state=state,
        secret=lambda _: None,
        options=RunOptions(),
        shard=shard,
        handed=dict.fromkeys(sources),
    )
    found.connections.cluster_uids.update({name: each.context for name, each in sources.items()})
    return found


def exported(value):
    if isinstance(value, stored.Secret):
        return {stored.SIGNATURE_KEY: stored.SECRET_SIGNATURE, "plaintext": to_json(value.value)}
    return {key: exported(each) for key, each in value.items()} if isinstance(value, dict) else value


def state_after_up(environment, shard):
    inputs = run_inputs(environment, State(), shard)
    prepared = inputs.prepare()
    uids = {str(leaf.id): inputs.names.identity(leaf.id.cluster) for _, leaf in prepared.plan.leaves()}

    def urn(key):
        return key.urn("project", shard_stack("dev", shard)) if key else ""

    resources = [
        {
            "urn": urn(node.key),
            "type": node.key.type,
            "parent": urn(node.parent),
            "dependencies": list(map(urn, node.after)),
            "inputs": exported(node.inputs),
            "outputs": {"cluster": uids[node.key.name]} if node.key.is_leaf else {},
        }
        for node in prepared.nodes
    ]
    return State({"deployment": {"resources": resources}})


def from_git_and_from_state(seed, root):
    chance, world = random.Random(seed), World("t")
    possible = (*edits.EDITS, edits.add_release, edits.remove_item, edits.remove_cluster)
    for edit in [edits.add_item] * 4 + [edits.add_release, edits.share_item, *chance.choices(possible, k=4)]:
        edit(world, chance.choice)
    shards = chance.choice([1, 1, 3])
    base = environment_now(world, chance, root, shards, may_pause=False)
    for edit in chance.choices(possible, k=3):
        edit(world, chance.choice)
    now = environment_now(world, chance, root, chance.choice([shards, 2]), may_pause=True)

    by_git = changes_between(make_plan(base), make_plan(now))
    own, *others = (state_after_up(base, each) for each in sorted({"", *map(base.shard_of, base.clusters)}))
    inputs = run_inputs(now, own)
    refused = inputs.check_environment(others, they_run=True)
    deployed = Deployed.together(each.deployed for each in (own, *others))
    scope = replace(inputs.options.scope(inputs.names, deployed), frozen=inputs.frozen)
    by_state = compare(deployed, inputs.plan(now, now.clusters), scope)
    return (Counter(by_git.entries()), refusals(by_git, Allowances())), (Counter(by_state.entries()), refused)


@pytest.fixture
def root(tmp_path):
    (tmp_path / CHART).mkdir(parents=True)
    (tmp_path / CHART / "Chart.yaml").write_text("{apiVersion: v2, name: maps, version: 1.0.0}")
    return tmp_path


def test_the_changes_and_the_refusals_are_the_same(root):
    actions, refused = set(), 0
    for seed in range(150):
        by_git, by_state = from_git_and_from_state(seed, root)
        assert by_git == by_state, f"seed {seed}"
        actions |= {entry.action for entry in by_git[0]}
        refused += bool(by_git[1])
    assert actions == {"created", "updated", "moved", "deleted", "kept", "left to another owner"}
    assert 20 < refused < 130
