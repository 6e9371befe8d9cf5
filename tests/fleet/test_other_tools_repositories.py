"""Flux's and Argo CD's files go onto real API servers, and come off as those tools would take them off."""

import yaml
from importers.gitops import URL, application, helm_release, kustomization, source

from fleettree.formats.json_text import to_yaml
from support.chart_servers import ChartRepository, packaged
from support.documents import cluster, config_map, crd, manifest, namespace, widget


def put(fleet, path, *documents):
    fleet.file(path, "---\n".join(map(to_yaml, documents)))


def test_a_flux_repository_comes_off_but_for_what_flux_would_leave(fleet, edge1):
    t = fleet.name
    in_folder, templated = crd(f"{t}.example.com"), crd(f"{t}.example.org")
    inside, using = config_map(t, f"{t}-created"), widget(f"{t}.example.com", t, t)
    unpruned = config_map(f"{t}-unpruned")
    files = {"crds/a.yaml": in_folder, "templates/a.yaml": templated, "templates/b.yaml": inside}
    put(fleet, "operator/all.yaml", namespace(t), helm_release(t, t, targetNamespace=f"{t}-created"))
    put(fleet, "settings/all.yaml", using)
    put(fleet, "unpruned/all.yaml", unpruned)
    fleet.write(cluster("edge-1", roots=["root"]))
    with ChartRepository() as server:
        server.publish(packaged("web", "1.0.0", {name: to_yaml(each) for name, each in files.items()}))
        put(
            fleet,
            "root/all.yaml",
            source("HelmRepository", "charts", url=f"http://{server.address}"),
            kustomization("operator", "operator"),
            kustomization("settings", "settings", dependsOn=[{"name": "operator"}]),
            kustomization("unpruned", "unpruned", prune=False),
        )
        fleet.up()
    staying, going = (
        (in_folder, unpruned, namespace(f"{t}-created")),
        (templated, inside, using, namespace(t)),
    )
    before = edge1.uids(*staying)
    edge1.uids(*going)

    fleet.destroy()
    assert [each["metadata"]["name"] for each in going if edge1.get(each)] == []
    assert edge1.uids(*staying) == before


def test_an_application_that_does_not_prune_keeps_what_it_drops_and_takes_the_rest_along(fleet, edge1):
    plain, dropped, inside, dropped_inside = (config_map(f"{fleet.name}-{each}") for each in "abcd")
    sources = [{"repoURL": URL, "path": each} for each in ("plain", "charts/app")]
    app = application(
        fleet.name, sources=sources, destination={"name": "edge-1"}, syncPolicy={"automated": {}}
    )
    fleet.write(cluster("edge-1"), app, sources={URL: "."})
    put(fleet, "plain/all.yaml", plain, dropped)
    fleet.chart("app", inside, dropped_inside)
    fleet.up()
    before = edge1.uids(dropped, dropped_inside)

    put(fleet, "plain/all.yaml", plain)
    fleet.chart("app", inside)
    fleet.up()
    assert edge1.uids(dropped, dropped_inside) == before

    fleet.destroy()
    assert edge1.lacks(plain, inside)
    assert edge1.uids(dropped, dropped_inside) == before


def test_argo_cds_cluster_secrets_become_clusters_without_their_credentials(fleet, management):
    t = fleet.name
    kubeconfig = yaml.safe_load((fleet.root / "kubeconfig").read_text())
    address = next(each["cluster"]["server"] for each in kubeconfig["clusters"] if each["name"] == "edge-1")
    labels = {"argocd.argoproj.io/secret-type": "cluster", "team": t}
    annotations = {"region": "eu", "kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    for name, server in (("edge", address), ("far", "https://far.invalid")):
        data = {"name": name, "server": server, "config": '{"bearerToken": "hunter2"}'}
        management.create(
            manifest("v1", "Secret", f"{t}-{name}", "default", annotations, labels, stringData=data)
        )
    fleet.write(application(destination={"server": address}))

    result = fleet.cli("discover", "--from-argocd", "-l", f"team={t}")
    edge, far = yaml.safe_load_all(result.stdout)
    assert edge["spec"] == {"connection": {"kubeconfig": "kubeconfig", "context": "edge-1"}}
    assert edge["metadata"] == {
        "name": "edge",
        "labels": {"team": t},
        "annotations": {
            "region": "eu",
            "fleettree.dev/argocd-name": "edge",
            "fleettree.dev/argocd-server": address,
        },
    }
    assert far["spec"] == {}
    assert "far has no connection" in result
    assert "hunter2" not in result
