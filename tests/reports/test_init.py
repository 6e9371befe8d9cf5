import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml
from reports.commands import data, invoke, output

from fleettree import programs
from fleettree.errors import Refused
from fleettree.starter import installed_from, write_project

REPOSITORY = Path(__file__).parents[2]


def test_a_new_fleet_is_the_repositorys_own_under_another_name(tmp_path):
    one, other = tmp_path / "one/My Fleet.x", tmp_path / "other/My Fleet.x"
    output(tmp_path, "init", str(one))
    write_project(other)
    names = [yaml.safe_load((each / "Pulumi.yaml").read_text())["name"] for each in (one, other)]
    assert names[0] != names[1]
    assert names[0].startswith("my-fleet-x-")
    for stack in ("dev", "staging", "prod"):
        assert data(one, "render", "-s", stack) == data(REPOSITORY, "render", "-s", stack)
    assert os.access(one / "plugins/pulumi-resource-fleettree", os.X_OK)
    assert ".fleettree/" in (one / ".gitignore").read_text()


def test_the_schema_that_editors_are_given_accepts_the_new_fleet(tmp_path):
    write_project(tmp_path)
    [(schema, patterns)] = json.loads((tmp_path / ".vscode/settings.json").read_text())[
        "yaml.schemas"
    ].items()
    validator = jsonschema.Draft7Validator(json.loads((tmp_path / schema).read_text()))
    documents = [each for file in tmp_path.glob(patterns[0]) for each in yaml.safe_load_all(file.read_text())]
    assert {each["kind"] for each in documents if validator.is_valid(each)} >= {"Fleet", "Cluster", "Profile"}
    assert all(map(validator.is_valid, documents))


@pytest.mark.parametrize("name", ["README.md", "templates"])
def test_init_writes_nothing_if_it_would_overwrite_something(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(Refused, match=name):
        invoke(tmp_path, "init", ".")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "mine")]


def test_the_github_workflow_passes_actionlint_and_plans_without_secrets(tmp_path):
    write_project(tmp_path, "github")
    file = tmp_path / ".github/workflows/fleet.yaml"
    done = subprocess.run([programs.find("actionlint"), file], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    jobs = yaml.safe_load(file.read_text())["jobs"]
    assert "secrets." not in json.dumps(jobs["plan"])
    assert not any("${{" in step.get("run", "") for job in jobs.values() for step in job["steps"])


def test_the_gitlab_jobs_are_sound_shell(tmp_path):
    write_project(tmp_path, "gitlab")
    jobs = yaml.safe_load((tmp_path / ".gitlab-ci.yml").read_text())
    scripts = {name: jobs[name]["script"] for name in ("plan", "up", "drift")}
    scripts |= {"up --refresh": jobs["repair"]["script"], "status": jobs[".on-clusters"]["after_script"]}
    for command, lines in scripts.items():
        script = "\n".join(lines)
        assert f"fleettree {command} " in script
        assert subprocess.run(["sh", "-n"], input=script, text=True).returncode == 0


@pytest.mark.parametrize(
    ("record", "address"),
    [
        (
            {"url": "https://example.com/f", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://example.com/f@abc",
        ),
        ({"url": "https://example.com/f.whl", "archive_info": {}}, "https://example.com/f.whl"),
        ({}, None),
    ],
)
def test_requirements_name_the_source_of_this_installation(tmp_path, monkeypatch, record, address):
    (tmp_path / "fleettree-1.dist-info").mkdir()
    (tmp_path / "fleettree-1.dist-info/METADATA").write_text("Name: fleettree\nVersion: 1\n")
    (tmp_path / "fleettree-1.dist-info/direct_url.json").write_text(json.dumps(record))
    monkeypatch.syspath_prepend(tmp_path)
    assert installed_from() == address
    write_project(tmp_path / "new")
    assert (tmp_path / "new/requirements.txt").read_text().startswith(f"fleettree @ {address or 'git+'}")
