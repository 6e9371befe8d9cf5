import subprocess

import pytest

from fleettree.demo import report
from fleettree.demo.moments import Moment
from fleettree.demo.scenarios import SCENARIOS
from fleettree.demo.story import Story
from fleettree.errors import FleetError


@pytest.mark.installed
def test_the_demo_holds_whatever_the_environment_names_and_leaves_nothing(shell, tmp_path):
    temporary, backend = tmp_path / "temporary", tmp_path / "users-backend"
    temporary.mkdir()
    backend.mkdir()
    shell.variables = shell.variables | {
        "TMPDIR": str(temporary),
        "PULUMI_BACKEND_URL": f"file://{backend}",
        "PULUMI_CONFIG_PASSPHRASE_FILE": str(tmp_path / "missing"),
        "PULUMI_STACK": "prod",
        "FLEETTREE_DETACH": "edge-1",
    }

    output = shell.run("fleettree demo")

    assert output.count("Reported:") == 5 and "FAILED" not in output
    assert not list(backend.iterdir()) and not list(temporary.glob("fleettree-*"))
    assert not processes_in(temporary)


def test_no_scenario_passes_on_servers_where_nothing_happened(capsys):
    verdicts = [judge(Story(*[Moment({}, [], "")] * 7)) for judge in SCENARIOS]

    with pytest.raises(FleetError) as failure:
        report(verdicts)

    assert all(each.title in str(failure.value) for each in verdicts)
    assert "as promised" not in capsys.readouterr().out


def processes_in(folder):
    listed = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in listed.splitlines() if str(folder) in line]
