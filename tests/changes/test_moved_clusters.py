"""A Cluster document that goes to another environment is not a retirement."""

import pytest
from reports.commands import commit, data

from fleettree.formats.json_text import to_yaml
from support.documents import cluster, config_map, connection, document, profile

ADDONS = profile("addons", config_map("cni"))
EDGE = cluster("edge-1")


def write(root, environment, *documents, **spec):
    (root / "stacks" / environment).mkdir(parents=True, exist_ok=True)
    everything = document("Fleet", environment, **spec), ADDONS, *documents
    (root / "stacks" / environment / "fleet.yaml").write_text("---\n".join(map(to_yaml, everything)))


@pytest.fixture
def root(tmp_path):
    """edge-1 has just left staging."""
    (tmp_path / "Pulumi.yaml").write_text("name: moves\nruntime: python\n")
    write(tmp_path, "staging", EDGE)
    write(tmp_path, "prod")
    commit(tmp_path)
    write(tmp_path, "staging")
    return tmp_path


def refusals(root):
    return data(root, "plan", "--stack=staging")["refusals"]


@pytest.mark.parametrize("name", ["edge-1", "renamed"])
def test_plan_refuses_and_names_the_command(root, name):
    write(root, "prod", cluster(name, "edge-1"))

    [refusal] = refusals(root)

    assert f"fleettree move {name} --to prod" in refusal


def test_plan_refuses_if_the_management_cluster_leaves_with_the_cluster(root):
    member = document("Cluster", "member", connection={"secretRef": {"name": "member"}})
    write(root, "staging", member, management=connection("management"))
    commit(root)
    write(root, "staging")
    write(root, "prod", member, management=connection("management"))

    [refusal] = refusals(root)

    assert "fleettree move member --to prod" in refusal


def test_a_namesake_with_another_connection_is_another_cluster(root):
    write(root, "prod", cluster("edge-1", "elsewhere"))

    assert refusals(root) == []


def test_a_rename_within_the_environment_is_no_move(root):
    write(root, "staging", cluster("renamed", "edge-1"))
    write(root, "prod", EDGE)

    assert refusals(root) == []


@pytest.mark.parametrize(("name", "refused"), [("edge-1", True), ("another", False)])
def test_a_file_that_cannot_be_read_counts_if_it_names_the_cluster(root, name, refused):
    (root / "stacks/prod/broken.yaml").write_text(to_yaml(cluster(name)) + " oops: [\n")

    assert bool(refusals(root)) == refused
