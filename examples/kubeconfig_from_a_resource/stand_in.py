"""A stand-in for a resource that makes a cluster. It makes none, and reads an existing one's kubeconfig."""

from pathlib import Path
from typing import Any

import pulumi
from pulumi import dynamic


class _Reader(dynamic.ResourceProvider):
    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        file = Path(props["file"])
        if not file.exists():
            raise pulumi.RunError(f"there is no {file}")
        return dynamic.CreateResult(file.name, {"file": props["file"], "kubeconfig": file.read_text()})

    def diff(self, _id: str, _olds: dict[str, Any], _news: dict[str, Any]) -> dynamic.DiffResult:
        changed = _olds["file"] != _news["file"]
        return dynamic.DiffResult(changes=changed, replaces=["file"] if changed else [])


class CloudCluster(dynamic.Resource):
    kubeconfig: pulumi.Output[str]

    def __init__(self, name: str, kubeconfig_file: str, opts: pulumi.ResourceOptions | None = None) -> None:
        secret = pulumi.ResourceOptions(additional_secret_outputs=["kubeconfig"])
        props = {"file": kubeconfig_file, "kubeconfig": None}
        super().__init__(_Reader(), name, props, pulumi.ResourceOptions.merge(secret, opts))
