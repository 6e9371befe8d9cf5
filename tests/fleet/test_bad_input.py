"""Bad input and guards end a run before any write."""

from support.documents import cluster, config_map, document, profile


def test_all_errors_are_shown_together_and_nothing_is_written(fleet, edge1):
    t = fleet.name
    fleet.write(cluster("edge-1"), profile("addons", config_map(t)))
    fleet.up()
    before = edge1.uids(config_map(t))

    fleet.file("misspelt.yaml.j2", "# a comment\nname: {{ cluster.nmae }}\n")
    fleet.file("empty.yaml.j2", "{% if false %}a: b{% endif %}\n")
    fleet.file("stacks/dev/broken.yaml", "a: b\n  c: [\n")
    paths = [{"path": each} for each in ("misspelt.yaml.j2", "empty.yaml.j2", "nowhere/*.yaml")]
    unknown = document("Profile", "typo", clusterSelectr={})
    fleet.write(
        cluster("edge-1"), cluster("edge-9"), profile("other", config_map(f"{t}-b"), manifests=paths), unknown
    )
    with edge1.writes() as writes:
        results = fleet.up(code="failure"), fleet.cli("up", "--yes", code=1)
    for result in results:
        for expected in (
            "misspelt.yaml.j2:2:",
            "(clusters edge-1, edge-9)",
            "empty.yaml.j2 holds no object",
            "nowhere/*.yaml matches no",
            "stacks/dev/broken.yaml:2:",
            "spec.clusterSelectr: unknown field",
            "has no context 'edge-9'",
        ):
            assert expected in result
    assert writes == [] and edge1.uids(config_map(t)) == before


def test_too_many_deletions_and_an_empty_inventory_are_refused(fleet, edge1, edge2):
    objects = config_map(fleet.name), config_map(f"{fleet.name}-b")
    fleet.write(cluster("edge-1"), cluster("edge-2"), profile("addons", *objects))
    fleet.up()
    before = edge1.uids(*objects), edge2.uids(*objects)

    fleet.write(profile("addons", *objects), maxDeletions=3)
    result = fleet.up("--continue-on-error", code="failure")
    assert (
        "would delete 4 objects and releases, and maxDeletions allows 3" in result
        and "inventory is empty" in result
    )
    assert "pass --yes" in fleet.cli("up", code=1, FLEETTREE_ALLOW_DELETIONS="4")
    assert (edge1.uids(*objects), edge2.uids(*objects)) == before

    fleet.up(FLEETTREE_ALLOW_DELETIONS="4")
    assert edge1.lacks(*objects) and edge2.lacks(*objects)
