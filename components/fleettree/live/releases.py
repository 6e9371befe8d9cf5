"""The life of a Release resource."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fleettree.changes.actions import Action
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.live.chart_rendering import chart_crds, content_digest
from fleettree.live.drift import changed_paths
from fleettree.live.pruning import claimed_containers
from fleettree.live.release_history import History
from fleettree.live.release_install import ensure
from fleettree.live.release_objects import ignored_paths
from fleettree.live.release_removal import delete
from fleettree.live.step import Step
from fleettree.objects.kinds import Ref
from fleettree.objects.readiness import removes_itself
from fleettree.ownership.marks import CONTENT_MANAGER, claims_on
from fleettree.ownership.release_marks import HELM_MANAGER
from fleettree.stack.stored import recorded_objects, release_in

__all__ = ["confirm", "crd_drift", "delete", "ensure", "object_drift", "read"]


def confirm(step: Step) -> Json | None:
    """Gives a leaf's outputs without a write. None if the release is gone, or its removal has begun."""
    api = step.api()
    history = History(api, step.leaf.ref)
    is_whole = history.installed and not history.being_removed
    return step.outputs if is_whole and not step.own_keys(api).isdisjoint(history.claims()) else None


def read(step: Step) -> tuple[Json, Json] | None:
    api = step.api()
    history = History(api, step.leaf.ref)
    outputs = {key: value for key, value in step.outputs.items() if key != "drift"}
    if not history.installed:
        # Dropping it from state would orphan whatever is left of it.
        remains = history.records or any(api.get(ref) for ref in recorded_objects(outputs))
        return (
            (outputs | {"drift": ["Helm's record is gone"]}, {})
            if remains or claimed_containers(api, step.claim(api))
            else None
        )
    if step.own_keys(api).isdisjoint(history.claims()):
        step.report(Action.KEEP, history.ref, "someone else's release now has this name")
        return None
    last = history.records[-1]
    release = release_in(step.inputs)
    drift = list(object_drift(api, release, last.revision.objects))
    # State's chart may be gone from the files. The run then changes or removes the release anyway.
    with suppress(FleetError, OSError):
        drift += crd_drift(api, step.run.root, release, step.run.fleet) if "chart" in release else ()
        drift += _content_drift(history, step.run.root, release)
    if last.status != "deployed" or not last.made_by_fleettree:
        drift.insert(
            0, f"revision {last.number} is {'made by hand' if last.status == 'deployed' else last.status}"
        )
    return outputs | ({"drift": drift} if drift else {}), {}


def _content_drift(history: History, root: Path, release: Json) -> Iterator[str]:
    """A run may have upgraded the release, and been killed before the state learnt of it."""
    last = history.records[-1]
    comparable = "pin" in release and last.status == "deployed" and last.made_by_fleettree
    if comparable and not history.has_deployed(content_digest(root, release)):
        yield f"revision {last.number} has another chart or other values"


def crd_drift(api: Api, root: Path, release: Json, fleet: str) -> Iterator[str]:
    """Of what is in crds/, only what `up` would write counts."""
    for manifest in chart_crds(api, root, release):
        live = api.get(Ref.of(manifest), manifest["apiVersion"])
        ours = live and any(claim.fleet == fleet for claim in claims_on(live, api.uid).values())
        if live is None or (ours and release.get("crds") != "Create"):
            yield from object_drift(api, release, [manifest], CONTENT_MANAGER)


def object_drift(
    api: Api, release: Json, manifests: list[Json], manager: str = HELM_MANAGER
) -> Iterator[str]:
    for manifest in manifests:
        paths = changed_paths(api, manifest, ignored_paths(release, manifest), manager)
        if paths:
            yield f"{Ref.of(manifest)} differs in {', '.join(paths)}"
        elif paths is None and not removes_itself(manifest):
            yield f"{Ref.of(manifest)} is missing"
