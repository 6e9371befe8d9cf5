from dataclasses import replace

import pytest
from changes.fleets import changes_between, environment_of, plan_of, told

from fleettree.changes.actions import Action, action_for
from fleettree.changes.change_set import RunScope, remark_on
from fleettree.changes.cluster_names import ClusterNames
from fleettree.changes.comparing import compare, compare_without, decide_inside
from fleettree.changes.deployed import Deployed, DeployedOwner
from fleettree.objects.kinds import Ref
from fleettree.ownership.facts import Keep, Unclaim
from fleettree.ownership.leaves import LeafId, Owner
from fleettree.ownership.rules.other_release import InOtherRelease
from fleettree.ownership.rules.other_shard import InOtherShard
from support.documents import cluster, config_map, crd, document, namespace, profile, provider, release

A, B = cluster("a"), cluster("b")
OF_A, OF_B = Owner("cluster", "a"), Owner("cluster", "b")
X = config_map("x")
CORE, SHARED = profile("core", X), profile("core", X, target="management")
APP = profile("core", releases=[release("app", "oci://registry.example.com/app", "apps")])
EMPTY = "only if nothing foreign is in it"


def after_edit(before, after, **scope):
    return told(changes_between(plan_of(*before), plan_of(*after), **scope))


def as_state_knows(plan, **known):
    deployed = Deployed.of(plan)
    return replace(deployed, leaves={key: replace(each, **known) for key, each in deployed.leaves.items()})


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([A, CORE], [A, CORE], []),
        ([A], [A, CORE], ["created x of a"]),
        ([A, CORE], [A], ["deleted x of a"]),
        ([A, CORE], [A, profile("renamed", X)], []),
        ([A, CORE], [A, profile("core", config_map("x", key="new"))], ["updated x of a"]),
        ([A, profile("core", X | {"n": 1})], [A, profile("core", X | {"n": True})], ["updated x of a"]),
        ([A, CORE], [A, profile("core", X, adopt="own")], ["updated x of a"]),
        ([A, CORE], [A, profile("core", X, onRetirement="leave")], ["updated x of a"]),
        ([A, CORE], [cluster("z", "b", previousNames=["a"]), CORE], ["moved x of z"]),
        ([A, CORE], [cluster("z", "a"), CORE], ["moved x of z"]),
        ([A, CORE], [B, CORE], ["created x of b", "deleted x of a"]),
        ([A, B, SHARED], [B, SHARED], ["left to another owner x of a: b still wants it"]),
        ([A, SHARED], [provider("infra", X)], ["moved x of provider:infra"]),
        ([cluster("m", "management"), CORE], [provider("infra", X)], ["moved x of provider:infra"]),
        ([A, profile("core", namespace("apps"))], [A], [f"deleted apps of a: {EMPTY}"]),
        ([A, profile("core", X, adopt="keep")], [A], ["deleted x of a: only if it was not adopted"]),
        ([A], [A, APP], ["created app of a", "created apps of a: if missing"]),
    ],
)
def test_what_an_edit_does(before, after, expected):
    assert after_edit(before, after) == expected


def test_an_implied_namespace_goes_only_if_it_was_created():
    keeping = profile("core", **APP["spec"] | {"adopt": "keep"})
    assert after_edit([A, keeping], [A]) == [
        "deleted app of a: only if it was not adopted",
        "deleted apps of a: only if fleettree created it and nothing foreign is in it",
    ]


def test_a_paused_cluster_is_left_as_it_is_under_any_of_its_names():
    assert after_edit([A, CORE], [cluster("z", "a", previousNames=["a"], paused=True)]) == []


def test_a_frozen_cluster_gets_nothing_and_still_holds_what_it_shares():
    after = [B, profile("other", config_map("y"))]
    expected = ["left to another owner x of a: b still wants it"]
    assert after_edit([A, B, SHARED], after, frozen={OF_B}) == expected


def test_a_gone_or_detached_cluster_deletes_nothing_there():
    assert after_edit([A, B, CORE], [], gone={"a"}, detached={OF_B}) == [
        "detached x of b: it is detached",
        "forgotten x of a: its cluster is declared gone",
    ]


@pytest.mark.parametrize(
    ("setting", "after", "stays"),
    [
        ({"onRetirement": "leave"}, [], True),
        ({"onRetirement": "leave"}, [A], False),
        ({"stopMatchingBehavior": "LeavePolicies"}, [A], True),
        ({"stopMatchingBehavior": "LeavePolicies"}, [A, profile("core")], False),
    ],
)
def test_the_verdict_is_told_why_a_leaf_goes(setting, after, stays):
    [entry] = after_edit([A, profile("core", X, **setting)], after)
    assert entry.startswith("kept" if stays else "deleted")


def test_what_a_profile_asks_today_holds_for_leaves_deployed_before():
    [entry] = after_edit([A, CORE], [profile("core", X, onRetirement="leave")])
    assert entry == "kept x of a: its profile has onRetirement: leave"


def test_a_state_knows_what_was_adopted_or_borrowed():
    keeping, implying = plan_of(A, profile("core", X, adopt="keep")), plan_of(A, APP)

    def removed(plan, **known):
        return told(changes_between(plan, plan_of(A), as_state_knows(plan, **known)))[-1]

    assert removed(keeping, adopted="keep") == "kept x of a: it was adopted with `adopt: keep`"
    assert removed(keeping, adopted="") == "deleted x of a"
    assert removed(implying, borrowed=True) == "kept apps of a: it was there before, and was only borrowed"
    assert removed(implying, borrowed=False) == f"deleted apps of a: {EMPTY}"


def test_a_leaf_whose_last_change_failed_is_updated():
    plan = plan_of(A, CORE)
    assert told(changes_between(plan, plan, as_state_knows(plan, settled=False))) == ["updated x of a"]


def test_a_retirement_removes_its_owner_whatever_the_documents_say():
    plan = plan_of(A, B, CORE)
    changes = compare_without(Deployed.of(plan), plan.environment, {OF_A}, RunScope(names=ClusterNames()))
    assert told(changes) == ["deleted x of a"]
    assert changes.retired == {OF_A}


def test_what_a_failed_rename_left_under_the_old_name_is_frozen_with_its_cluster():
    renamed = Owner("cluster", "z")
    plan = plan_of(cluster("z", "a", previousNames=["a"]), B)
    deployed = replace(Deployed.of(plan), leaves=Deployed.of(plan_of(A, CORE)).leaves)
    scope = RunScope(names=ClusterNames.of(plan.environment), frozen={renamed})
    assert told(compare(deployed, plan, scope)) == []
    assert told(compare_without(deployed, plan.environment, {OF_B}, scope)) == []
    assert told(compare_without(deployed, plan.environment, {renamed}, scope)) == ["deleted x of a"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_cluster_that_two_stacks_hold_is_protected_if_either_says_so(order):
    stacks = [Deployed.of(plan_of(cluster("a", protect=each), CORE)) for each in (True, False)]
    together = Deployed.together(stacks[::order])
    assert together.owners == {OF_A: DeployedOwner(protected=True)}
    assert len(together.leaves) == 1
    assert together.deliveries == {"guarded"}


@pytest.mark.parametrize(
    ("spec", "inside", "folder", "expected"),
    [
        ({}, config_map("y"), False, "deleted"),
        ({}, X, False, "kept a still wants it"),
        ({"adopt": "keep"}, config_map("y"), False, "deleted only if it was not adopted"),
        (
            {"adopt": "keep"},
            crd("g"),
            True,
            "deleted only if fleettree created it and nothing foreign is in it",
        ),
        ({"keep": ["chartCrds"]}, crd("g"), True, "kept its profile has keep: chartCrds"),
        ({"keep": ["chartCrds"]}, crd("g"), False, f"deleted {EMPTY}"),
    ],
)
def test_an_object_inside_a_release_passes_the_same_rules(spec, inside, folder, expected):
    changes = changes_between(plan_of(A, profile("app", **APP["spec"] | spec)), plan_of(A, CORE))
    [leaf] = (each for each in changes.deletions if each.id.is_release)
    verdict = decide_inside(changes, leaf, inside, from_crds_folder=folder)
    assert f"{action_for(verdict)} {remark_on(verdict)}".strip() == expected


def test_a_hand_over_to_a_shard_or_to_a_release_of_ours_is_a_move():
    in_release = InOtherRelease(Ref.release("default", "app"))
    assert action_for(Unclaim(InOtherShard("dev.shard-1"))) is Action.MOVE
    assert action_for(Unclaim(in_release)) is Action.MOVE
    assert action_for(Keep(in_release)) is Action.KEEP


def test_a_state_with_digests_knows_an_edit_by_them():
    plan = plan_of(A, CORE)
    deployed = as_state_knows(plan, body=Ref.of(X).bare_manifest(), digest=plan.texts.digest(X))
    assert told(changes_between(plan, plan, deployed)) == []
    edited = plan_of(A, profile("core", config_map("x", key="new")))
    assert told(changes_between(plan, edited, deployed)) == ["updated x of a"]


def test_a_leaf_is_judged_by_its_manifest_or_else_by_its_name():
    kept = plan_of(A, profile("core", config_map("x", annotations={"fleettree.dev/on-removal": "keep"})))
    assert told(changes_between(kept, plan_of(A)))[0].startswith("kept x of a")
    assert told(changes_between(kept, plan_of(A), as_state_knows(kept, body=None))) == ["deleted x of a"]


def test_an_object_inside_an_adopted_release_is_adopted_too():
    before = plan_of(A, APP)
    changes = changes_between(before, plan_of(A), as_state_knows(before, adopted="keep"))
    [leaf] = (each.leaf for each in changes.removals if each.leaf.id.is_release)
    assert isinstance(decide_inside(changes, leaf, X), Keep)


def test_of_two_stacks_that_hold_an_unprotected_cluster_the_first_names_its_providers():
    first, second = (Deployed(owners={OF_A: DeployedOwner(providers=frozenset(each))}) for each in "xy")
    assert Deployed.together([first, second]).owners[OF_A].providers == {"x"}


def test_clusters_with_no_connection_are_not_one_cluster_or_the_management_cluster():
    bare = [document("Cluster", name) for name in "ab"]
    environment = environment_of(*bare, management=None)
    assert list(map(ClusterNames.offline(environment, environment).identity, "ab")) == ["a", "b"]


def test_a_renamed_clusters_leaf_gets_todays_name():
    leaf = LeafId(OF_A, "cluster", Ref.of(X))
    assert ClusterNames({"a": "b"}).leaf_today(leaf).owner == OF_B


def test_a_rename_changes_no_provider_of_the_same_name():
    names, provider_a = ClusterNames({"a": "z"}), Owner("provider", "a")
    assert names.owner_today(provider_a) == provider_a
