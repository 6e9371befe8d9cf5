import subprocess
import sys

import pytest
from importers.workspace import cluster, document, leaves

from fleettree import programs
from fleettree.errors import BadInput
from fleettree.formats.json_text import to_json
from fleettree.formats.yaml_reading import parse
from fleettree.rendering.scope import Facts
from fleettree.templating.go.templates import render

VALUES = {
    "name": "Edge One",
    "tricky": ["y", "1e3", "089", "", "a: b", "plain"],
    "map": {"b": "2", "a": {"c": True}},
}
EXPRESSIONS = [
    '{{ .name | lower | replace " " "-" | trunc 6 | quote }}',
    "{{ toYaml .tricky }}",
    "{{ toYaml .map | nindent 2 }}",
    '{{ index . "missing" | toString }} {{ index . "missing" | toJson }}',
    '{{ index . "missing" | default 3 }}',
    '{{ (fromYaml "a: 12345678").a }} {{ fromYaml "a: 12345678" | toYaml }}',
    '{{ (fromJson "{\\"a\\": 2}").a }}',
    '{{ fromYaml "a: y" | toJson }} {{ fromYamlArray "[1, x]" }}',
    "{{ range $key, $value := .map }}{{ $key }}={{ $value }};{{ end }}",
    '{{ printf "%s-%03d-%v" .name 7 .tricky }} {{ print 1 2 "a" }}',
    '{{ semverCompare ">=1.30" "v1.31.2" }} {{ (semver "1.2.3").Minor }}',
    '{{ .name | b64enc }} {{ .name | sha256sum | trunc 8 }} {{ regexReplaceAll "[aeiou]" .name "_" }}',
    '{{ define "x" }}<{{ . }}>{{ end }}{{- if and .name (not false) -}} {{ template "x" 1 }} {{- end }}',
    '{{ merge (dict "a" 1) .map | toJson }} {{ dig "a" "c" "no" .map }}',
    '{{ eq (index . "missing") "x" }} {{ ne (index . "missing") 1 }} {{ index . "missing" | eq "x" }}',
    '{{ eq (index . "missing") (index . "absent") }} {{ eq .name "a" (index . "missing") "Edge One" }}',
    "{{ add 1 2 | mul 3 }} {{ until 3 }}",
]


def test_templates_give_what_helm_gives(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: oracle, version: 1.0.0}")
    (tmp_path / "values.yaml").write_text(to_json({"data": VALUES, "texts": EXPRESSIONS}))
    (tmp_path / "templates" / "out.yaml").write_text(
        "results:\n{{ range .Values.texts }}- {{ tpl . $.Values.data | toJson }}\n{{ end }}"
    )
    output = subprocess.check_output([programs.find("helm"), "template", tmp_path], text=True)
    assert [render(each, VALUES) for each in EXPRESSIONS] == parse(output, "helm")[0].value["results"]


@pytest.mark.parametrize(
    "function", ["env", "expandenv", "getHostByName", "now", "randInt", "genCA", "uuidv4"]
)
def test_functions_that_vary_between_runs_are_refused_by_name(function):
    with pytest.raises(BadInput, match=f"{function}.*left out"):
        render(f"{{{{ {function} }}}}", {})


@pytest.mark.parametrize(
    "text",
    [
        '{{ repeat 9999999999 "ab" }}',
        "{{ until 9999999999 }}",
        '{{ $x := "ab" }}{{ range until 60 }}{{ $x = print $x $x }}{{ end }}',
        '{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}',
        '{{ $d := dict }}{{ set $d "a" $d }}',
        "{{ .name.upper }}",
        "{{ .nmae }}",
        "{{ if }}",
    ],
)
def test_endless_or_faulty_templates_are_errors(text):
    with pytest.raises(BadInput, match="Go template"):
        render(text, VALUES)


def in_fresh_python(work, before, after=""):
    code = (
        f"import sys, pathlib; {before}\n"
        "from fleettree.loading.environments import load_environment\n"
        "from fleettree.planning.planner import make_plan\n"
        f"root = pathlib.Path.cwd(); make_plan(load_environment(root, root / 'stacks/dev')); {after}"
    )
    return subprocess.run([sys.executable, "-c", code], cwd=work.root, capture_output=True, text=True)


def profile(text, **more):
    release = {
        "name": "cni",
        "chart": "oci://r.example/cni",
        "valuesTexts": [{"content": text, "format": "go"} | more],
    }
    return document("fleettree.dev/v1", "Profile", "cni", spec={"allClusters": True, "releases": [release]})


@pytest.mark.parametrize("secret", [False, True])
def test_a_missing_library_is_named_with_the_way_to_install_it(work, secret):
    work.put(cluster("a"), profile("name: {{ .Cluster.metadata.name }}", secret=secret))
    assert 'pip install ".[go-templates]"' in in_fresh_python(work, "sys.modules['gotpl'] = None").stderr


def test_a_native_fleet_loads_neither_importers_nor_the_library(work):
    work.put(cluster("a"), profile("plain: true"))
    loaded = in_fresh_python(work, "", "print(*sys.modules)").stdout.split()
    assert "fleettree.planning.planner" in loaded
    assert not {"gotpl", "fleettree.importers.foreign", "fleettree.importers.sveltos"} & set(loaded)


def test_a_cluster_that_the_fleet_creates_is_read_live(work):
    declared = document("cluster.x-k8s.io/v1beta2", "Cluster", "a", "default", spec={"pods": ["10.0.0.0/16"]})
    documents = (
        cluster("a", spec={"manifests": [{"objects": [declared]}]}),
        profile("{host: {{ .Cluster.spec.endpoint.host }}, pods: {{ index .Cluster.spec.pods 0 }} }"),
    )
    offline = work.plan(*documents)
    assert offline.clusters["a"].profiles[0].awaits_cluster
    assert leaves(offline, "a")["cni"].body["values"] == {
        "host": "known-after-apply.cluster.live.spec.endpoint.host",
        "pods": "10.0.0.0/16",
    }
    live = declared | {"spec": declared["spec"] | {"endpoint": {"host": "a.example"}}}
    online = work.plan(*documents, facts=Facts(live_cluster=lambda _: live))
    assert not online.clusters["a"].profiles[0].awaits_cluster
    assert leaves(online, "a")["cni"].body["values"]["host"] == "a.example"


def test_objects_that_cannot_be_named_before_their_cluster_exists_are_refused(work):
    declared = document("cluster.x-k8s.io/v1beta2", "Cluster", "a", "default")
    namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: {{ . }} }}"
    text = "{{ range .Cluster.spec.zones }}" + namespace + "{{ end }}"
    spec = {"allClusters": True, "manifests": [{"content": text, "format": "go"}]}
    zones, defined = (
        document("fleettree.dev/v1", "Profile", "zones", spec=spec),
        {"manifests": [{"objects": [declared]}]},
    )
    assert "goContext.Cluster" in work.refusal(cluster("a", spec=defined), zones)
    given = {"goContext": {"Cluster": {"spec": {"zones": ["east"]}}}}
    assert "east" in leaves(work.plan(cluster("a", spec=defined | given), zones), "a")
