"""`via: flux` beside what strangers have, and what is left when a release goes. A stand-in plays Flux."""

import pytest
from applying.bench import annotated, hook

from fleettree.errors import BadInput
from support.documents import config_map, crd, job, manifest, namespace, volume_claim


def install_as_stranger(bench, edge1, *objects):
    edge1.helm("install", bench.name, str(bench.root / bench.chart("theirs", *objects)))


def helm_chart(bench):
    name = f"default-edge-1-{bench.name}"
    return manifest("source.toolkit.fluxcd.io/v1", "HelmChart", name, "default")


def test_a_strangers_release_is_refused_before_flux_is_told(bench, management, edge1):
    data = volume_claim(bench.name)
    install_as_stranger(bench, edge1, data)
    before = edge1.uids(data), edge1.revisions(bench.name)
    bench.via_flux()
    assert f"Release default/{bench.name} on edge-1 already exists" in bench.failing_up()
    assert management.lacks(bench.helm_release)
    bench.destroy()
    assert (edge1.uids(data), edge1.revisions(bench.name)) == before


def test_diff_foresees_that_refusal(bench, edge1):
    install_as_stranger(bench, edge1, config_map(bench.name))
    bench.via_flux()
    assert "already exists and is not this fleet's" in " ".join(bench.invoke("diff").output.split())


def test_a_release_in_helms_configmap_store_is_refused_whatever_adopt_says(bench, edge1, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("HELM_DRIVER", "configmap")
        install_as_stranger(bench, edge1, config_map(bench.name))
    bench.via_flux(adopt="own")
    assert "where Flux would not look" in bench.failing_up()
    assert edge1.revisions(bench.name) == []


def test_a_release_of_another_helm_release_is_refused_whatever_adopt_says(bench, management, edge1):
    install_as_stranger(bench, edge1, config_map(bench.name))
    spec = {
        "suspend": True,
        "interval": "1h",
        "chartRef": {"kind": "OCIRepository", "name": "theirs"},
        "kubeConfig": {"secretRef": {"name": f"{bench.name}-kubeconfig"}},
    }
    theirs = manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", bench.name, "default", spec=spec)
    management.create(theirs)
    bench.via_flux(adopt="own")
    assert f"is controlled by HelmRelease default/{bench.name}" in bench.failing_up()
    management.delete(theirs)


def test_a_release_adopted_with_keep_stays_when_its_helm_release_goes(bench, management, edge1):
    install_as_stranger(bench, edge1, config_map(bench.name))
    before = edge1.uids(config_map(bench.name))
    bench.via_flux(adopt="keep")
    bench.up()
    bench.via_flux(values={"key": "new"})  # it stays adopted
    bench.up()
    said = bench.destroy()
    assert f"kept Release default/{bench.name} on edge-1: it was adopted with `adopt: keep`" in said
    assert edge1.uids(config_map(bench.name)) == before
    assert len(edge1.revisions(bench.name)) == 3
    assert management.lacks(bench.helm_release, helm_chart(bench))


def test_a_release_adopted_with_own_goes(bench, edge1):
    install_as_stranger(bench, edge1, config_map(bench.name))
    before = edge1.uids(config_map(bench.name))
    bench.via_flux(adopt="own")
    bench.up()
    assert edge1.uids(config_map(bench.name)) == before
    bench.destroy()
    assert edge1.lacks(config_map(bench.name))
    assert edge1.revisions(bench.name) == []


def test_a_release_that_flux_never_reached_stays_and_is_reported(bench, edge1):
    install_as_stranger(bench, edge1, config_map(bench.name))
    before = edge1.uids(config_map(bench.name))
    bench.via_flux(adopt="own", chart="misspelt")
    bench.failing_up()
    assert "Flux never took it over" in bench.destroy()
    assert edge1.uids(config_map(bench.name)) == before


def test_a_strangers_object_is_neither_overwritten_nor_deleted(bench, edge1):
    theirs = config_map(bench.name, key="theirs")
    uid = edge1.create(theirs)
    bench.via_flux()
    assert "invalid ownership metadata" in bench.failing_up()
    bench.destroy()
    assert (edge1.uid(theirs), edge1.get(theirs)["data"]) == (uid, {"key": "theirs"})


def test_the_namespace_and_the_hooks_go_with_the_release(bench, management, edge1):
    t = bench.name
    bench.publish(config_map(t, None), hook(job(t, None), "post-install"))
    bench.via_flux(namespace=t)
    bench.up()
    assert edge1.uids(namespace(t), job(t, t))
    bench.nothing()
    assert bench.up() == ""
    assert edge1.lacks(namespace(t))
    assert management.lacks(bench.helm_release, helm_chart(bench))


def test_what_flux_leaves_is_reported_with_its_cluster(bench, edge1):
    t = bench.name
    definition = crd(f"{t}.example.com")
    spared = annotated(config_map(t), {"helm.sh/resource-policy": "keep"})
    bench.publish(spared, crds=[definition])
    bench.via_flux()
    bench.up()
    before = edge1.uids(spared, definition)
    said = bench.destroy()
    assert f"kept ConfigMap default/{t} on edge-1: Flux left it" in said
    assert f"widgets.{t}.example.com on edge-1: Flux left it" in said
    assert edge1.uids(spared, definition) == before


def test_a_change_of_namespace_is_refused_before_any_write(bench, edge1):
    bench.via_flux()
    bench.up()
    bench.via_flux(namespace=bench.name)
    with pytest.raises(BadInput, match="Flux would leave the old objects behind"):
        bench.up()
    assert edge1.uids(config_map(bench.name))
    assert edge1.lacks(namespace(bench.name))


def test_a_change_of_chart_is_refused_since_flux_would_uninstall(bench, management, edge1):
    bench.via_flux()
    bench.up()
    bench.via_flux(chart="other")
    assert "Flux would uninstall the release first" in bench.failing_up()
    assert management.get(bench.helm_release)["spec"]["chart"]["spec"]["chart"] == "app"
