"""`exclude`, `labels` and `substitute` on an entry of manifests, and a profile's `keep`."""

import pytest
from planning.fleets import chart, cluster, config, crd, leaves, manifest, planned, profile, refusal, release

from fleettree.ownership.marks import KeepWhen


def with_entry(*objects, **entry):
    return cluster("a"), profile("p", manifests=[{"objects": list(objects)} | entry])


def bodies(plan):
    return [leaf.body for leaf in leaves(plan)]


def test_excluded_objects_are_left_out_before_their_variables_are_read(tmp_path):
    objects = config("stays"), config("goes", key="${UNSET}")
    plan = planned(tmp_path, *with_entry(*objects, exclude=[{"name": "go.*"}], substitute={}))
    assert [each["metadata"]["name"] for each in bodies(plan)] == ["stays"]


def test_labels_win_over_an_objects_own(tmp_path):
    labelled = manifest("ConfigMap", "c", metadata={"labels": {"team": "a", "own": "yes"}})
    (body,) = bodies(planned(tmp_path, *with_entry(labelled, labels={"team": "b"})))
    assert body["metadata"]["labels"] == {"team": "b", "own": "yes"}


def test_a_substituted_value_can_be_a_secret(tmp_path):
    documents = with_entry(config("c", key="is ${WORD}"), substitute={"WORD": "{{ secret('word') }}"})
    (leaf,) = leaves(planned(tmp_path, *documents, secrets={"word": "hunter2"}))
    assert leaf.body["data"] == {"key": "is hunter2"}
    assert "hunter2" not in str(leaf.shown)


def test_an_unset_variable_is_named(tmp_path):
    message = refusal(tmp_path, *with_entry(config("c", key="${A:=1} ${A} ${B}"), substitute={}))
    assert "ConfigMap c uses A, B, which `substitute` does not set" in message


@pytest.mark.parametrize(
    ("keep", "kept"),
    [
        ("dropped", {"declared", "widgets.example.com", "made", "app"}),
        ("crds", {"widgets.example.com", "app"}),
        ("chartCrds", {"app"}),
        ("createdNamespaces", {"made"}),
    ],
)
def test_keep_marks_only_what_it_lists(tmp_path, keep, kept):
    addons = profile(
        "p", manifest("Namespace", "declared"), crd(), releases=[release(namespace="made")], keep=[keep]
    )
    plan = planned(tmp_path, cluster("a"), addons, files=chart(config("inside")))
    assert {leaf.id.ref.name for leaf in leaves(plan) if leaf.keep_when} == kept


def test_a_created_namespace_stays_if_any_profile_that_needs_it_says_so(tmp_path):
    first = profile("first", releases=[release("one", namespace="made")])
    second = profile("second", releases=[release("two", namespace="made")], keep=["createdNamespaces"])
    plan = planned(tmp_path, cluster("a"), first, second, files=chart(config("inside")))
    assert [leaf.keep_when for leaf in leaves(plan) if leaf.implicit] == [{KeepWhen.IMPLIED_NAMESPACE}]


def test_each_reason_to_keep_has_its_own_letter_in_a_releases_labels():
    assert len({each[0] for each in KeepWhen}) == len(KeepWhen)
