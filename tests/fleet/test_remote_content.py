"""Content that is not in the project goes onto a cluster, and comes off again."""

import shutil

from fleettree import programs
from fleettree.formats.json_text import to_yaml
from support.chart_servers import ChartRepository, packaged
from support.documents import cluster, config_map, profile, release
from support.repositories import Repository


def test_a_locked_dependency_and_a_manifest_from_git_go_on_and_come_off_with_no_server(
    fleet, edge1, tmp_path
):
    t = fleet.name
    from_git, from_dependency, stranger = (config_map(f"{t}-{name}") for name in ("git", "inner", "theirs"))
    edge1.create(stranger)
    theirs = edge1.uids(stranger)
    fleet.variables["PATH"] += f":{programs.bin_directory()}"
    fleet.variables["FLEETTREE_CACHE"] = str(tmp_path / "cache")
    repository = Repository(tmp_path / "upstream")
    repository.commit({"app/a.yaml": to_yaml(from_git)})
    with ChartRepository() as server:
        server.publish(packaged("inner", "1.0.0", {"templates/a.yaml": to_yaml(from_dependency)}))
        dependency = {"name": "inner", "version": "^1.0.0", "repository": f"http://{server.address}"}
        metadata = {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": [dependency]}
        fleet.file("wrapper/Chart.yaml", to_yaml(metadata))
        manifests = [{"git": repository.at(), "path": "app"}]
        fleet.write(
            cluster("edge-1"), profile("addons", manifests=manifests, releases=[release(t, "wrapper")])
        )
        fleet.cli("lock")
    shutil.rmtree(repository.folder)

    fleet.up()
    assert len(edge1.uids(from_git, from_dependency)) == 2

    shutil.rmtree(tmp_path / "cache")  # removal needs neither the sources nor their copies
    fleet.destroy()
    assert edge1.lacks(from_git, from_dependency)
    assert edge1.uids(stranger) == theirs
