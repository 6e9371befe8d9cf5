"""Renders a chart for the cluster that it is to be installed on."""

import hashlib
from pathlib import Path

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json, to_json
from fleettree.helm.crds import crds_of
from fleettree.helm.dry_run import render_revision
from fleettree.kube.api import Api
from fleettree.live.records import Revision
from fleettree.live.release_history import History
from fleettree.sources.charts import locate

_DECIDE_CONTENT = ("values", "patches", "crds", "hooks")


def content_digest(root: Path, release: Json) -> str:
    content = [locate(root, release)[1], *map(release.get, _DECIDE_CONTENT)]
    if "reload" in release:  # only then, since records hold the digests of releases without it
        content.append(release["reload"])
    return hashlib.sha256(to_json(content).encode()).hexdigest()[:32]


def chart_crds(api: Api, root: Path, release: Json) -> list[Json]:
    """Helm keeps these out of its record, and would never update or remove them."""
    return crds_of(*locate(root, release), release, api.version)


def next_revision(history: History, root: Path, release: Json) -> Revision:
    """A release that was never deployed is installed, however many attempts came before."""
    api, last = history.api, history.records[-1] if history.records else None
    previous = last.revision.release if last and history.last_good else None
    try:
        rendered = render_revision(locate(root, release)[0], release, api.transport.kubeconfig, previous)
    except FleetError as error:
        raise FleetError(f"{history.ref} on {api.name}: {error}") from None
    return Revision(rendered | {"version": last.number + 1 if last else 1})
