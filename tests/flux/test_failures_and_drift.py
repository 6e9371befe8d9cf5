"""`via: flux` when Flux fails, is suspended, or misses an edit. A stand-in plays Flux."""

import pytest

from support.documents import config_map, namespace


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"chart": "misspelt"}, "no chart name found"),
        ({"repository": "http://127.0.0.1:1/unreachable"}, "failed to fetch Helm repository index"),
        ({"values": {"broken": True}}, "the template's own words"),
    ],
    ids=["chart", "url", "template"],
)
def test_fluxs_reason_comes_before_the_timeout_and_a_correction_works(bench, edge1, fields, reason):
    bench.publish(
        config_map(bench.name), "{{ if .Values.broken }}{{ fail `the template's own words` }}{{ end }}"
    )
    bench.via_flux(**fields)
    error = bench.failing_up()
    assert reason in error
    assert "after 1m" not in error
    bench.via_flux()
    bench.up()
    assert edge1.uids(config_map(bench.name))


def test_the_next_run_retries_a_release_that_flux_has_given_up(bench, management, edge1):
    elsewhere = config_map(bench.name, bench.name)
    bench.publish(elsewhere)
    bench.via_flux()
    assert f'namespaces "{bench.name}" not found' in bench.failing_up()
    assert "Stalled" in [each["type"] for each in management.get(bench.helm_release)["status"]["conditions"]]
    edge1.create(namespace(bench.name))
    bench.up()
    assert edge1.uids(elsewhere)


def test_a_change_to_a_suspended_release_fails_until_it_is_resumed(bench, management, edge1):
    bench.via_flux()
    bench.up()
    management.patch(bench.helm_release, {"spec": {"suspend": True}})
    bench.via_flux(values={"key": "new"})
    assert "is suspended, so Flux would not act" in bench.failing_up()
    assert "values" not in management.get(bench.helm_release)["spec"]
    management.patch(bench.helm_release, {"spec": {"suspend": None}})
    bench.up()
    assert edge1.get(config_map(bench.name))["data"] == {"key": "new"}


def test_drift_and_status_see_the_releases_objects(bench, edge1):
    bench.via_flux()
    bench.up()
    assert bench.invoke("drift", "--exit-code").exit_code == 0
    edge1.patch(config_map(bench.name), {"data": {"key": "edited"}})
    assert f"on edge-1, ConfigMap default/{bench.name} differs in data.key" in bench.invoke("drift").stdout
    assert [each["name"] for each in bench.statuses() if not each["synced"]] == [bench.name]


def test_a_refresh_repairs_an_edited_object_and_then_leaves_the_release_alone(bench, edge1):
    bench.via_flux()
    bench.up()
    edge1.patch(config_map(bench.name), {"data": {"key": "edited"}})
    bench.up(refresh=True)
    assert edge1.get(config_map(bench.name))["data"] == {"key": "value"}
    repaired = edge1.revisions(bench.name)
    bench.up(refresh=True)
    assert edge1.revisions(bench.name) == repaired
