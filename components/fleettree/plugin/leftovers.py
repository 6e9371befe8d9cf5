"""Removes what a run created and died before recording. An owner's first marker says what that can be."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.kube.errors import Unreachable
from fleettree.live.search import Marked, find_claims
from fleettree.live.side_by_side import side_by_side
from fleettree.live.step import Step
from fleettree.objects.stages import Stage, stage_of, tier_of
from fleettree.ownership.leaves import MANAGEMENT, LeafId
from fleettree.plugin import leaves
from fleettree.stack import stored
from fleettree.stack.additions import Addition, additions_in, with_additions
from fleettree.stack.stored import revealed


def remove_leftovers(step: Step, held: list[LeafId]) -> None:
    """Removes those that would go before this resource if the state knew them. `held` are its leaves."""
    is_last = stored.ADDING in step.inputs
    for inputs in _notes(step):
        marker = replace(step, inputs=inputs, outputs={})
        with step.run.owner_lock(step.owner):
            pending = [each for each in additions_in(inputs) if each.leaf not in step.run.swept]
            due = [each for each in pending if is_last or _comes_after(each, step, held)]
            _remove(marker, due)
            step.run.swept.update(each.leaf for each in due)


def _notes(step: Step) -> list[Json]:
    run = step.run
    if run.updating:
        notes = run.intent.unrecorded
        return [each for each in notes if replace(step, inputs=each).owner == step.owner]
    state = run.states.own()
    markers = ((state.nodes[key].node, additions) for key, additions in state.unrecorded.items())
    return [with_additions(revealed(node.inputs), each) for node, each in markers if node.owner == step.owner]


def _comes_after(addition: Addition, step: Step, held: list[LeafId]) -> bool:
    """A custom resource goes while its controller runs. A destroy aimed at one profile spares the rest."""
    if not held:
        return False
    if addition.part != step.settings.part:
        return step.settings.part in addition.after
    return stage_of(addition.leaf.ref) > max(Stage.BUILT_IN, min(stage_of(leaf.ref) for leaf in held))


def _remove(marker: Step, additions: list[Addition]) -> None:
    by_cluster: defaultdict[str, list[Addition]] = defaultdict(list)
    for each in additions:
        by_cluster[each.leaf.cluster].append(each)
    steps = []
    for cluster, sought in by_cluster.items():
        found = _search(marker, cluster, sought)
        steps += [_step_for(marker, each, found[each.leaf]) for each in sought if each.leaf in found]
    for _, together in groupby(sorted(steps, key=_place, reverse=True), _place):
        side_by_side(leaves.delete, list(together))


def _place(step: Step) -> tuple[bool, int, int]:
    leaf = step.leaf
    return leaf.target != "definition", stage_of(leaf.ref), tier_of(leaf.ref)


def _search(marker: Step, cluster: str, sought: list[Addition]) -> dict[LeafId, Marked]:
    run = marker.run
    if cluster in run.options.gone:
        return {}
    try:
        return find_claims(marker.connect(cluster), run.fleet, {each.leaf for each in sought})
    except FleetError as error:
        goes_anyway = marker.settings.defined and cluster != MANAGEMENT and run.retired(marker.owner)
        if goes_anyway or not any(each.reached for each in sought):
            return {}
        if isinstance(error, Unreachable):
            raise marker.for_leaf(sought[0].leaf, marker.inputs, {}).still_there(error) from None
        raise


def _step_for(marker: Step, addition: Addition, marked: Marked) -> Step:
    settings = replace(
        marker.settings, owner="", part=addition.part, keep_when=sorted(marked.claim.keep_when)
    )
    inputs = {key: value for key, value in marker.inputs.items() if key == "kubeconfigs"}
    inputs |= marked.inputs(marker.connect) | {"terms": settings.text()}
    return marker.for_leaf(addition.leaf, inputs, marked.outputs)
