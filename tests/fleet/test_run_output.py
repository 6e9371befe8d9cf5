"""What a run says while it lasts, and its report as JSON."""

import json

import pytest
from applying.bench import Bench

from fleettree.runner.events import plain_error
from support.documents import cluster, config_map, deployment, profile, volume_claim


def outcomes(report):
    return [(each["action"], each["cluster"], each["kind"], each["name"]) for each in report["outcomes"]]


def test_an_error_and_a_wait_are_told_while_the_run_goes_on(fleet, edge1):
    taken, slow = config_map(fleet.name), deployment(fleet.name, image="never-ready")
    edge1.create(taken)
    fleet.write(cluster("edge-1"), profile("refused", taken), profile("slow", slow, timeout="2m"))

    run = fleet.start("fleettree", "up", "--yes")
    before_the_wait = []
    while (line := run.stdout.readline()) and "waiting" not in line:
        before_the_wait.append(line)
    edge1.patch(slow, {"spec": {"replicas": 0}})  # only this ends the wait
    _, errors = run.communicate()

    assert line.startswith(
        f"edge-1: waiting up to 2m: on edge-1, Deployment default/{fleet.name} is not ready"
    )
    assert f"edge-1: failed: ConfigMap default/{fleet.name} on edge-1 already exists" in "".join(
        before_the_wait
    )
    assert "Deployment" not in errors


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("1 error occurred:\n\t* it broke", "it broke"),
        ("2 errors occurred:\n\t* one\n\t* two", "one\ntwo"),
        ("update failed: 1 error occurred:\n\t* it broke", "update failed: it broke"),
        ("a:\n\tb", "a:\n    b"),
    ],
)
def test_a_list_of_errors_becomes_plain_lines(text, plain):
    assert plain_error(text) == plain


def test_a_retirement_gives_each_outcome_and_ends_with_a_search(fleet, edge1, management):
    t = fleet.name
    addon, volume = config_map(t), volume_claim(t)
    fleet.write(
        cluster("edge-1"), profile("addons", addon, volume), profile("hub", addon, target="management")
    )
    made = json.loads(fleet.cli("up", "--yes", "--format=json").stdout)
    kept = edge1.uids(volume)

    receipt = json.loads(fleet.cli("retire", "edge-1", "--yes", "--format=json").stdout)

    assert [action for action, *_ in outcomes(made)] == ["created"] * 3
    assert outcomes(receipt) == [
        ("deleted", "edge-1", "ConfigMap", t),
        ("deleted", "(management)", "ConfigMap", t),
        ("kept", "edge-1", "PersistentVolumeClaim", t),
    ]
    assert list(receipt)[-1] == "search"
    assert receipt["search"] == {"searched": ["edge-1", "(management)"], "notSearched": [], "claimsLeft": []}
    assert edge1.lacks(addon)
    assert management.lacks(addon)
    assert edge1.uids(volume) == kept


def test_a_retirement_fails_if_the_search_finds_a_claim(fleet, shared_sandbox, tmp_path, edge1):
    theirs = config_map(fleet.name)
    other_checkout = Bench(tmp_path / "other", shared_sandbox.kubeconfig, fleet.name)
    other_checkout.addons(theirs)
    other_checkout.up()
    before = edge1.uids(theirs)
    fleet.write(cluster("edge-1"))

    result = fleet.cli("retire", "edge-1", "--yes", "--format=json", code=1)

    receipt = json.loads(result.stdout)
    assert receipt["succeeded"] is False
    assert receipt["search"]["claimsLeft"] == [f"ConfigMap default/{fleet.name} on edge-1"]
    assert "is retired" not in result
    assert edge1.uids(theirs) == before
