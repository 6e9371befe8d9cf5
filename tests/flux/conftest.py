import json

import pytest
from seeing.looking import Lookout

from fleettree.runner import live_view
from fleettree.sandbox.stand_ins import FluxStandIn
from support.documents import cluster, config_map, manifest, profile, release


class FluxBench(Lookout):
    """A fleet with one release, which Flux installs on edge-1 from the chart `app`."""

    repository = "https://charts.example.com"

    @property
    def helm_release(self):
        return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", f"edge-1-{self.name}", "default")

    @property
    def edge(self):
        return cluster("edge-1", connection={"secretRef": {"name": f"{self.name}-kubeconfig"}})

    def publish(self, *objects, crds=()):
        self.chart("app", *objects, crds=crds)

    def via_flux(self, adopt="never", **fields):
        source = {"chart": "app", "repository": self.repository, "version": "0.1.0", "via": "flux"}
        entry = release(self.name, "app") | source | fields
        self.write(self.edge, profile("addons", releases=[entry], adopt=adopt, timeout="1m"))

    def nothing(self):
        self.write(self.edge)


@pytest.fixture
def bench(shared_sandbox, management, tmp_path, monkeypatch):
    bench = FluxBench(tmp_path / "fleet", shared_sandbox.kubeconfig)
    monkeypatch.setattr(live_view, "read_state", bench.state_of)
    kubeconfig = {"value": json.dumps(shared_sandbox.kubeconfig_for("edge-1"))}
    management.create(manifest("v1", "Secret", f"{bench.name}-kubeconfig", "default", stringData=kubeconfig))
    bench.publish(config_map(bench.name, None, key="{{ .Values.key | default `value` }}"))
    with FluxStandIn(shared_sandbox, "management", {"app": bench.root / "charts/app"}):
        yield bench
    # A later stand-in would take up what is left.
    if management.get(bench.helm_release):
        management.patch(bench.helm_release, {"metadata": {"finalizers": None}, "spec": {"suspend": True}})
        management.delete(bench.helm_release)
