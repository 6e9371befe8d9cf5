import pytest
from importers.workspace import cluster, leaves

from fleettree.cli.importing import convert
from fleettree.errors import BadInput, Refused

HELMFILE = """
repositories:
  - {name: ex, url: https://charts.example}
  - {name: reg, url: r.example/charts, oci: true}
helmDefaults: {kubeContext: edge, wait: true, timeout: 600}
releases:
  - name: web
    namespace: apps
    chart: ex/web
    version: 1.2.3
    needs: [edge/data/db]
    values: [web.yaml, {replicas: 2}]
    set: [{name: 'a.b\\.c', value: "7"}, {name: tag, value: "1.10"}]
  - {name: db, namespace: data, chart: reg/db, wait: false}
  - {name: old, chart: ex/old, installed: false}
  - {name: local, chart: ./charts/local, kubeContext: other}
"""


@pytest.fixture
def converted(work, monkeypatch):
    monkeypatch.chdir(work.root)
    work.write("cluster/web.yaml", "{replicas: 1, image: web}")
    work.write("cluster/charts/local/Chart.yaml", "{apiVersion: v2, name: local, version: 1.0.0}")

    def run(text):
        work.write("cluster/helmfile.yaml", text)
        convert([work.root / "cluster" / "helmfile.yaml"], work.directory / "cluster.yaml")

    return run


def test_a_helmfile_becomes_clusters_and_profiles(work, converted):
    converted(HELMFILE)
    plan = work.plan()
    db, web = leaves(plan, "edge").values()
    assert web.body["values"] == {"replicas": 2, "image": "web", "a": {"b.c": 7}, "tag": "1.10"}
    assert (web.body["version"], web.body["wait"], web.body["timeout"], web.needs) == (
        "1.2.3",
        True,
        "600s",
        (db.id,),
    )
    assert (db.body["chart"], db.body["wait"]) == ("oci://r.example/charts/db", False)
    assert leaves(plan, "other")["local"].body["chart"] == "cluster/charts/local"


def test_releases_without_a_context_go_by_label(work, converted):
    converted("releases: [{name: local, chart: ./charts/local}]")
    plan = work.plan(cluster("a", helmfile="cluster"), cluster("b"))
    assert (list(leaves(plan, "a")), list(leaves(plan, "b"))) == (["local"], [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("releases: [{name: a, chart: ./a, hooks: [{command: x}]}]", "hooks: not supported"),
        ("releases: [{name: a, chart: ./a, valuse: []}]", "did you mean values"),
        ("releases: [{name: a, chart: ./a, values: [a.yaml.gotmpl]}]", "helmfile build"),
        ("releases: [{name: '{{ .Values.x }}', chart: ./a}]", "helmfile build"),
        ("releases:\n{{ range .Values.x }}\n- name: a\n{{ end }}", "helmfile build"),
        ("environments: {dev: {}}\n---\nreleases: []", "helmfile build"),
    ],
)
def test_what_needs_helmfile_itself_is_refused(converted, text, words):
    with pytest.raises(BadInput, match=words):
        converted(text)


def test_an_existing_file_is_not_overwritten(converted):
    converted(HELMFILE)
    with pytest.raises(Refused, match="exists"):
        converted(HELMFILE)
