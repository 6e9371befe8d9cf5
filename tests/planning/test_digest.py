import pytest
from planning.fleets import cluster, config, contents, manifest, planned, profile

from fleettree.planning.digest import plan_digest

A, CORE = cluster("a"), profile("core", config("x"))


def test_the_digest_ignores_where_things_are_written(tmp_path):
    first = plan_digest(planned(tmp_path / "one", A, CORE))
    assert first == plan_digest(planned(tmp_path / "other", CORE, cluster("a", {"unused": "label"})))


def test_each_edit_that_alters_up_alters_the_digest(tmp_path):
    fleets = [
        (A, CORE),
        (cluster("a", connection={"context": "b"}), CORE),
        (cluster("a", protect=True), CORE),
        (cluster("a", paused=True), CORE),
        (A, profile("core", config("y"))),
        (A, profile("core", config("x", v="1"))),
        (A, profile("core", **contents(config("x"), target="management"))),
        (A, profile("core", config("x"), adopt="own")),
        (A, profile("core", config("x"), onRetirement="leave")),
        (A, profile("core", config("x"), rollout={"maxUpdate": 1})),
        (A, profile("core", config("x"), ignore=[{"paths": ["/data"]}])),
    ]
    digests = {plan_digest(planned(tmp_path, *each)) for each in fleets}
    digests.add(plan_digest(planned(tmp_path, A, CORE, maxDeletions=5)))
    assert len(digests) == len(fleets) + 1


@pytest.mark.parametrize("hidden", [False, True])
def test_a_secret_written_in_the_clear_cannot_change_after_review(tmp_path, hidden):
    edits = (contents(manifest("Secret", "s", stringData={"v": value}), secret=hidden) for value in "12")
    assert len({plan_digest(planned(tmp_path, A, profile("core", **each))) for each in edits}) == 2
