"""The real `helm`, on a twin cluster, is the oracle for an install, an upgrade and a removal."""

import pytest
from applying.bench import Bench, hook
from applying.twins import Twins

from support.documents import cluster_role, config_map, crd, deployment, job, manifest, service, widget
from support.planes import Plane

STEPS = ("install", "upgrade", "removal")


def chart_of(bench):
    t, group = bench.name, f"{bench.name}.example.com"
    always = "pre-install,pre-upgrade,pre-delete"
    facts = config_map(
        t,
        None,
        revision="{{ .Release.Revision }}",
        upgrade="{{ .Release.IsUpgrade }}",
        server="{{ .Capabilities.KubeVersion }}",
        found=f"{{{{ not (empty (lookup `v1` `ConfigMap` `default` `{t}`)) }}}}",
    )
    chart = bench.chart(
        "app",
        facts,
        config_map(f"{t}-{{{{ .Values.version }}}}", None),
        manifest("v1", "Secret", t, stringData={"version": "{{ .Values.version }}"}),
        deployment(t, None, "app:{{ .Values.version }}"),
        service(t, None),
        cluster_role(t),
        widget(group, t, None),
        hook(manifest("v1", "ServiceAccount", f"{t}-runner"), always, -5, "hook-succeeded"),
        hook(job(f"{t}-b", None), always, policy="before-hook-creation,hook-succeeded"),
        hook(job(f"{t}-a", None), f"{always},post-upgrade"),
        hook(config_map(f"{t}-last", None), "post-install,post-upgrade", 10),
        hook(config_map(f"{t}-first", None), "post-install, POST-UPGRADE", 9, "hook-succeeded"),
        hook(job(f"{t}-farewell", None), "post-delete", policy="hook-succeeded"),
        hook(job(f"{t}-check", None), "test"),
        hook(config_map(f"{t}-unknown", None), "crd-install"),
        crds=[crd(group)],
    )
    bench.file(f"{chart}/templates/NOTES.txt", "Version {{ .Values.version }} is installed.")
    return chart


@pytest.fixture(scope="module")
def seen(shared_sandbox, tmp_path_factory):
    """Gives, for each step and aspect, what fleettree's cluster had and what Helm's had."""
    bench = Bench(tmp_path_factory.mktemp("twins") / "fleet", shared_sandbox.kubeconfig)
    planes = Plane(shared_sandbox, "edge-1"), Plane(shared_sandbox, "edge-2")
    twins, chart, found = Twins(bench, *planes, bench.name), chart_of(bench), {"name": bench.name}
    for step in STEPS:
        if step == "removal":
            twins.remove()
        else:
            twins.deploy(chart, {"version": step})
        for aspect in (twins.objects, twins.records, twins.hook_writes):
            found[step, aspect.__name__] = [aspect(plane) for plane in planes]
        found[step, "writers"] = [{each["userAgent"] for each in twins.events[p.name]} for p in planes]
    return found


@pytest.mark.parametrize("step", STEPS[:2])
@pytest.mark.parametrize("aspect", ["objects", "records", "hook_writes"])
def test_both_clusters_have_the_same(seen, step, aspect):
    ours, helms = seen[step, aspect]
    assert helms
    assert ours == helms


def test_a_removal_leaves_nothing_where_helm_leaves_hooks(seen):
    ours, helms = seen["removal", "objects"]
    assert ours == {}
    assert set(helms) == {f"Job {seen['name']}-a", f"ConfigMap {seen['name']}-last"}


def test_a_removal_runs_the_same_hooks_and_then_deletes_their_leftovers(seen):
    ours, helms = seen["removal", "hook_writes"]
    leftovers = [("deleted", "jobs", f"{seen['name']}-a"), ("deleted", "configmaps", f"{seen['name']}-last")]
    assert ours == helms + leftovers


def test_a_removal_leaves_no_record(seen):
    assert seen["removal", "records"] == [[], []]


@pytest.mark.parametrize("step", STEPS)
def test_the_helm_program_writes_nothing_to_our_cluster(seen, step):
    ours, helms = ({agent for agent in each if "helm" in agent.lower()} for each in seen[step, "writers"])
    assert helms
    assert ours == set()
