"""The day-2 guide's commands, run as they are written."""

import os
import re
import signal

from reports.commands import commit

from fleettree import programs
from fleettree.formats.json_text import to_yaml
from support.documents import cluster, deployment, document, manifest
from support.projects import REPOSITORY

CANARY = {"ring": "canary"}


class Guide:
    """`web` stands for the fleet's unique name."""

    def __init__(self, fleet):
        text = re.sub(r"\bweb\b", fleet.name, (REPOSITORY / "docs/day-2.md").read_text())
        self._fleet = fleet
        self.unread = [
            (section.partition("\n")[0], block)
            for section in text.split("\n## ")[1:]
            for block in re.findall(r"(?ms)^```(?:sh|yaml)\n(.*?)^```", section)
        ]

    def read(self, heading):
        found, block = self.unread.pop(0)
        assert found == heading
        return block

    def follow(self, heading, **variables):
        own = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        own |= {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "KUBECONFIG": "kubeconfig",
            "PATH": f"{self._fleet.variables['PATH']}{os.pathsep}{programs.find('helm').parent}",
        }
        return self._fleet.run("bash", "-eo", "pipefail", "-c", self.read(heading), **own | variables)


def start_project(fleet):
    workload = deployment(fleet.name, fleet.name, image="app:{{ .Values.tag }}")
    workload["spec"]["template"]["spec"]["volumes"] = [
        {"name": "login", "secret": {"secretName": fleet.name}}
    ]
    fleet.chart(fleet.name, workload)
    for environment in ("staging", "prod"):
        fleet.file(f"stacks/{environment}/fleet.yaml", to_yaml(document("Fleet", environment)))
        fleet.share_secrets_provider(environment)
    fleet.file("stacks/staging/edge-1.yaml", to_yaml(cluster("edge-1", labels=CANARY)))
    fleet.file("stacks/prod/edge-2.yaml", to_yaml(cluster("edge-2", labels=CANARY)))
    fleet.file("stacks/prod/hub.yaml", to_yaml(cluster("hub", "management")))
    fleet.file(".gitignore", "/state\n/tmp\n/pulumi-home\n__pycache__\n")
    commit(fleet.root)
    return workload


def test_the_guide_does_what_it_says(fleet, edge1, edge2, management):
    t, guide, web = fleet.name, Guide(fleet), start_project(fleet)
    staging, prod = (fleet.root / f"stacks/{each}/{t}.yaml" for each in ("staging", "prod"))
    secret = manifest("v1", "Secret", t, t)

    def pods(plane):
        return plane.get(web)["spec"]["template"]

    def tag(plane):
        return pods(plane)["spec"]["containers"][0]["image"].rpartition(":")[2]

    edge1.helm(
        "install", t, str(fleet.root / "charts" / t), f"--namespace={t}", "--create-namespace", "--set=tag=1"
    )
    original = edge1.uids(web)
    guide.follow("Adopt a release")
    assert edge1.uids(web) == original
    assert len(edge1.revisions(t, t)) == 2

    staging.write_text(staging.read_text().replace('tag: "1"', 'tag: "2"'))
    commit(fleet.root)
    fleet.up("--stack=staging")
    assert tag(edge1) == "2"
    guide.follow("Roll back")
    assert tag(edge1) == "1"

    assert "is left for a later wave (cluster hub)" in guide.follow("Promote")
    assert tag(edge2) == "1"
    assert management.lacks(web)
    guide.follow("Promote")
    assert tag(management) == "1"

    staging.write_text(staging.read_text() + guide.read("Rotate a secret"))
    before = pods(edge1)
    guide.follow("Rotate a secret", NEW_PASSWORD="correct horse")
    assert edge1.get(secret)["data"] == {"password": "Y29ycmVjdCBob3JzZQ=="}
    assert pods(edge1) != before

    guide.follow("Move a cluster")
    assert edge1.uids(web) == original
    assert edge1.lacks(secret), "prod's profile has none"

    prod.write_text(prod.read_text().replace('tag: "1"', "tag: never-ready"))
    kill_while_it_waits(fleet)
    prod.write_text(prod.read_text().replace("never-ready", '"3"'))
    guide.follow("Get a stuck run going")
    assert [tag(each) for each in (edge1, edge2, management)] == ["3"] * 3
    assert edge1.uids(web) == original
    assert guide.unread == []


def kill_while_it_waits(fleet):
    with fleet.start("fleettree", "up", "--yes", "--stack=prod") as run:
        assert any("waiting up to" in line for line in run.stdout)
        os.killpg(run.pid, signal.SIGKILL)
    assert list((fleet.root / "state/.pulumi/locks").rglob("*.json"))
