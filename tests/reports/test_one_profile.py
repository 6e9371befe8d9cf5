"""`--profile` in the commands that read the files."""

import pytest
from planning.fleets import write
from reports.commands import commit, data, invoke, output

from fleettree.errors import FleetError
from support.documents import cluster, config_map, profile


@pytest.fixture
def root(tmp_path):
    write(
        tmp_path, cluster("edge"), profile("mine", config_map("mine")), profile("other", config_map("other"))
    )
    return tmp_path


@pytest.mark.parametrize("command", [["render"], ["tree"], ["why", "edge"], ["plan"]])
def test_a_report_has_only_the_named_profile(root, command):
    text = output(root, *command, "--profile=mine").partition("if it is retired")[0]

    assert "mine" in text
    assert "other" not in text


def test_a_plan_refuses_only_for_what_the_named_profile_would_do(root):
    commit(root)
    write(root, cluster("edge"), profile("mine", config_map("mine", key="new")), maxDeletions=0)

    assert data(root, "plan", "--profile=mine")["refusals"] == []
    assert len(data(root, "plan", "--profile=other")["refusals"]) == 1


@pytest.mark.parametrize("name", ["misspelt", ""])
def test_an_unknown_profile_is_an_error(root, name):
    with pytest.raises(FleetError, match="There are: mine, other"):
        invoke(root, "render", f"--profile={name}")
