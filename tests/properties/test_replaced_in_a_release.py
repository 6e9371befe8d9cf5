"""A stranger replaces one of a release's objects, and the release is updated before it is removed."""

import pytest

from support.documents import cluster, config_map, profile, release


@pytest.mark.parametrize("upgraded", [False, True], ids=["cluster renamed", "values changed"])
def test_a_strangers_copy_does_not_become_the_releases(fleet, edge1, upgraded):
    own, replaced = config_map(f"{fleet.name}-own"), config_map(f"{fleet.name}-replaced")
    app = release(fleet.name, fleet.chart("app", own, replaced))
    fleet.write(cluster("edge-1"), profile("core", releases=[app]))
    fleet.up()
    marks = {key: edge1.get(replaced)["metadata"][key] for key in ("labels", "annotations")}
    edge1.delete(replaced)
    copy = edge1.create({**replaced, "metadata": replaced["metadata"] | marks, "data": {"key": "theirs"}})

    renamed = cluster("renamed", "edge-1", previousNames=["edge-1"])
    fleet.write(renamed, profile("core", releases=[app | {"values": {"new": 1}} if upgraded else app]))
    result = fleet.up(code="failure" if upgraded else 0)
    assert ("is not this fleet's" in result) == upgraded
    fleet.destroy()

    assert edge1.lacks(own)
    assert edge1.uids(replaced) == [copy]
    assert edge1.get(replaced)["data"] == {"key": "theirs"}
