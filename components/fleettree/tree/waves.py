"""The order of one part's leaves: hooks and waves first, then stages, then kinds."""

import hashlib
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from fleettree.formats.json_text import Json, to_json
from fleettree.objects.phases import Phase, is_hook, phase_of, wave_of
from fleettree.objects.stages import Stage, stage_of, tier_of
from fleettree.planning.plan import Leaf, Part
from fleettree.stack.stored import HOOK, Secret

_AT_REMOVAL = (Phase.PRE_DELETE, Phase.POST_DELETE)


class Position(NamedTuple):
    phase: Phase
    wave: int
    stage: Stage
    tier: int


def is_hook_leaf(leaf: Leaf) -> bool:
    return not leaf.id.is_release and is_hook(leaf.body)


def position_of(leaf: Leaf, part: Part) -> Position:
    if leaf.id.is_release:
        return Position(Phase.MAIN, 0, leaf.stage, 0)
    phase = phase_of(leaf.body)
    if phase in _AT_REMOVAL:
        # The first of them runs them all, so it is deleted before the others.
        return Position(phase, 0, Stage.BUILT_IN, int(leaf is _hooks_with(leaf, part)[0]))
    wave = 0 if phase is Phase.CONTAINERS else wave_of(leaf.body)
    return Position(phase, wave, leaf.stage, tier_of(leaf.id.ref))


def waves_of(part: Part) -> list[list[Leaf]]:
    """Each must be ready before the next starts. Namespaces, CRDs and hooks for a removal are in none."""
    placed = sorted(((position_of(leaf, part), leaf) for leaf in part.leaves), key=lambda pair: pair[0])
    applied = [pair for pair in placed if pair[0].phase not in (Phase.CONTAINERS, *_AT_REMOVAL)]
    return [[leaf for _, leaf in pairs] for _, pairs in groupby(applied, lambda pair: pair[0][:2])]


def hook_inputs(leaf: Leaf, part: Part) -> Json:
    """A hook for a removal gets the hooks that it runs. Any other gets a digest of what makes it due."""
    if not is_hook_leaf(leaf):
        return {}
    if phase_of(leaf.body) in _AT_REMOVAL:
        together = _hooks_with(leaf, part)
        leaves: Sequence[Leaf] = together if leaf is together[0] else []
        text = to_json([each.body for each in leaves])
    else:
        leaves = [each for each in part.leaves if not is_hook_leaf(each)]
        text = hashlib.sha256(to_json([each.body for each in leaves]).encode()).hexdigest()[:16]
    # Even a digest would let a short secret be guessed.
    return {HOOK: Secret(text) if any(each.secret or each.id.is_release for each in leaves) else text}


def _hooks_with(leaf: Leaf, part: Part) -> list[Leaf]:
    """Finds the part's hooks for the same moment and cluster."""
    same = [
        each
        for each in part.leaves
        if is_hook_leaf(each)
        and (phase_of(each.body), each.id.target) == (phase_of(leaf.body), leaf.id.target)
    ]
    return sorted(same, key=lambda each: (stage_of(each.id.ref), tier_of(each.id.ref)))
