"""What stops a run for some profiles or waves, and the nearest thing that does not."""

from dataclasses import replace

import pytest
from changes.fleets import changes_between, plan_of, told

from fleettree.changes.deployed import Deployed
from fleettree.changes.narrowing import Narrowing, only_profiles
from fleettree.changes.refusals import Allowances, refusals
from fleettree.errors import FleetError
from fleettree.ownership.leaves import Owner
from support.documents import cluster, config_map, namespace, profile, provider

EDGE, OF_EDGE = cluster("edge"), Owner("cluster", "edge")
A, B, C = map(config_map, "abc")
PREREQUISITE, DEPENDENT, UNRELATED = profile("a", A), profile("b", B, dependsOn=["a"]), profile("c", C)
THREE = EDGE, PREREQUISITE, DEPENDENT, UNRELATED


def refused(before, after, *profiles, withdrawing=False, deployed=None, **scope):
    narrowing = Narrowing(profiles=set(profiles), withdrawing=withdrawing)
    changes = changes_between(plan_of(*before), plan_of(*after), deployed, narrowing=narrowing, **scope)
    return " ".join(each.message for each in refusals(changes, Allowances()))


def test_the_stock_plugin_has_no_narrowed_runs():
    after = plan_of(EDGE, PREREQUISITE, delivery="pulumi-kubernetes")
    changes = changes_between(plan_of(), after, narrowing=Narrowing(profiles={"a"}))
    assert ["--profile and --through-wave" in str(each) for each in refusals(changes, Allowances())] == [True]


def test_an_unknown_profile_is_refused_with_those_that_are_deployed():
    known = Deployed.of(plan_of(EDGE, provider("infra", B), PREREQUISITE)).profiles
    Narrowing(profiles={"a"}).check_names(known)
    with pytest.raises(FleetError, match=r"no profile b\. There are: a$"):
        Narrowing(profiles={"a", "b"}).check_names(known)
    with pytest.raises(FleetError, match="There are: none"):
        Narrowing(profiles={"a"}).check_names(set())


@pytest.mark.parametrize("named", [("a", "b"), ("a",), ("c",)])
def test_a_missing_prerequisite_stops_only_a_run_for_its_dependent_alone(named):
    assert refused([EDGE], THREE, *named) == ""


def test_a_prerequisite_with_nothing_in_it_is_not_missing():
    assert refused([EDGE], [EDGE, profile("a"), DEPENDENT], "b") == ""


def test_a_prerequisite_that_has_failed_is_missing():
    deployed = Deployed.of(plan_of(*THREE))
    failed = replace(deployed, leaves={k: replace(v, settled=False) for k, v in deployed.leaves.items()})
    assert "depends on Profile a, which is not applied" in refused(THREE, THREE, "b", deployed=failed)


@pytest.mark.parametrize("named", [("a", "b"), ("b",), ("c",)])
def test_a_withdrawal_is_refused_only_from_under_a_dependent_that_stays(named):
    assert refused(THREE, THREE, *named, withdrawing=True) == ""


def test_a_cluster_that_is_left_in_any_case_refuses_nothing():
    assert refused([EDGE], THREE, "b", frozen={OF_EDGE}) == ""


def test_a_cluster_that_is_left_for_its_rename_refuses_nothing():
    renamed = cluster("new", "edge", previousNames=["edge"])
    assert refused([EDGE, PREREQUISITE], [renamed, profile("b", A)], "b") == ""


@pytest.mark.parametrize(("named", "withdrawing"), [("a", False), ("b", False), ("b", True)])
def test_an_overridden_object_stops_only_the_withdrawal_of_its_winner(named, withdrawing):
    fleet = EDGE, profile("a", A, tier=1), profile("b", config_map("a", key="2"), B, tier=2)
    assert refused(fleet, fleet, named, withdrawing=withdrawing) == ""
    assert "passes from Profile a to Profile b" in refused(fleet, fleet, "a", withdrawing=True)


def test_only_a_declared_namespace_ties_two_profiles_together():
    def needs_it(name):
        return profile(name, manifests=[{"objects": [config_map(name, "shared")], "createNamespaces": True}])

    undeclared, declared = (EDGE, needs_it("b")), (EDGE, profile("a", namespace("shared")), needs_it("b"))

    assert refused(undeclared, [EDGE, needs_it("a"), needs_it("b")], "a") == ""
    assert "passes from Profile b to Profile a" in refused(undeclared, declared, "a")
    assert "passes from Profile a to Profile b" in refused(declared, undeclared, "a")


@pytest.mark.parametrize(
    ("before", "spec", "expected"),
    [
        ([], {}, ["created a of edge"]),
        ([], {"manifests": [{"objects": [C]}]}, []),
        ([EDGE], {"providers": ["infra"]}, ["created a of edge"]),
    ],
)
def test_only_a_new_cluster_that_needs_more_than_profiles_must_begin_with_a_whole_run(before, spec, expected):
    after = plan_of(cluster("edge", **spec), provider("infra", B), PREREQUISITE)
    assert told(changes_between(plan_of(*before), after, narrowing=Narrowing(profiles={"a"}))) == expected


WAVES = {"waves": [{"matchLabels": {"ring": "canary"}}]}
ROLLED_OUT = cluster("canary", labels={"ring": "canary"}), EDGE, profile("a", A, rollout=WAVES)


def test_a_run_for_one_profile_goes_through_all_of_its_waves():
    changes = changes_between(plan_of(), plan_of(*ROLLED_OUT), narrowing=Narrowing(profiles={"a"}))
    assert told(changes) == ["created a of canary", "created a of edge"]


def test_only_a_named_profile_is_said_to_wait_for_a_later_wave():
    after = plan_of(*ROLLED_OUT, profile("b", B, rollout=WAVES))
    changes = changes_between(plan_of(), after, narrowing=Narrowing(profiles={"a"}, through_wave=1))
    assert [each.message for each in changes.warnings] == ["Profile a is left for a later wave"]


def test_a_run_through_one_wave_still_retires_a_cluster():
    before = plan_of(*ROLLED_OUT[:2], cluster("old"), profile("b", B, clusterNames=["old"]))
    changes = changes_between(before, plan_of(*ROLLED_OUT), narrowing=Narrowing(through_wave=1))
    assert "deleted b of old" in told(changes)


def test_a_report_has_only_the_named_profiles_and_their_clusters():
    plan = plan_of(
        EDGE, cluster("other"), provider("infra", C), profile("a", A, clusterNames=["edge"]), profile("b", B)
    )
    narrowed = only_profiles(plan, Narrowing(profiles={"a"}))

    assert (list(narrowed.clusters), narrowed.providers) == (["edge"], {})
    assert [each.name for each in narrowed.clusters["edge"].profiles] == ["a"]
    assert only_profiles(plan, Narrowing()) is plan
