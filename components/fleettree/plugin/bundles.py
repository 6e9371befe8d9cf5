"""The life of a Manifests resource: that of each of its members, step by step."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.live.side_by_side import side_by_side
from fleettree.live.step import Step, Unfinished
from fleettree.ownership.leaves import LeafId
from fleettree.plugin import leaves
from fleettree.stack import stored
from fleettree.stack.bundles import OBJECTS, members_of, outputs_of, pack_outputs
from fleettree.stack.differences import same_manifest


class MemberCall(NamedTuple):
    step: Step
    old_inputs: Json  # empty if the bundle's record does not have it


def calls_for(step: Step, old_inputs: Json) -> list[list[MemberCall]]:
    """Splits a call for the bundle into one for each member, in the order of their creation."""
    members = members_of(step.inputs)
    outputs = outputs_of(step.outputs, (each.leaf for each in members))
    earlier = members if old_inputs is step.inputs else members_of(old_inputs) if old_inputs else []
    old = {(each.leaf.target, each.leaf.ref): each.inputs for each in earlier}

    def call(leaf: LeafId, inputs: Json) -> MemberCall:
        recorded = old.get((leaf.target, leaf.ref), {}) if leaf in outputs else {}
        return MemberCall(step.for_leaf(leaf, inputs, outputs.get(leaf, {})), recorded)

    steps = groupby(members, lambda each: each.step)
    return [[call(each.leaf, each.inputs) for each in together] for _, together in steps]


def each_call(step: Step, old_inputs: Json) -> Iterator[MemberCall]:
    return (call for together in calls_for(step, old_inputs) for call in together)


def changed_inputs(step: Step, old_inputs: Json) -> list[str]:
    changed = [leaves.changed_inputs(*call) for call in each_call(step, old_inputs)]
    if not any(changed):
        return []
    return [key for key in (OBJECTS, "secretObjects") if step.inputs.get(key) != old_inputs.get(key)] or [
        "drift"
    ]


def ensure(step: Step, old_inputs: Json) -> Json:
    steps = calls_for(step, old_inputs)
    done: dict[LeafId, Json] = {}

    def ensure_one(call: MemberCall) -> None:
        try:
            done[call.step.leaf] = leaves.ensure(*call)
        except Unfinished as error:
            done[call.step.leaf] = error.outputs
            raise

    try:
        for together in steps:
            side_by_side(ensure_one, together)
    except FleetError as error:
        if not done:
            raise
        # The engine stores the new inputs of all members, also of those that the run did not get to.
        reached = {call.step.leaf: _unreached(call) for together in steps for call in together} | done
        raise Unfinished(error, pack_outputs(step.run.fleet, step.owner, reached)) from None
    ordered = {call.step.leaf: done[call.step.leaf] for together in steps for call in together}
    return pack_outputs(step.run.fleet, step.owner, ordered)


def _unreached(call: MemberCall) -> Json:
    step, old_inputs = call
    if old_inputs and (leaves.reasons_to_write(*call) or step.name in step.run.maybe_removed):
        # A Job that has removed itself runs again only for a new manifest.
        return step.outputs | {stored.REDO if same_manifest(old_inputs, step.inputs) else stored.STALE: True}
    return step.outputs


def read(step: Step) -> tuple[Json, Json]:
    """A member whose object is ours no more loses its record, and so the next `up` creates it."""
    members = [call.step for call in each_call(step, step.inputs) if call.old_inputs]
    found: dict[LeafId, Json] = {each.leaf: {} for each in members}

    def read_one(member: Step) -> None:
        if result := leaves.read(member):
            found[member.leaf] = result[0]

    side_by_side(read_one, members)
    if all(found[each.leaf] == each.outputs for each in members):
        return step.outputs, {}
    flags = {key: step.outputs[key] for key in (stored.UNFINISHED, stored.UNREADY) if key in step.outputs}
    return pack_outputs(step.run.fleet, step.owner, found) | flags | _describe_drift(found), {}


def _describe_drift(found: dict[LeafId, Json]) -> Json:
    """It is for the person who reads the refresh."""
    drift = [f"{leaf.ref} is missing" for leaf, outputs in found.items() if not outputs]
    drift += [f"{leaf.ref} differs" for leaf, outputs in found.items() if "drift" in outputs]
    return {"drift": drift} if drift else {}


def delete(step: Step) -> None:
    for together in reversed(calls_for(step, step.inputs)):
        side_by_side(leaves.delete, [call.step for call in together if call.old_inputs])
