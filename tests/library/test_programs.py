"""Programs that declare a fleet in Python, under the real engine."""

import json
import shutil

import yaml

from support.documents import cluster, config_map, document, profile
from support.projects import REPOSITORY

EXAMPLES = REPOSITORY / "examples"
PROGRAM = """
import pulumi
from stand_in import CloudCluster
from fleettree import Cluster, Fleet, Profile

cloud = CloudCluster("edge-1", kubeconfig_file={file!r})
edge = Cluster("edge-1", kubeconfig=cloud.kubeconfig, context="edge-1")
other = Cluster("edge-2", connection=dict(kubeconfig="kubeconfig", context="edge-2"))
addons = Profile("addons", all_clusters=True, manifests=[dict(objects={objects!r})])
Fleet("dev", clusters=[edge, other], profiles=[addons])
CloudCluster("own", kubeconfig_file="Pulumi.yaml", opts=edge.child_options())
pulumi.export("edge-1", edge.urn)
"""


def retire_edge1(fleet):
    urn = fleet.pulumi("stack", "output", "edge-1").stdout.strip()
    return fleet.destroy("--target", urn, "--target-dependents")


def up_without_the_kubeconfig(fleet):
    """Not `fleet.up`, because Pulumi prints a traceback for the stand-in's error."""
    run = fleet.start("pulumi", "up", "--yes", "--skip-preview", "--continue-on-error")
    shown = "".join(run.communicate(timeout=120))
    assert run.returncode and "edge-1 is left as it is" in shown, shown
    assert "a bug in fleettree" not in shown and "malformed" not in shown, shown
    return shown


def test_a_short_program_makes_two_clusters_and_retires_one(fleet, edge1, edge2):
    program = (EXAMPLES / "two_clusters/__main__.py").read_text()
    assert len(program.splitlines()) < 30
    fleet.file("__main__.py", program)
    fleet.variables["KUBECONFIG"] = str(fleet.root / "kubeconfig")
    info = config_map(f"{fleet.name}-info", cluster="{{ cluster.name }}")
    fleet.up()
    assert edge1.get(info)["data"] == {"cluster": "edge-1"}
    survivor = edge2.uids(info)

    retire_edge1(fleet)
    assert edge1.lacks(info)
    assert edge2.uids(info) == survivor

    shutil.copy(REPOSITORY / "__main__.py", fleet.root)
    documents = document("Cluster", "edge-2", connection={"context": "edge-2"}), profile("addons", info)
    fleet.write(*documents, management=None, deleteTimeout="5m", granularity="profile")
    with edge2.writes() as writes:
        fleet.up("--expect-no-changes")
        fleet.write(cluster("edge-2"), profile("addons", info), delivery="pulumi-kubernetes")
        assert "this stack was made with delivery: guarded" in fleet.up(code="failure")
    assert writes == []


def test_a_kubeconfig_from_another_resource_comes_up_rotates_and_stays_secret(fleet, edge1, edge2):
    shutil.copytree(EXAMPLES / "kubeconfig_from_a_resource", fleet.root, dirs_exist_ok=True)
    kubeconfig = (fleet.root / "kubeconfig").read_text()
    info, later = config_map(f"{fleet.name}-info"), config_map(f"{fleet.name}-later")
    shown = fleet.pulumi("preview", "--diff").text
    assert f"ConfigMap/default/{fleet.name}-info" in shown
    shown += fleet.up("--diff").text
    before = edge1.uids(info)
    carriers = [each for each in fleet.resources() if "kubeconfigs" in each.get("inputs", {})]
    assert carriers
    assert all(any("dynamic" in urn for urn in each["dependencies"]) for each in carriers)

    fleet.file("rotated", f"{kubeconfig}\n# the second issue\n")
    fleet.file("__main__.py", PROGRAM.format(file="rotated", objects=[info]))
    with edge1.writes() as writes:
        shown += fleet.up("--diff").text
    assert writes.deleted == [] and edge1.uids(info) == before
    state = json.loads(fleet.pulumi("stack", "export", "--show-secrets").stdout)["deployment"]["resources"]
    stored = [each["inputs"]["kubeconfigs"] for each in state if "kubeconfigs" in each.get("inputs", {})]
    assert stored and all("the second issue" in json.dumps(each) for each in stored)

    fleet.file("__main__.py", PROGRAM.format(file="missing", objects=[later]))
    with edge1.writes() as writes:
        failed = up_without_the_kubeconfig(fleet)
    assert writes == [] and edge1.uids(info) == before
    survivor = edge2.uids(later)
    assert edge2.lacks(info)

    retired = retire_edge1(fleet).text
    assert retired.index("own deleted") < retired.index("-info deleting")
    assert edge1.lacks(info) and edge2.uids(later) == survivor

    files = [
        each
        for each in fleet.root.rglob("*")
        if each.is_file() and each.name not in ("kubeconfig", "rotated")
    ]
    everything = shown + failed + retired + "".join(each.read_text(errors="replace") for each in files)
    for credential in credentials_in(kubeconfig):
        assert credential not in everything


def test_a_new_cluster_whose_kubeconfig_fails_is_not_looked_for_elsewhere(fleet, edge1, edge2):
    shutil.copytree(EXAMPLES / "kubeconfig_from_a_resource", fleet.root, dirs_exist_ok=True)
    info = config_map(f"{fleet.name}-info")
    fleet.variables["KUBECONFIG"] = str(fleet.root / "kubeconfig")
    fleet.file("__main__.py", PROGRAM.format(file="missing", objects=[info]))
    with edge1.writes() as writes:
        up_without_the_kubeconfig(fleet)
    assert writes == [] and edge2.uids(info)


def credentials_in(kubeconfig):
    found = [value[-60:] for user in yaml.safe_load(kubeconfig)["users"] for value in user["user"].values()]
    assert found
    return found
