"""The life of a Release resource."""

from collections.abc import Iterator

from fleettree.changes.actions import Action
from fleettree.formats.json_text import Json
from fleettree.kube.api import Api
from fleettree.live.drift import changed_paths
from fleettree.live.release_history import History, made_by_fleettree
from fleettree.live.release_install import ensure, ignored_paths
from fleettree.live.release_removal import claimed_containers, delete, recorded_objects
from fleettree.live.step import Step
from fleettree.objects.kinds import Ref
from fleettree.objects.readiness import removes_itself
from fleettree.stack.stored import release_in

__all__ = ["delete", "ensure", "object_drift", "read"]


def read(step: Step) -> tuple[Json, Json] | None:
    api = step.api()
    history = History(api, step.leaf.ref)
    outputs = {key: value for key, value in step.outputs.items() if key != "drift"}
    if not history.installed:
        # Dropping it from state would orphan whatever is left of it.
        remains = history.records or any(
            api.get(Ref.of(each)) for each, _ in recorded_objects(outputs).values()
        )
        return (
            (outputs | {"drift": ["Helm's record is gone"]}, {})
            if remains or claimed_containers(api, step.claim(api))
            else None
        )
    if step.own_keys(api).isdisjoint(history.claims()):
        step.report(Action.KEEP, history.ref, "someone else's release now has this name")
        return None
    last = history.records[-1]
    drift = list(object_drift(api, release_in(step.inputs), last.objects))
    if last.status != "deployed" or not made_by_fleettree(last):
        drift.insert(
            0, f"revision {last.revision} is {'made by hand' if last.status == 'deployed' else last.status}"
        )
    return outputs | ({"drift": drift} if drift else {}), {}


def object_drift(api: Api, release: Json, manifests: list[Json]) -> Iterator[str]:
    for manifest in manifests:
        paths = changed_paths(api, manifest, ignored_paths(release, manifest))
        if paths:
            yield f"{Ref.of(manifest)} differs in {', '.join(paths)}"
        elif paths is None and not removes_itself(manifest):
            yield f"{Ref.of(manifest)} is missing"
