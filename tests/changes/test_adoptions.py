"""What an adopted release would lose is a removal like any other."""

from dataclasses import replace

import pytest
from changes.fleets import changes_between, plan_of, told

from fleettree.changes.adoptions import possible_adoptions, with_adoptions
from fleettree.changes.deployed import Deployed
from fleettree.changes.refusals import Allowances, refusals
from support.documents import cluster, config_map, profile, release

A, X, LOST = cluster("a"), config_map("x"), config_map("lost")


def plan(adopt, *objects):
    app = release("app", "oci://registry.example.com/app")
    return plan_of(A, profile("core", *objects, releases=[app], adopt=adopt))


def names(changes):
    return [each.leaf.id.ref.name for each in possible_adoptions(changes)]


def adopting(adopt, before=None):
    changes = changes_between(before or plan_of(A), plan(adopt))
    return with_adoptions(changes, {each.leaf.id: [LOST] for each in possible_adoptions(changes)})


def test_only_a_release_that_may_adopt_is_asked_about():
    assert names(changes_between(plan_of(A), plan("own", X))) == ["app"]
    assert names(changes_between(plan_of(A), plan("never", X))) == []


@pytest.mark.parametrize(("settled", "asked"), [(True, []), (False, ["app"])])
def test_an_adoption_that_failed_is_asked_about_again(settled, asked):
    deployed = Deployed.of(plan("own"))
    leaves = {key: replace(each, settled=settled) for key, each in deployed.leaves.items()}
    assert names(changes_between(plan("own"), plan("own"), replace(deployed, leaves=leaves))) == asked


def test_the_loss_is_deleted_under_own_and_kept_under_keep():
    assert told(adopting("own")) == ["adopted app of a", "deleted lost of a"]
    assert told(adopting("keep"))[1].startswith("kept lost of a")


def test_a_loss_is_told_from_what_leaves_the_files():
    changes = adopting("own", before=plan_of(A, profile("core", X)))
    assert [each.ref.name for each in changes.losses] == ["lost"]


def test_a_reviewed_plan_cannot_have_seen_a_loss():
    def refused(changes):
        return str(refusals(changes, Allowances(reviewed=set()))[0])

    assert "No plan can see" in refused(adopting("own"))
    assert "Plan and review again" in refused(changes_between(plan_of(A, profile("core", X)), plan_of(A)))
