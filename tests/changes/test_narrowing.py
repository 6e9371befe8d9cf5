"""`--profile` and `--through-wave`: all else is left as it is, and guards see only what the run would do."""

from dataclasses import replace

import pytest
from changes.fleets import changes_between, plan_of, told

from fleettree.changes.deployed import Deployed
from fleettree.changes.narrowing import Narrowing
from fleettree.changes.refusals import Allowances, refusals
from support.documents import cluster, config_map, namespace, profile, provider

EDGE = cluster("edge")
CANARY = cluster("canary", labels={"ring": "canary"})
WAVES = {"waves": [{"matchLabels": {"ring": "canary"}}]}
A, B, NEW_A, NEW_B = config_map("a"), config_map("b"), config_map("a", key="2"), config_map("b", key="2")


def only(*profiles, **more):
    return Narrowing(profiles=set(profiles), **more)


def run(before, after, narrowing, **fleet):
    return changes_between(plan_of(*before), plan_of(*after, **fleet), narrowing=narrowing)


def refused(changes):
    return " ".join(each.message for each in refusals(changes, Allowances()))


def in_namespace(name):
    return profile(name, manifests=[{"objects": [config_map(name, "shared")], "createNamespaces": True}])


def test_other_profiles_providers_and_retirements_are_left_and_not_counted():
    before = EDGE, cluster("old", protect=True), provider("infra", B), profile("a", A), profile("b", B)

    changes = run(
        before, [EDGE, profile("a", NEW_A), profile("c", config_map("c"))], only("a"), maxDeletions=0
    )

    assert told(changes) == ["updated a of edge"]
    assert refused(changes) == ""


def test_a_named_profile_that_has_left_the_documents_is_removed_and_counted():
    changes = run([EDGE, profile("a", A), profile("b", B)], [EDGE], only("a"), maxDeletions=0)

    assert told(changes) == ["deleted a of edge"]
    assert "would delete 1 objects" in refused(changes)


@pytest.mark.parametrize("named", ["a", "b"])
def test_an_object_that_passes_between_two_profiles_needs_both(named):
    before, after = [EDGE, profile("a", A), profile("b", B)], [EDGE, profile("a"), profile("b", A, B)]

    assert "passes from Profile a to Profile b" in refused(run(before, after, only(named)))
    assert refused(run(before, after, only("a", "b"))) == ""


def test_a_profile_does_not_go_ahead_of_one_that_it_depends_on():
    after = EDGE, profile("a", A), profile("b", B, dependsOn=["a"])

    assert "Profile b depends on Profile a" in refused(run([EDGE], after, only("b")))
    assert refused(run([EDGE, profile("a", NEW_A)], after, only("b"))) == ""


def test_a_namespace_that_nobody_declares_comes_with_the_profile_that_is_named():
    changes = run([EDGE], [EDGE, in_namespace("a"), in_namespace("b")], only("b"))

    assert told(changes) == ["created b of edge", "created shared of edge: if missing"]


def test_such_a_namespace_stays_with_the_profile_that_has_deployed_it():
    changes = run([EDGE, in_namespace("b")], [EDGE, in_namespace("a"), in_namespace("b")], only("a"))

    assert told(changes) == ["created a of edge"]


@pytest.mark.parametrize(
    ("before", "named", "expected"),
    [
        ([], "b", {"a": ["a"], "b": ["shared", "b"]}),
        ([in_namespace("a")], "a", {"a": ["shared", "a"], "b": ["b"]}),
    ],
)
def test_such_a_namespace_is_in_exactly_one_profile(before, named, expected):
    changes = run([EDGE, *before], [EDGE, in_namespace("a"), in_namespace("b")], only(named))

    parts = changes.plan.clusters["edge"].profiles
    assert {part.name: [leaf.id.ref.name for leaf in part.leaves] for part in parts} == expected


def test_a_namespace_that_another_profile_declares_is_left_to_that_one():
    after = EDGE, profile("a", namespace("shared")), profile("b", config_map("b", "shared"))

    assert told(run([EDGE], after, only("b"))) == ["created b of edge"]


@pytest.mark.parametrize(
    ("after", "why"),
    [
        ([cluster("new", "edge", previousNames=["edge"])], "its rename"),
        ([cluster("new", providers=["infra"]), provider("infra", B)], "its first run"),
    ],
)
def test_a_cluster_that_cannot_be_changed_in_part_is_left_with_a_warning(after, why):
    changes = run([EDGE, profile("a", A)], [*after, profile("a", NEW_A)], only("a"))

    assert told(changes) == []
    assert [why in each.message for each in changes.warnings] == [True]


def test_a_rename_that_failed_still_takes_a_run_for_all_profiles():
    profiles = profile("a", A), profile("b", B)
    before, after = (
        plan_of(EDGE, *profiles),
        plan_of(cluster("new", "edge", previousNames=["edge"]), *profiles),
    )
    deployed = replace(Deployed.of(after), leaves=Deployed.of(before).leaves)

    assert told(changes_between(before, after, deployed, narrowing=only("a"))) == []


def test_withdrawing_takes_the_named_profile_though_the_documents_want_it():
    fleet = EDGE, profile("a", A), profile("b", B)

    assert told(run(fleet, fleet, only("a", withdrawing=True))) == ["deleted a of edge"]


@pytest.mark.parametrize("other", [profile("b", B, dependsOn=["a"]), profile("b", A, B)])
def test_a_profile_is_not_withdrawn_from_under_another(other):
    fleet = EDGE, profile("a", A), other

    assert "Profile b" in refused(run(fleet, fleet, only("a", withdrawing=True)))


def test_later_waves_and_what_depends_on_them_wait_and_all_else_goes():
    def fleet(a, b, c):
        return (
            CANARY,
            EDGE,
            profile("a", *a, rollout=WAVES),
            profile("b", b, dependsOn=["a"]),
            profile("c", c),
        )

    dropped = config_map("dropped")
    before, after = fleet([A, dropped], B, config_map("c")), fleet([NEW_A], NEW_B, config_map("c", key="2"))

    first = [
        "deleted dropped of canary",
        *(f"updated {each} of canary" for each in "abc"),
        "updated c of edge",
    ]
    assert told(run(before, after, Narrowing(through_wave=1))) == first
    assert told(run(before, after, Narrowing(through_wave=2))) == told(run(before, after, Narrowing()))


def test_a_profile_that_is_renamed_keeps_its_objects_in_the_later_waves():
    before, after = ([CANARY, EDGE, profile(name, A, rollout=WAVES)] for name in ("old", "new"))

    changes = run(before, after, Narrowing(through_wave=1))

    assert (told(changes), refused(changes)) == ([], "")


def test_a_cluster_that_gets_a_new_name_in_a_later_wave_is_not_retired_yet():
    addons = profile("a", A, rollout=WAVES)

    changes = run([CANARY, EDGE, addons], [CANARY, cluster("new", "edge"), addons], Narrowing(through_wave=1))

    assert (told(changes), changes.retired) == ([], set())
