"""`destroy --profile`, through Pulumi. The day-2 guide's test has `up --profile` and `--through-wave`."""

from support.documents import cluster, config_map, namespace, profile, release


def test_destroy_takes_one_profile_and_leaves_the_namespace_that_another_needs(fleet, edge1):
    t = fleet.name
    going, staying = config_map("going", t), config_map("staying", t)
    profiles = [
        profile(name, releases=[release(name, fleet.chart(name, each), t)])
        for name, each in (("a", going), ("b", staying))
    ]
    fleet.write(cluster("edge-1"), *profiles, maxDeletions=0)
    fleet.up()
    before = edge1.uids(staying, namespace(t)), edge1.revisions("b", t)

    fleet.cli("destroy", "--yes", "--profile=a")

    assert edge1.lacks(going)
    assert (edge1.uids(staying, namespace(t)), edge1.revisions("b", t)) == before
    assert fleet.leaves() == [f"edge-1/cluster/helm.sh/Release/{t}/b"]


def test_destroy_takes_what_the_state_has_not_recorded_of_the_profile(fleet, edge1):
    recorded, unrecorded, staying = (config_map(f"{fleet.name}-{each}") for each in "abc")
    fleet.write(cluster("edge-1"), profile("a", recorded), profile("b", staying))
    fleet.up()
    fleet.pulumi("stack", "export", "--file=earlier.json")
    fleet.write(cluster("edge-1"), profile("a", recorded, unrecorded), profile("b", staying))
    fleet.up()
    before = edge1.uids(staying)
    fleet.pulumi("stack", "import", "--file=earlier.json")

    fleet.cli("destroy", "--yes", "--profile=a", "--delete-recovered")  # it searches, as after a kill

    assert edge1.lacks(recorded, unrecorded)
    assert edge1.uids(staying) == before
