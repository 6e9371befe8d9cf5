import pytest
from planning.fleets import (
    chart,
    cluster,
    config,
    contents,
    document,
    planned,
    profile,
    refusal,
    release,
    write,
)

from fleettree.errors import BadInput
from fleettree.runner.project import Project

TEMPLATE = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndata:\n  v: {{ vars.region }}\n"
FROM_FILE = profile("p", manifests=[{"path": "x.yaml.j2"}])


def test_a_missing_variable_names_its_file_line_and_clusters_once(tmp_path):
    fleet = cluster("a"), cluster("b", vars={"region": "eu"}), cluster("c")
    [line] = refusal(tmp_path, *fleet, FROM_FILE, files={"x.yaml.j2": TEMPLATE}).splitlines()
    assert line.startswith("x.yaml.j2:5: ")
    assert "region" in line
    assert line.endswith("(clusters a, c)")


def test_errors_of_loading_and_planning_come_together(tmp_path):
    documents = (
        cluster("a", providers=["aws"]),
        FROM_FILE,
        profile("q", teir=1),
        profile("r", dependsOn=["net"]),
    )
    write(tmp_path, *documents, files={"stacks/dev/broken.yaml": "a: [\n"})
    with pytest.raises(BadInput) as raised:
        Project(tmp_path, "dev").plan()
    for words in ("broken.yaml:", "teir", "no Provider aws", "depends on net", "x.yaml.j2 matches no"):
        assert words in str(raised.value)
    assert all(problem.location.line for problem in raised.value.problems)


def test_emptiness_must_be_declared(tmp_path):
    files = {"x.yaml.j2": "{% if false %}{% endif %}"}
    assert "allowEmpty" in refusal(tmp_path, cluster("a"), FROM_FILE, files=files)
    declared = profile("p", manifests=[{"path": "x.yaml.j2", "allowEmpty": True}])
    assert list(planned(tmp_path, cluster("a"), declared).leaves()) == []


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([cluster("a"), cluster("b", connection={"context": "a"})], "a and b have the same connection"),
        ([cluster("a"), cluster("b", previousNames=["a"])], "a cannot be a previous name of b"),
        ([document("Cluster", "a", {}), profile("p", config("x"))], "has no connection"),
        ([cluster("a" * 64)], "must fit in a label"),
        ([cluster("a"), profile("p", config("x/y"))], "neither '/' nor '%'"),
        ([cluster("a"), profile("p", config("x" * 254))], "1 to 253 characters"),
        ([cluster("a"), profile("p", releases=[release("x" * 54)])], "at most 53"),
        ([cluster("a"), profile("p", releases=[release(namespace="Apps")])], "cannot name a namespace"),
        ([cluster("a"), profile("p", releases=[release(needs=["db"])])], "db, which is not a release here"),
        ([cluster("a"), profile("p", releases=[release(chart="nowhere")])], "there is no chart at nowhere"),
        ([cluster("a"), profile("p", config("x", v="1"), config("x", v="2"))], "Remove one"),
        (
            [cluster("a"), profile("p", ignore=[{"paths": ["spec.replicas"]}], **contents(config("x")))],
            "JSON Pointer",
        ),
    ],
)
def test_bad_input_is_refused_with_its_place(tmp_path, documents, words):
    message = refusal(tmp_path, *documents, files=chart())
    assert words in message
    assert message.startswith("stacks/dev/fleet.yaml:")


def test_the_management_cluster_must_be_named_once_it_is_used(tmp_path):
    assert "no `management`" in refusal(tmp_path, cluster("a", **contents(config("x"))), management=None)


def test_an_empty_file_of_documents_is_named_but_one_with_a_comment_is_not(tmp_path):
    files = {"stacks/dev/exported.yaml": "\n", "stacks/dev/later.yaml": "# none yet\n"}
    [warning] = planned(tmp_path, cluster("a"), files=files).warnings
    assert warning.location.file == "stacks/dev/exported.yaml" and "is empty" in warning.message
