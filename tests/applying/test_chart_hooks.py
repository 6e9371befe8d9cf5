"""A chart's hooks follow Helm's rules, but touch only what is provably the release's."""

import json

from applying.bench import annotated, hook

from support.documents import config_map, job
from support.planes import eventually

FROM_VALUES = "{{ toYaml .Values.extra }}"


def test_a_hook_from_values_does_not_replace_a_strangers_object(bench, edge1):
    theirs = edge1.create(config_map(bench.name))
    bench.release(FROM_VALUES, values={"extra": hook(config_map(bench.name), "pre-install")})
    assert f"would replace ConfigMap default/{bench.name}" in bench.failing_up()
    assert edge1.uid(config_map(bench.name)) == theirs


def test_a_hook_does_not_replace_another_releases_hook(bench, edge1):
    t = bench.name
    shared = hook(config_map(t), "pre-install,pre-upgrade")
    bench.release(shared, name=f"{t}-one")
    bench.up()
    before = edge1.uids(shared)
    releases = [{"name": f"{t}-{name}", "chart": "charts/app"} for name in ("one", "two")]
    bench.addons(releases=releases)
    assert "which that release did not make" in bench.failing_up()
    assert edge1.uids(shared) == before


def test_a_failed_hook_is_named_and_the_objects_are_not_written(bench, edge1):
    t = bench.name
    bench.release(config_map(t), hook(job(t, image="always-fails"), "pre-install"))
    assert f"the pre-install hook {t} of Release default/{t} on edge-1 failed" in bench.failing_up()
    assert edge1.lacks(config_map(t))


def test_a_failed_hook_is_seen_though_its_job_removes_itself_at_once(bench, edge1):
    task = job(bench.name, image="always-fails", ttlSecondsAfterFinished=0)
    bench.release(hook(task, "pre-install"))
    assert f"Job default/{bench.name} failed" in bench.failing_up()
    eventually(lambda: edge1.lacks(task))


def test_a_job_that_failed_is_run_again_whatever_its_delete_policy(bench, edge1):
    t = bench.name
    bench.release(hook(job(t, image="always-fails"), "pre-install", policy="hook-succeeded"))
    bench.failing_up()
    bench.release(hook(job(t), "pre-install", policy="hook-succeeded"))
    bench.up()
    assert edge1.lacks(job(t))


def test_a_hook_that_is_to_be_kept_is_updated_in_place(bench, edge1):
    kept = annotated(config_map(bench.name, key="{{ .Values.v }}"), {"helm.sh/resource-policy": "keep"})
    uids = set()
    for value in ("one", "two"):
        bench.release(hook(kept, "pre-install,pre-upgrade"), values={"v": value})
        bench.up()
        uids.add(edge1.uid(kept))
    assert len(uids) == 1
    assert edge1.get(kept)["data"] == {"key": "two"}


def test_a_hook_with_a_generated_name_runs_and_goes_with_its_release(bench, edge1):
    task = hook(job(bench.name), "post-install")
    task["metadata"]["generateName"] = task["metadata"].pop("name")

    def jobs():
        return [each for each in edge1.client.list("batch/v1", "Job", "default") if bench.name in str(each)]

    bench.release(task)
    bench.up()
    assert len(jobs()) == 1
    bench.destroy()
    assert jobs() == []


def test_helm_test_runs_and_what_it_leaves_goes_with_the_release(bench, edge1):
    t = bench.name
    check = hook(job(t), "test")
    bench.release(config_map(t), check)
    bench.up()
    assert edge1.lacks(check)
    assert "Succeeded" in edge1.helm("test", t)
    bench.destroy()
    assert edge1.lacks(check)


def test_helm_lists_the_release_and_gives_its_values(bench, edge1):
    bench.release(config_map(bench.name), values={"size": 2})
    bench.up()
    [listed] = json.loads(edge1.helm("list", "--output=json", f"--filter={bench.name}"))
    assert (listed["status"], listed["chart"]) == ("deployed", "app-0.1.0")
    assert json.loads(edge1.helm("get", "values", bench.name, "--output=json")) == {"size": 2}
