"""The steps that CI and the operator are given, run as they are written."""

import json
import re

import yaml

from fleettree import starter
from support.documents import cluster, config_map, profile, provider
from support.projects import REPOSITORY


def follow(fleet, steps, **options):
    for step in steps:
        result = fleet.run("bash", "-eo", "pipefail", "-c", step["run"].replace("prod", "dev"), **options)
    return result


def test_the_documented_matrix_removes_a_provider_after_its_cluster(fleet, management):
    [text] = re.findall(r"(?ms)^```yaml\n(jobs:.*?)^```", (REPOSITORY / "docs/ci.md").read_text())
    jobs = {name: job["steps"] for name, job in yaml.safe_load(text)["jobs"].items()}
    controller, outputs = config_map(f"{fleet.name}-controller"), fleet.root / "outputs"
    fleet.write(cluster("edge-1", providers=["infra"]), provider("infra", controller), shards=2)
    fleet.cli("up", "--yes")
    before = management.uids(controller)
    fleet.write(shards=2)

    follow(fleet, jobs["providers"], GITHUB_OUTPUT=str(outputs))
    assert "edge-1 still uses it" in follow(fleet, jobs["unused-providers"], code="failure")
    for stack in json.loads(outputs.read_text().removeprefix("shards=")):
        follow(fleet, jobs["shards"], STACK=stack)
    assert management.uids(controller) == before

    follow(fleet, jobs["unused-providers"])
    assert management.lacks(controller)


def test_the_nightly_job_repairs_drift_and_writes_the_status_page(fleet, tmp_path, edge1):
    starter.write_project(tmp_path / "new", "github")
    steps = yaml.safe_load((tmp_path / "new/.github/workflows/fleet.yaml").read_text())["jobs"]["clusters"][
        "steps"
    ]
    repair = [each for each in steps if "REPAIR_DRIFT == 'true'" in each.get("if", "")]
    status = [each for each in steps if each.get("id") == "status"]
    addon = config_map(fleet.name)
    fleet.write(cluster("edge-1"), profile("addons", addon))
    fleet.up()
    before = edge1.uids(addon)
    edge1.patch(addon, {"data": {"key": "by hand"}})

    follow(fleet, [*repair, *status], STACK="dev", RUNNER_TEMP=str(tmp_path))

    assert edge1.get(addon)["data"] == addon["data"]
    assert edge1.uids(addon) == before
    assert "edge-1" in (tmp_path / "dev.html").read_text()


def test_with_the_operators_settings_a_cluster_that_is_down_holds_up_no_repair(fleet, edge1, edge2):
    addon = config_map(fleet.name)
    fleet.write(cluster("edge-1"), cluster("edge-2"), profile("addons", addon))
    fleet.up()
    spec = yaml.safe_load(fleet.cli("shards", "--operator", "--repo=https://example.com/f").stdout)["spec"]
    variables = {
        name: each["literal"]["value"] for name, each in spec["envRefs"].items() if "literal" in each
    }
    edge1.patch(addon, {"data": {"key": "by hand"}})

    with edge2.stopped():
        result = fleet.up("--refresh", "--continue-on-error", **variables)

    assert "not refreshed" in result
    assert edge1.get(addon)["data"] == addon["data"]
