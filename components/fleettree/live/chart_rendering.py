"""Renders a chart for the cluster that it is to be installed on."""

from contextlib import suppress
from pathlib import Path

from fleettree.formats.json_text import Json
from fleettree.helm.charts import Rendered, locate, looks_up, render
from fleettree.kube.api import Api
from fleettree.sources.helm_program import HelmError


def render_for(api: Api, root: Path, release: Json, *, upgrade: bool) -> Rendered:
    if looks_up(locate(root, release)[0]):
        with suppress(HelmError):  # the server cannot know the kinds of CRDs that are yet to be applied
            return render(root, release, upgrade=upgrade, kubeconfig=api.transport.kubeconfig)
    return render(root, release, api.version, api.discovery.capabilities(), upgrade=upgrade)
