"""The plugin's logic, apart from gRPC: what each call of the engine does for each type."""

from collections.abc import Callable
from typing import Protocol

from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable
from fleettree.live import manifests, releases
from fleettree.live.step import Step
from fleettree.ownership.marks import claim_key
from fleettree.plugin import markers
from fleettree.stack import stored
from fleettree.stack.stored import ResourceSettings

_CONTENT = ("manifest", "release", "values", "awaits", "digest", "refuse")
# The other terms are only remembered, which the engine does without an Update.
_ACTED_ON = ("keep_when", "implicit", "adopt", "wait")


class _Kind(Protocol):
    @property
    def ensure(self) -> Callable[[Step, Json], Json]: ...
    @property
    def read(self) -> Callable[[Step], tuple[Json, Json] | None]: ...
    @property
    def delete(self) -> Callable[[Step], None]: ...


KINDS: dict[str, _Kind] = {stored.MANIFEST: manifests, stored.RELEASE: releases, stored.MARKER: markers}


def check(step: Step) -> None:
    """Never contacts a cluster: an error here would stop every cluster."""
    step.run.updating = True
    for cluster, source in step.sources().items() if "kubeconfigs" in step.inputs else ():
        if source.text is not None and not step.run.frozen(step.owner):
            step.run.connections.learn(cluster, source)


def changed_inputs(type_: str, step: Step, old_inputs: Json) -> list[str]:
    if step.run.frozen(step.owner):
        return []
    changed = [key for key in _CONTENT if step.inputs.get(key) != old_inputs.get(key)]
    old = ResourceSettings.parse(old_inputs["terms"])
    renamed = type_ != stored.MARKER and step.outputs.get("claim") != claim_key(step.run.fleet, step.leaf)
    if renamed or any(getattr(old, name) != getattr(step.settings, name) for name in _ACTED_ON):
        changed.append("terms")
    return changed or (["drift"] if step.outputs.get("drift") else [])


def ensure(type_: str, step: Step, old_inputs: Json) -> Json:
    if old_inputs and step.run.frozen(step.owner):
        # The engine retries whatever failed last time. That must wait until the cluster is in a run again.
        return step.outputs | {"drift": ["its last change failed"]}
    try:
        return KINDS[type_].ensure(step, old_inputs)
    except BaseException:
        step.run.failed.add(step.owner)
        raise


def read(type_: str, step: Step) -> tuple[Json, Json] | None:
    run = step.run
    unseen = type_ != stored.MARKER and step.leaf.cluster in run.options.gone
    if unseen or run.frozen(step.owner) or run.options.passes_over(run.today(step.owner)):
        return step.outputs, {}
    try:
        return KINDS[type_].read(step)
    except Unreachable as error:
        if not run.options.supervised:
            raise
        # A failed Read would end the whole run.
        step.warn(f"not refreshed: {error}")
        return step.outputs, {}


def delete(type_: str, step: Step) -> None:
    is_leaf = type_ != stored.MARKER
    if is_leaf and step.run.lives_on(step.leaf):
        return
    if step.settings.role != "unfinished":
        step.run.refuse_removal(step.owner, leaf=is_leaf)
    KINDS[type_].delete(step)
