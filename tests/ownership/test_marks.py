"""Which marks count as claims, and how they are changed."""

from dataclasses import replace

import pytest

from fleettree.objects.kinds import Ref, with_metadata
from fleettree.ownership import marks, release_marks
from fleettree.ownership.leaves import MANAGEMENT, LeafId, Owner, describe_cluster
from fleettree.ownership.marks import Claim, KeepWhen
from support.documents import config_map, manifest

X = config_map("x")
CLAIM = Claim("p.dev", LeafId.parse("a/cluster//ConfigMap/default/x"), "here")
APP, OTHER = Ref.release("default", "app"), Ref.release("default", "other")
ON_RELEASE = Claim(
    "p.dev", LeafId(Owner("cluster", "a"), "cluster", APP), "here", "own", frozenset(KeepWhen), "1"
)


def live(manifest, writer="fleettree", uid="uid"):
    written = {f"f:{key}": {} for key in manifest["metadata"].get("annotations", {})}
    entries = [
        {"manager": writer, "fieldsV1": {"f:metadata": {"f:annotations": written}}},
        {"manager": "fleettree-claims", "fieldsV1": {"f:data": {}}},
    ]
    return with_metadata(manifest, uid=uid, managedFields=entries)


MARKED = marks.marked(X, [CLAIM])
TEXT = marks.encode(CLAIM, Ref.of(X))


@pytest.mark.parametrize(
    ("subject", "cluster", "known_uid", "counts"),
    [
        (live(MARKED), "here", "", True),
        (live(MARKED), "elsewhere", "", False),
        (live(with_metadata(MARKED, name="copy")), "here", "", False),
        (live(MARKED, "an operator"), "here", "", False),
        (live(MARKED, "an operator"), "here", "uid", True),
        (live(config_map("x", annotations={CLAIM.key: "garbled"})), "here", "uid", False),
        (live(config_map("x", annotations={marks.CLAIM_PREFIX + "another": TEXT})), "here", "uid", False),
    ],
)
def test_only_a_mark_that_we_wrote_for_this_object_is_a_claim(subject, cluster, known_uid, counts):
    assert marks.claims_on(subject, cluster, known_uid) == ({CLAIM.key: CLAIM} if counts else {})


def test_a_claim_holds_only_the_fields_that_are_set():
    assert TEXT == (
        '{"fleet":"p.dev","leaf":"a/cluster//ConfigMap/default/x","object":"/ConfigMap/default/x","cluster":"here"}'
    )


@pytest.mark.parametrize(("writer", "reason"), [("fleettree-claims", "asked"), ("an operator", None)])
def test_only_our_own_note_says_why_an_object_was_kept(writer, reason):
    kept = live(with_metadata(X, **marks.keeping(X, CLAIM, "asked")), writer)
    assert marks.why_kept(kept, "here") == reason


def test_taking_the_claims_off_leaves_other_peoples_metadata():
    theirs = with_metadata(X, labels={"team": "a"}, annotations={"note": "b", marks.KEPT: "asked"})
    assert marks.remarking(marks.marked(theirs, [CLAIM]), []) == {
        "labels": {marks.FLEET_LABEL: None},
        "annotations": {marks.KEPT: None, CLAIM.key: None},
    }


def test_marks_that_are_right_need_no_patch():
    assert marks.remarking(MARKED, [CLAIM]) == {}


@pytest.mark.parametrize(
    ("project", "environment", "start"),
    [("p", "dev", "p.dev"), ("p.q", "dev", "p-q-dev-"), ("_", "_", "fleet-")],
)
def test_the_fleets_label_is_a_label_that_no_other_fleet_has(project, environment, start):
    assert marks.fleet_label(project, environment).startswith(start)


def record(claims, name="app", **labels):
    return manifest(
        "v1", "Secret", "record", "default", labels=release_marks.labels_for(claims) | {"name": name} | labels
    )


@pytest.mark.parametrize(
    ("secret", "cluster", "counts"),
    [
        (record([ON_RELEASE]), "here", True),
        (record([ON_RELEASE]), "elsewhere", False),
        (record([ON_RELEASE], name="copy"), "here", False),
        (record([ON_RELEASE], **{f"{ON_RELEASE.key}.terms": "garbled"}), "here", False),
    ],
)
def test_only_labels_written_for_this_release_are_a_claim(secret, cluster, counts):
    assert release_marks.claims_on_record(secret, cluster) == ({ON_RELEASE.key: ON_RELEASE} if counts else {})


def test_a_releases_digest_goes_with_its_last_claim():
    secret = record([ON_RELEASE], **{release_marks.DIGEST_LABEL: "abc"})
    assert release_marks.record_remarking(secret, [])["labels"][release_marks.DIGEST_LABEL] is None
    assert "labels" not in release_marks.record_remarking(secret, [ON_RELEASE])
    assert release_marks.record_remarking(record([]), []) == {}


def test_an_object_remembers_the_releases_that_it_was_taken_from():
    assert release_marks.TAKEN_FROM not in release_marks.as_member(X, APP)["metadata"]["annotations"]
    assert release_marks.releases_in(release_marks.as_member(X, APP, [OTHER]), release_marks.TAKEN_FROM) == [
        OTHER
    ]
    assert release_marks.releases_in(config_map("x", annotations={"key": "garbled"}), "key") == []


@pytest.mark.parametrize(
    ("text", "cluster"),
    [
        ("a/cluster//ConfigMap/default/x", "a"),
        ("a/definition/g/Kind//x%3Ay", "the management cluster"),
        ("provider:a/management/helm.sh/Release/default/x", "the management cluster"),
    ],
)
def test_a_leafs_name_is_read_back_and_says_where_it_lives(text, cluster):
    leaf = LeafId.parse(text)
    assert str(leaf) == text
    assert describe_cluster(leaf.cluster) == cluster
    assert replace(leaf, target="management").cluster == MANAGEMENT
