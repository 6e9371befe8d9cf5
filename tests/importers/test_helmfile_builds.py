"""What the real `helmfile build` writes is converted, and compared with what `helmfile template` renders."""

import os
import shutil
import subprocess

import pytest
from importers.workspace import cluster, leaves

from fleettree import programs
from fleettree.errors import BadInput
from fleettree.formats.yaml_reading import parse
from fleettree.helm import charts
from fleettree.loading.converting import convert_files
from fleettree.rendering.scope import Facts
from support.encryption import encrypter

SHOWS_VALUES = """
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}
data: {chart: "{{ .Chart.Name }}", values: {{ toJson .Values | quote }} }
"""
TOP = """
environments:
  prod:
    values: [{replicas: 3, tiers: {gold: [a, b]}, extra: {enabled: false}}]
---
helmDefaults: {kubeContext: edge, wait: true}
helmfiles:
  - {path: apps/web/helmfile.yaml.gotmpl, values: [{colour: blue}]}
templates:
  named:
    namespace: "{{`{{ .Release.Name }}`}}-ns"
    valuesTemplate: [{own: "{{`{{ .Release.Name }}`}}"}]
releases:
  - name: top
    chart: ./chart
    missingFileHandler: Error
    inherit: [{template: named}]
    needs: [top-ns/extra]
    values: [top.yaml.gotmpl, {inline: {{ .Values.replicas }} }]
  - {name: extra, namespace: top-ns, chart: ./chart, condition: extra.enabled}
"""
TOP_VALUES = """
name: {{ .Release.Name }}
tiers: {{ .Values.tiers | toYaml | nindent 2 }}
size: {{ .Values | get "size.cpu" "small" }}
unset: {{ .Values | get "size.nil" nil }}
script: |
{{ readFile "apps/web/last.yaml" | indent 2 }}
alert: "{{`{{ $labels.pod }}`}}"
"""
NESTED = """
environments: {prod: {}}
---
helmDefaults: {kubeContext: edge}
releases:
  - name: web
    namespace: default
    chart: ./chart
    values: [first.yaml, {a: inline, b: inline, colour: {{ .Values.colour }} }, last.yaml]
    set:
      - {name: "hosts[1].name", value: "x,y{z}"}
      - {name: text, file: last.yaml}
      - {name: listed, values: [1, b]}
      - {name: a, value: ""}
    setString: [{name: number, value: "7"}]
"""


def helmfile(folder, *arguments):
    path = os.pathsep.join([str(programs.find("helm").parent), os.environ["PATH"]])
    command = [programs.find("helmfile"), *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def folder(work):
    programs.install(["helmfile"], print)
    for place, name in (("", "top"), ("apps/web/", "nested")):
        work.write(f"deploy/{place}chart/Chart.yaml", f"{{apiVersion: v2, name: {name}, version: 1.0.0}}")
        work.write(f"deploy/{place}chart/templates/a.yaml", SHOWS_VALUES)
    work.write("deploy/helmfile.yaml.gotmpl", TOP)
    work.write("deploy/top.yaml.gotmpl", TOP_VALUES)
    work.write("deploy/apps/web/helmfile.yaml.gotmpl", NESTED)
    work.write("deploy/apps/web/first.yaml", "{a: first, hosts: [{name: one}, {name: two, port: 2}]}")
    work.write("deploy/apps/web/last.yaml", "b: last\n")
    return work.root / "deploy"


def build(folder, *flags):
    return helmfile(folder, "--environment=prod", "build", *flags)


def convert(work, text, saved="deploy/flat.yaml"):
    work.write(saved, text)
    conversion = convert_files(work.root, [work.root / saved])
    work.write("stacks/dev/converted.yaml", conversion.text)
    return conversion


@pytest.mark.parametrize("flags", [[], ["--embed-values"]], ids=["plain", "embedded"])
def test_a_converted_build_renders_what_helmfile_renders(work, folder, flags):
    convert(work, build(folder, *flags))
    releases = leaves(work.plan(), "edge").values()
    ours = [each for leaf in releases for each in charts.render(work.root, leaf.body).objects]
    theirs = parse(helmfile(folder, "--environment=prod", "template", "--skip-deps"), "helmfile")
    assert ours == [each.value for each in theirs]


def test_nested_helmfiles_keep_their_order(work, folder):
    convert(work, build(folder))
    profiles = work.plan().clusters["edge"].profiles
    assert [(each.name, each.after) for each in profiles] == [
        ("deploy-web-edge", ()),
        ("deploy-edge", ("deploy-web-edge",)),
    ]


@pytest.mark.parametrize("saved", ["deploy/flat.yaml", "flat.yaml"])
def test_a_build_from_another_checkout_names_this_ones_folders(work, folder, tmp_path_factory, saved):
    other = shutil.copytree(folder, tmp_path_factory.mktemp("elsewhere") / "deploy")
    convert(work, build(other), saved)
    assert leaves(work.plan(), "edge")["web"].body["chart"] == "deploy/apps/web/chart"


def test_a_build_without_its_comments_is_refused_where_a_path_needs_them(work, folder):
    lines = build(folder, "--embed-values").splitlines(keepends=True)
    with pytest.raises(BadInput, match="Source:"):
        convert(work, "".join(each for each in lines if not each.startswith("#")))


def test_a_build_saved_with_crlf_and_a_bom_converts_alike(work, folder):
    text = build(folder)
    assert convert(work, "\ufeff" + text.replace("\n", "\r\n")).text == convert(work, text).text


@pytest.mark.parametrize(
    "template", ["{{ .Environment.Name }}", '{{ requiredEnv "HOME" }}', '{{ readFile "../../outside" }}']
)
def test_a_template_that_only_helmfile_can_render_says_so(work, folder, template):
    work.write("deploy/top.yaml.gotmpl", f"a: {template}")
    work.write("../outside", "private")
    with pytest.raises(BadInput, match="--embed-values"):
        convert(work, build(folder))


@pytest.mark.parametrize("flags", [[], ["--embed-values"]], ids=["plain", "embedded"])
def test_secrets_stay_encrypted_and_come_between_values_and_set(work, folder, monkeypatch, flags):
    encrypter(work.root / "key", monkeypatch)(work.root / "private/login.yaml", "{z: hunter2, a: hunter2}")
    release = """{name: web, chart: ./chart, kubeContext: edge, values: [{a: inline, b: inline}],
      secrets: [../private/login.yaml], set: [{name: z, value: set}]}"""
    work.write("deploy/helmfile.yaml.gotmpl", f"environments: {{prod: {{}}}}\n---\nreleases: [{release}]")
    text = convert(work, build(folder, *flags)).text
    assert "hunter2" not in text
    assert "ENC[" not in text
    web = leaves(work.plan(facts=Facts(secret={}.get)), "edge")["web"]
    assert web.body["values"] == {"a": "hunter2", "b": "inline", "z": "set"}


def built_by_hand(environments, **release):
    fields = {"name": "web", "chart": "./chart"} | release
    return f"{{filepath: helmfile.yaml, environments: {environments}, releases: [{fields}]}}"


def test_an_environments_context_is_used_when_there_is_no_doubt(work, folder):
    convert(work, built_by_hand({"prod": {"kubeContext": "edge"}}))
    assert list(leaves(work.plan(), "edge")) == ["web"]


def test_no_context_is_guessed_among_several_environments(work, folder):
    conversion = convert(work, built_by_hand({"prod": {"kubeContext": "a"}, "test": {"kubeContext": "b"}}))
    assert "--kube-context" in str(conversion.warnings)
    assert list(work.plan(cluster("a"), cluster("b")).leaves()) == []


def test_values_that_may_hold_an_environments_secrets_are_hidden(work, folder):
    environments = {"prod": {"kubeContext": "edge", "secrets": ["login.yaml"]}}
    assert convert(work, built_by_hand(environments, values=[{"password": "hunter2"}])).holds_secrets
    assert "hunter2" not in str(leaves(work.plan(), "edge")["web"].shown)


def test_a_chart_in_git_stays_there(work, folder):
    chart = "git::https://git.example/org/repo.git@charts/web?ref=v1"
    (profile,) = parse(convert(work, built_by_hand({}, chart=chart)).text, "converted")
    (release,) = profile.value["spec"]["releases"]
    assert release["git"] == {"url": "https://git.example/org/repo.git", "ref": "v1"}
    assert release["chart"] == "charts/web"
