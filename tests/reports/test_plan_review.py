import json
import os
import subprocess

import pytest
from planning.fleets import chart, cluster, config, crd, manifest, profile, release, write
from reports.commands import commit, data, in_new_process, invoke, output

from fleettree import programs
from fleettree.errors import FleetError
from fleettree.formats.json_text import to_yaml
from support.chart_servers import ChartRepository, OciRegistry, packaged
from support.documents import deployment, job, service, volume_claim

A = cluster("a")
SCHEMA = json.dumps({"properties": {"size": {"type": "integer"}, "port": {"type": "integer"}}})
NEEDS_API = (
    '{{ if not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}{{ fail "no CRDs" }}{{ end }}'
)
LOOKS_UP = '{{ define "key" }}{{ required "none" (lookup "v1" "Secret" "a" "b").data }}{{ end }}'


def core(**values):
    return profile("core", releases=[release(values=values)])


@pytest.mark.parametrize("kind", [ChartRepository, OciRegistry])
@pytest.mark.parametrize("version", ["9.9.9", "^9.0.0"])
def test_a_chart_version_that_does_not_exist_fails_the_plan(tmp_path, monkeypatch, kind, version):
    monkeypatch.setenv("PATH", f"{programs.find('helm').parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FLEETTREE_CACHE", str(tmp_path / "cache"))
    with kind() as server:
        server.publish(packaged("app", "1.0.0", {}))
        write(
            tmp_path,
            A,
            profile("core", releases=[{"name": "app", "version": version} | server.source("app")]),
        )
        done = in_new_process(tmp_path, "plan")
    assert done.returncode == 1
    assert "Release default/app cannot be installed" in done.stderr


@pytest.mark.parametrize(
    ("files", "values", "words"),
    [
        (chart(config("x"), **{"values.schema.json": SCHEMA}), {"size": "big"}, "/size"),
        (
            chart(config("x"), **{"values.schema.json": SCHEMA}),
            {"size": "big", "port": "{{ secret('p') }}"},
            "/size",
        ),
        (chart('{{ required "give a host" .Values.host }}', NEEDS_API), {}, "give a host"),
    ],
)
def test_values_that_the_chart_rejects_fail_the_plan_and_none_is_saved(tmp_path, files, values, words):
    write(tmp_path, A, core(**values), files=files)
    with pytest.raises(
        FleetError, match=rf"stacks/dev/fleet.yaml:\d+: Release default/app cannot be .*{words}"
    ):
        invoke(tmp_path, "plan", "--out", "plan.json")
    assert not (tmp_path / "plan.json").exists()


def test_a_release_that_was_broken_at_the_base_can_be_mended(base, tmp_path):
    base(A, core(size="big"), files=chart(config("x"), **{"values.schema.json": SCHEMA}))
    write(tmp_path, A, core(size=1))
    assert "cannot be rendered at the base" in data(tmp_path, "plan")["notes"][0]


@pytest.mark.parametrize(
    ("files", "values", "words"),
    [
        (chart(NEEDS_API), {}, "`apiVersions`"),
        (
            chart(**{"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: <1.30.0}"}),
            {},
            "`kubeVersion`",
        ),
        (chart(config("x"), **{"values.schema.json": SCHEMA}), {"port": "{{ secret('p') }}"}, "placeholders"),
        (
            chart(
                '{{ include "key" . }}',
                **{"templates/_a.tpl": LOOKS_UP},
            ),
            {},
            "`lookup`",
        ),
    ],
)
def test_what_only_a_run_could_render_fails_only_a_strict_plan(tmp_path, files, values, words):
    write(tmp_path, A, core(**values), files=files)
    assert words in data(tmp_path, "plan")["notes"][0]
    with pytest.raises(FleetError, match=words):
        invoke(tmp_path, "plan", "--strict")


def test_a_paused_cluster_does_not_fail_a_strict_plan(tmp_path):
    write(tmp_path, cluster("a", paused=True))
    assert invoke(tmp_path, "plan", "--strict").exit_code == 0


def test_each_clusters_charts_see_its_version_and_apis(tmp_path):
    files = chart(NEEDS_API, config("x", version="{{ .Capabilities.KubeVersion.Minor }}"))
    apis = ["monitoring.coreos.com/v1"]
    write(
        tmp_path,
        cluster("a", kubeVersion="1.31.2", apiVersions=apis),
        cluster("b", apiVersions=apis),
        core(),
        files=files,
    )
    rendered = data(tmp_path, "render", "--expand-charts")
    assert [(each["cluster"], each["object"]["data"]["version"]) for each in rendered] == [
        ("a", "31"),
        ("b", "34"),
    ]
    assert data(tmp_path, "plan", "--strict")["notes"] == []


def test_a_chart_that_needs_an_api_which_its_cluster_does_not_list_fails_the_plan(tmp_path):
    write(tmp_path, cluster("a", apiVersions=["other.example.com/v1"]), core(), files=chart(NEEDS_API))
    with pytest.raises(FleetError, match="no CRDs"):
        invoke(tmp_path, "plan")


def test_a_kube_version_that_is_none_is_refused_with_its_line(tmp_path):
    write(tmp_path, cluster("a", kubeVersion="latest"))
    with pytest.raises(FleetError, match=r"fleet.yaml:\d+: .*expected a version of Kubernetes"):
        invoke(tmp_path, "plan")


def big_chart(version):
    """Like a monitoring stack's: large CRDs first, a label on everything, and the workload last."""
    labels = {"labels": {"chart": f"stack-{version}"}}
    properties = {f"field{number}": {"description": f"{version} " * 60} for number in range(400)}
    definition = crd()
    definition["spec"]["versions"] = [
        {"name": "v1", "schema": {"openAPIV3Schema": {"properties": properties}}}
    ]
    rules = [manifest("ConfigMap", f"rule-{number}", metadata=labels) for number in range(50)]
    return chart(
        *rules, deployment("operator", image=f"operator:{version}"), **{"crds/a.yaml": to_yaml(definition)}
    )


def test_a_comment_has_the_new_image_first_and_sums_up_schemas_and_labels(base, tmp_path):
    base(A, core(), files=big_chart("v86"))
    write(tmp_path, A, core(), files=big_chart("v88"))
    comment = output(tmp_path, "plan", "--format", "markdown")
    assert len(comment) < 2000
    assert comment.index("operator:v88") < comment.index("CustomResourceDefinition")
    assert "the schema of v1 changes in 400 fields" in comment
    assert "only labels change on 50 objects" in comment
    assert comment.count('+     metadata.labels.chart: "stack-v88"') == 1
    assert "field399" in output(tmp_path, "plan")


def irreversible(plan):
    items = [each for key in ("deletions", "recreations", "creations", "changes") for each in plan[key]]
    return {each["subject"].split()[0]: each["irreversible"] for each in items if "irreversible" in each}


def test_a_deletion_that_loses_more_than_the_files_hold_is_marked(base, tmp_path):
    claim = volume_claim("data", annotations={"fleettree.dev/on-removal": "delete"})
    secret = manifest("Secret", "login", stringData={"key": "{{ randAlphaNum 9 }}"})
    objects = config("x"), claim, service("door", type="LoadBalancer")
    base(A, profile("core", *objects, releases=[release()]), files=chart(secret))
    write(tmp_path, A)
    assert irreversible(data(tmp_path, "plan")) == {
        "PersistentVolumeClaim": "its data",
        "Service": "its load balancer's address",
        "Release": "its history",
        "Secret": "any values that its chart generated",
    }
    shown = output(tmp_path, "plan")
    assert "a revert does not bring back its data" in shown
    assert "a revert cannot fully undo 4" in shown


def test_a_change_that_cannot_be_taken_back_is_marked(base, tmp_path):
    def files(size, stored):
        claim, definition = volume_claim("data"), crd()
        claim["spec"]["resources"]["requests"]["storage"] = size
        definition["spec"]["versions"] = [{"name": name, "storage": name == stored} for name in ("v1", "v2")]
        migration = job("migrate", image=f"migrate:{stored}", annotations={"helm.sh/hook": "pre-upgrade"})
        return chart(claim, definition, migration, config("x", size=size))

    base(A, core(), files=files("1Gi", "v1"))
    write(tmp_path, A, core(), files=files("2Gi", "v2"))
    assert irreversible(data(tmp_path, "plan")).keys() == {
        "PersistentVolumeClaim",
        "CustomResourceDefinition",
        "Job",
    }


def test_a_changed_stack_secret_is_noticed_with_what_it_goes_into(tmp_path, tmp_path_factory):
    home = tmp_path_factory.mktemp("pulumi")
    variables = {
        "PULUMI_BACKEND_URL": home.as_uri(),
        "PULUMI_HOME": str(home),
        "PULUMI_CONFIG_PASSPHRASE": "test",
    }
    variables |= {"PULUMI_SKIP_UPDATE_CHECK": "true"}

    def pulumi(*arguments):
        subprocess.run(
            [programs.find("pulumi"), *arguments], cwd=tmp_path, env=os.environ | variables, check=True
        )

    users = config("x", key="{{ secret('token') | b64encode }}"), config("y", key="{{ secret('other') }}")
    write(tmp_path, A, profile("core", *users))
    pulumi("stack", "init", "dev")
    pulumi("config", "set-all", "--secret", "token=hunter2", "--secret", "other=same")
    commit(tmp_path)
    assert data(tmp_path, "plan")["changes"] == []
    pulumi("config", "set", "--secret", "token", "hunter3")
    secret, user = data(tmp_path, "plan")["changes"]
    assert (secret["subject"], secret["remark"]) == ("The stack's secret token", "set anew")
    assert user["subject"] == "ConfigMap default/x"
    assert user["fields"] == [{"path": "data.key", "before": "(secret)", "after": "(secret)"}]
