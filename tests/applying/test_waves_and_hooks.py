"""Waves and hooks among plain manifests, in fleettree's words and in Argo CD's."""

import pytest
from applying.bench import annotated

from fleettree.errors import BadInput
from support.documents import (
    cluster,
    config_map,
    deployment,
    job,
    manifest,
    namespace,
    profile,
    release,
)

HOOK, ARGO_HOOK = "fleettree.dev/hook", "argocd.argoproj.io/hook"
WAVE, ARGO_WAVE = "fleettree.dev/wave", "argocd.argoproj.io/sync-wave"


def task(name, moment, key=ARGO_HOOK, image="task:1", **annotations):
    return job(name, image=image, annotations={key: moment} | annotations)


def made(writes, prefix):
    return [
        name.removeprefix(f"{prefix}-") for verb, _, name in writes if verb != "delete" and prefix in name
    ]


@pytest.mark.parametrize("key", [WAVE, ARGO_WAVE])
def test_waves_go_in_order_whatever_their_kinds_and_are_removed_in_reverse(bench, edge1, key):
    t = bench.name
    late, early = config_map(f"{t}-late", t, {key: "2"}), annotated(deployment(f"{t}-early", t), {key: "-1"})
    bench.manifests(late, config_map(f"{t}-plain", t), early, namespace(t))
    with edge1.writes() as writes:
        bench.up()
    assert made(writes, t) == [t, "early", "plain", "late"]
    with edge1.writes() as writes:
        bench.destroy()
    assert [name for _, name in writes.deleted] == [f"{t}-late", f"{t}-plain", f"{t}-early", t]


@pytest.mark.parametrize("charted", [False, True], ids=["manifest", "release"])
def test_a_wave_waits_until_the_one_before_is_ready(bench, edge1, charted):
    t = bench.name
    slow, late = deployment(t, image="never-ready"), config_map(t, annotations={WAVE: "1"})
    releases = [release(t, bench.chart("app", slow))] if charted else []
    bench.manifests(late, *([] if charted else [slow]), releases=releases, timeout="1s")
    assert f"Deployment default/{t} is not ready" in bench.failing_up()
    assert edge1.lacks(late)


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [(ARGO_HOOK, "PreSync", "PostSync"), (HOOK, "pre-install, pre-upgrade", "post-install,post-upgrade")],
)
def test_hooks_run_around_each_change_and_not_without_one(bench, edge1, key, before, after):
    t = bench.name
    hooks = task(f"{t}-after", after, key), task(f"{t}-before", before, key)
    for value, expected in (("one", True), ("one", False), ("two", True)):
        bench.manifests(*hooks, config_map(f"{t}-settings", key=value))
        with edge1.writes() as writes:
            bench.up()
        assert made(writes, t) == (["before", "settings", "after"] if expected else [])
    bench.destroy()
    assert edge1.lacks(*hooks)


def test_install_hooks_run_once_and_upgrade_hooks_from_then_on(bench, edge1):
    t = bench.name
    hooks = task(f"{t}-seed", "post-install", HOOK), task(f"{t}-migrate", "pre-upgrade", HOOK)
    for name, value, expected in (
        ("a", "one", ["settings", "seed"]),
        ("renamed", "two", ["migrate", "settings"]),
    ):
        bench.write(cluster("edge-1"), profile(name, *hooks, config_map(f"{t}-settings", key=value)))
        with edge1.writes() as writes:
            bench.up()
        assert made(writes, t) == expected


def test_a_failed_hook_holds_back_the_rest_and_runs_again(bench, edge1):
    t = bench.name
    bench.manifests(task(t, "pre-install", HOOK, "always-fails"), config_map(t))
    for _ in range(2):
        assert f"the pre-install hook {t} of Profile addons on edge-1 failed" in bench.failing_up()
    assert edge1.lacks(config_map(t))
    bench.manifests(task(t, "pre-install", HOOK), config_map(t))
    bench.up()
    assert edge1.uid(config_map(t))


def test_a_hook_that_deletes_itself_is_no_drift(bench, edge1):
    t = bench.name
    bench.manifests(task(t, "Sync", **{"argocd.argoproj.io/hook-delete-policy": "HookSucceeded"}))
    with edge1.writes() as writes:
        bench.up()
        bench.up(refresh=True)
    assert writes == [("patch", "jobs", t), ("delete", "jobs", t)]


def test_a_hook_does_not_replace_a_strangers_job(bench, edge1):
    theirs = edge1.create(job(bench.name))
    bench.manifests(task(bench.name, "PreSync"))
    assert "is not this fleet's" in bench.failing_up()
    bench.destroy()
    assert edge1.uid(job(bench.name)) == theirs


def test_delete_hooks_run_at_removal_only_and_leave_nothing(bench, edge1):
    t = bench.name
    account = manifest("v1", "ServiceAccount", f"{t}-runner", "default", {ARGO_HOOK: "PreDelete"})
    hooks = task(f"{t}-drain", "PreDelete"), account, task(f"{t}-farewell", "PostDelete")
    bench.manifests(*hooks, config_map(t))
    bench.up()
    assert edge1.lacks(*hooks)
    bench.nothing()
    with edge1.writes() as writes:
        bench.up()
    assert made(writes, t) == ["runner", "drain", "farewell"]
    assert writes.index(("patch", "jobs", f"{t}-drain")) < writes.index(("delete", "configmaps", t))
    assert writes.index(("delete", "configmaps", t)) < writes.index(("patch", "jobs", f"{t}-farewell"))
    assert edge1.lacks(*hooks)


def test_a_failed_pre_delete_hook_keeps_the_objects_and_names_the_way_out(bench, edge1):
    t = bench.name
    bench.manifests(task(t, "PreDelete", image="always-fails"), config_map(t))
    bench.up()
    before = edge1.uids(config_map(t))
    bench.nothing()
    assert "FLEETTREE_SKIP_HOOKS=addons" in bench.failing_up()
    assert edge1.uids(config_map(t)) == before


@pytest.mark.parametrize("change", ["hook dropped", "profile renamed", "cluster renamed", "left behind"])
def test_a_delete_hook_does_not_run_while_its_objects_stay(bench, edge1, change):
    t = bench.name
    objects = task(t, "PreDelete"), config_map(t)
    policy = "LeavePolicies" if change == "left behind" else "WithdrawPolicies"
    bench.write(cluster("edge-1"), profile("addons", *objects, stopMatchingBehavior=policy))
    bench.up()
    later = {
        "hook dropped": [cluster("edge-1"), profile("addons", objects[1])],
        "profile renamed": [cluster("edge-1"), profile("other", *objects)],
        "cluster renamed": [cluster("other", "edge-1"), profile("addons", *objects)],
        "left behind": [cluster("edge-1")],
    }
    bench.write(*later[change])
    with edge1.writes() as writes:
        bench.up()
    assert "jobs" not in [resource for _, resource, _ in writes]


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({ARGO_HOOK: "SyncFail"}, "'SyncFail' is not supported"),
        ({ARGO_HOOK: "Skip"}, "'Skip' is not supported"),
        ({HOOK: "pre-rollback"}, "'pre-rollback' is not supported"),
        ({ARGO_HOOK: "PreSync,PostSync"}, "names two moments"),
        ({ARGO_HOOK: "Sync", "argocd.argoproj.io/hook-delete-policy": "Never"}, "'Never' is not supported"),
        ({WAVE: "first"}, "must be a whole number"),
    ],
)
def test_what_cannot_be_done_as_asked_is_refused_with_its_line(bench, annotations, words):
    bench.manifests(job(bench.name, annotations=annotations))
    with pytest.raises(BadInput, match=rf"fleet\.yaml:\d+: Job default/{bench.name}: .*{words}"):
        bench.up()
