from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from planning.fleets import cluster, config, contents, leaves, profile

from fleettree.documents.environment import Environment
from fleettree.documents.specs import Cluster, Fleet, Profile, Rollout
from fleettree.planning.planner import make_plan
from fleettree.planning.selection import waves_of
from fleettree.reports.review.entries import Action
from fleettree.reports.review.leaf_changes import LeafChanges

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
FLEET = Fleet.model_validate({"metadata": {"name": "dev"}, "spec": {"management": {"context": "hub"}}})
zones = st.sampled_from(["east", "west"])
clusters = st.dictionaries(st.sampled_from("abcd"), zones)
wishes = st.tuples(
    zones, st.sets(st.sampled_from("xyz"), min_size=1), st.sampled_from(["cluster", "management"])
)
profiles = st.dictionaries(st.sampled_from("pqr"), wishes)


def plan_of(zone_of, wish_of):
    def wishing(name, zone, objects, target):
        return profile(name, on={"zone": zone}, **contents(*map(config, sorted(objects)), target=target))

    environment = Environment(
        root=Path(),
        fleet=FLEET,
        clusters={
            name: Cluster.model_validate(cluster(name, {"zone": zone})) for name, zone in zone_of.items()
        },
        profiles={name: Profile.model_validate(wishing(name, *wish)) for name, wish in wish_of.items()},
    )
    return make_plan(environment)


def objects(ids):
    return {(each.cluster, each.ref) for each in ids}


@quick
@given(clusters, profiles)
def test_each_wanted_object_has_one_leaf_for_each_cluster_that_wants_it(zone_of, wish_of):
    wanted = {
        (name, target, each)
        for name, own_zone in zone_of.items()
        for zone, names, target in wish_of.values()
        for each in names
        if zone == own_zone
    }
    ids = [leaf.id for leaf in leaves(plan_of(zone_of, wish_of))]
    assert sorted((each.owner.name, each.target, each.ref.name) for each in ids) == sorted(wanted)


@quick
@given(clusters, profiles, clusters, profiles)
def test_exactly_the_objects_that_nobody_wants_any_more_are_deleted(zones_then, then, zones_now, now):
    before, after = plan_of(zones_then, then), plan_of(zones_now, now)
    unwanted = objects(leaf.id for leaf in leaves(before)) - objects(leaf.id for leaf in leaves(after))
    entries = LeafChanges(before, after, None).entries
    assert objects(each.leaf for each in entries if each.statement.action is Action.DELETE) == unwanted


@quick
@given(clusters, st.integers(1, 4))
def test_waves_hold_each_cluster_once_with_the_canaries_first(zone_of, size):
    rollout = Rollout.model_validate({"waves": [{"matchLabels": {"zone": "west"}}], "maxUpdate": size})
    waves = waves_of(rollout, list(plan_of(zone_of, {}).environment.clusters.values()))
    assert [name for wave in waves for name in wave] == sorted(
        zone_of, key=lambda name: zone_of[name] != "west"
    )
    assert all(0 < len(wave) <= size and len({zone_of[name] for name in wave}) == 1 for wave in waves)
