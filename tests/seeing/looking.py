"""Runs `status`, `diff` and `drift` in process, on real API servers, with the stand-in engine's state."""

import json
from contextlib import chdir

import typer
from applying.bench import Bench
from typer.testing import CliRunner

from fleettree.cli.inspecting import diff, drift, status
from fleettree.formats.json_text import to_yaml
from fleettree.formats.yaml_reading import parse_values
from fleettree.kube.connections import Connections
from fleettree.kube.sources import KubeconfigSource
from fleettree.objects.kinds import Ref
from fleettree.stack.state import State

app = typer.Typer()
for command in (status, diff, drift):
    app.command()(command)


class Lookout(Bench):
    def __init__(self, root, kubeconfig):
        super().__init__(root, kubeconfig)
        self.file("Pulumi.yaml", to_yaml({"name": self.name, "runtime": "python"}))

    def state_of(self, project):
        return self.engine._state() if project.stack == "dev" else State()

    def invoke(self, *arguments):
        with chdir(self.root):
            return CliRunner().invoke(app, arguments, catch_exceptions=False, env={"PULUMI_STACK": "dev"})

    def output(self, *arguments):
        result = self.invoke(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def data(self, *arguments):
        return json.loads(self.output(*arguments, "--format", "json"))

    def statuses(self, *arguments):
        return self.data("status", *arguments)["addons"]

    def verdict(self):
        """Of the only add-on."""
        (addon,) = self.statuses()
        return addon["synced"], addon["healthy"], addon["reason"]

    def changed_fields(self):
        changes = self.data("diff")["changes"]
        return {f["path"]: (f.get("before"), f.get("after")) for each in changes for f in each["fields"]}

    def api(self):
        source = KubeconfigSource(kubeconfig="kubeconfig", context="edge-1")
        return Connections(self.root, {"edge-1": source}).connect("edge-1")

    def edit_by_hand(self, manifest, patch):
        """A stand-in for `kubectl edit`: a patch under its field manager's name."""
        api = self.api()
        api.patch(api.get(Ref.of(manifest)), patch, "kubectl-edit")

    def edit_kubeconfig(self, edit):
        config = parse_values((self.root / "kubeconfig").read_text(), "kubeconfig")
        edit(config)
        self.file("kubeconfig", to_yaml(config))
