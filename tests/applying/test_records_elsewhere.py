"""A release whose records are not in its own namespace, as Flux's `storageNamespace` leaves them."""

import pytest
from applying.bench import killed_after, statuses, store_records_in

from support.documents import config_map

OWN = {"adopt": "own"}


@pytest.fixture
def stored_apart(bench, edge1):
    """Helm makes two revisions, whose records then go to the namespace `t`."""
    t = bench.name
    bench.install_by_hand(edge1, config_map(t))
    edge1.helm("upgrade", t, str(bench.root / "charts/app"))
    store_records_in(edge1, t, t)
    return t


@pytest.mark.parametrize(
    "writes", [0, 1, 3], ids=["one run", "killed while copying", "killed while deleting"]
)
def test_adopting_moves_the_history_and_keeps_the_objects(bench, edge1, stored_apart, writes):
    t, before = stored_apart, edge1.uids(config_map(stored_apart))
    bench.release(config_map(t), profile=OWN)
    with killed_after(writes):
        bench.up()
    bench.up()
    assert statuses(edge1, t) == ["superseded", "superseded", "deployed"]
    assert edge1.records(t, t) == []
    assert edge1.uids(config_map(t)) == before


def test_without_adopt_it_is_refused_and_nothing_moves(bench, edge1, stored_apart):
    t, before = stored_apart, edge1.revisions(stored_apart, stored_apart)
    bench.release(config_map(t))
    assert "adopt" in bench.failing_up()
    assert edge1.revisions(t, t) == before
    assert edge1.records(t) == []


def test_two_histories_are_refused(bench, edge1, stored_apart):
    t, before = stored_apart, edge1.revisions(stored_apart, stored_apart)
    bench.install_by_hand(edge1, config_map(t, other="value"))
    bench.release(config_map(t), profile=OWN)
    assert "more than one history" in bench.failing_up()
    assert edge1.revisions(t, t) == before


def test_another_namespaces_release_of_the_same_name_is_left_alone(bench, edge1):
    t = bench.name
    bench.install_by_hand(edge1, config_map(t, t), flags=[f"--namespace={t}", "--create-namespace"])
    before = edge1.revisions(t, t)
    bench.release(config_map(t), profile=OWN)
    bench.up()
    assert edge1.revisions(t, t) == before
    assert statuses(edge1, t) == ["deployed"]
