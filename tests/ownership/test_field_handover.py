"""Whose a field is, so that one which the files drop leaves the object."""

import pytest

from fleettree.ownership.field_handover import applied_fields, inherited, without_dropped

A, B, C = ({"f:data": {f"f:{key}": {}}} for key in "abc")
A_AND_B = {"f:data": {"f:a": {}, "f:b": {}}}


def entry(manager, fields, operation="Apply", **more):
    return {"manager": manager, "operation": operation, "fieldsV1": fields} | more


def live(*entries, kind="ConfigMap"):
    return {"kind": kind, "metadata": {"managedFields": list(entries)}}


def test_only_the_managers_own_apply_counts_as_applied():
    subject = live(entry("other", A), entry("helm", B, "Update"), entry("helm", C))
    assert applied_fields(subject, "helm") == C


STATUS, STRANGER = entry("helm", C, "Update", subresource="status"), entry("stranger", C)
TEXTS = {"f:stringData": {"f:a": {}}}


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (live(STRANGER), None),
        (live(entry("helm", A), STRANGER, STATUS), None),
        (live(entry("helm", A, "Update"), STRANGER, STATUS), [entry("helm", A), STRANGER, STATUS]),
        (live(entry("helm", A), entry("flux", B, "Update")), [entry("helm", A_AND_B)]),
        (live(entry("helm", A), entry("flux", A, "Update")), [entry("helm", A)]),
        (live(entry("helm", TEXTS), kind="Secret"), [entry("helm", A)]),
        (live(entry("helm", A), kind="Secret"), None),
        (live(entry("helm", TEXTS)), None),
    ],
)
def test_an_apply_inherits_what_its_predecessors_wrote(subject, expected):
    assert inherited(subject, "helm", {"flux"}) == expected


PORT = {"f:ports": {"k:80": {"f:port": {}, "f:name": {}}}}


@pytest.mark.parametrize(
    ("before", "after", "theirs", "left"),
    [
        (A_AND_B, B, A_AND_B, B),
        (A, {}, A_AND_B, B),
        (A, {}, A, {}),
        (A, {}, {"f:data": {}}, {}),
        (A_AND_B, B, A, {}),
        ({"f:ports": {"k:80": {"f:port": {}}}}, {"f:ports": {}}, PORT, {}),
    ],
)
def test_other_writers_lose_what_the_next_apply_drops(before, after, theirs, left):
    ours = entry("fleettree", before)
    subject = live(ours, entry("kubectl", theirs, "Update"))
    assert without_dropped(subject, "fleettree", after) == [ours, entry("kubectl", left, "Update")]


def test_our_own_entries_and_those_of_subresources_lose_nothing():
    subject = live(entry("fleettree", A), entry("fleettree-claims", A), entry("hpa", A, subresource="scale"))
    assert without_dropped(subject, "fleettree", {}) is None


def data(*keys, field="f:data"):
    return {field: {f"f:{key}": {} for key in keys}}


OURS, THEIRS = entry("helm", data("a")), entry("kubectl", data("z"), "Update")
OUR_STATUS = entry("helm", {"f:status": {}}, subresource="status")
OUR_TEXTS = entry("helm", data("a", field="f:stringData"))


def test_only_the_managers_apply_counts_as_applied():
    assert applied_fields(live(THEIRS, OUR_STATUS, entry("helm", data("b"), "Update"), OURS), "helm") == data(
        "a"
    )


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (live(OURS, THEIRS, OUR_STATUS), None),
        (live(THEIRS), None),
        (live(entry("helm", data("a"), "Update"), THEIRS), [OURS, THEIRS]),
        (live(entry("flux", data("b")), OURS), [entry("helm", data("a", "b"))]),
        (live(OURS, entry("flux", data("a"))), [OURS]),
        (live(OUR_TEXTS, kind="Secret"), [OURS]),
        (live(OURS, kind="Secret"), None),
        (live(OUR_TEXTS), None),
    ],
    ids=["ours", "not ours", "update", "predecessor", "shared", "stringData", "data", "no Secret"],
)
def test_the_apply_inherits(found, expected):
    assert inherited(found, "helm", {"flux"}) == expected


ITEM = {"f:list": {'k:{"name":"a"}': {"f:ours": {}}}}


@pytest.mark.parametrize(
    ("before", "after", "theirs", "left"),
    [
        (data("a", "b"), data("a"), data("a", "b", "z"), data("a", "z")),
        (data("a"), {}, data("a", "z"), data("z")),
        (data("a"), {}, data("a"), {}),
        (data("a", "b"), data("a"), data("b"), {}),
        (data("a"), {}, {"f:data": {}}, {}),
        (ITEM, {}, {"f:list": {'k:{"name":"a"}': {"f:defaulted": {}}}}, {}),
    ],
    ids=["one key", "all our keys", "all keys", "their only key", "an empty map", "a list item goes whole"],
)
def test_other_writers_lose_what_the_files_drop(before, after, theirs, left):
    found = live(entry("helm", before), entry("kubectl", theirs))
    assert without_dropped(found, "helm", after) == [entry("helm", before), entry("kubectl", left)]


def test_claims_and_subresources_are_not_handed_over():
    found = live(OURS, entry("fleettree-claims", data("a")), entry("hpa", data("a"), subresource="scale"))
    assert without_dropped(found, "helm", {}) is None
