"""What a preview says of one resource. The state has only digests, so the fields come from the cluster."""

from collections.abc import Iterator
from dataclasses import replace

from fleettree.changes.actions import Action
from fleettree.errors import FleetError
from fleettree.formats.json_text import Json
from fleettree.live.comparing import manifest_lines, release_lines
from fleettree.live.manifests import manifest_in
from fleettree.live.side_by_side import side_by_side
from fleettree.live.step import Step
from fleettree.objects.masking import mask_secret
from fleettree.plugin import bundles, leaves
from fleettree.plugin.redacting import without_secrets
from fleettree.stack import stored

_LINES_SHOWN = 60


def preview_changes(type_: str, step: Step, old_inputs: Json) -> list[str]:
    """Never fails: a cluster that does not answer must not stop the preview of the others."""
    if type_ == stored.MARKER or step.frozen:
        return []
    calls = bundles.each_call(step, old_inputs) if type_ == stored.MANIFESTS else [(step, old_inputs)]
    known = [leaves.with_inherited(*call) for call in calls]
    changing = [(each, old) for each, old in known if leaves.reasons_to_write(each, old)]
    if step.run.options.outcomes:
        _report_drift(changing)
        return []
    is_new = not any(old for _, old in known)
    if is_new or (type_ == stored.MANIFEST and old_inputs):
        return []  # the engine shows these by itself, from the inputs
    return _shortened(_describe_all(changing))


def _describe_all(changing: list[tuple[Step, Json]]) -> list[str]:
    lines = {each.name: [] if old else [f"+ {each.leaf.ref}"] for each, old in changing}
    updated = [each for each, old in changing if old]
    side_by_side(lambda each: lines[each.name].extend(_describe(each)), updated)
    return [line for each in lines.values() for line in each]


def _report_drift(changing: list[tuple[Step, Json]]) -> None:
    """The program has told of all other changes, but it cannot see what a preview's refresh has found."""
    for each, old in changing:
        if "drift" in each.outputs:
            each.report(Action.UPDATE, each.leaf.ref)
        elif not old and each.name not in each.run.creating:
            each.report(Action.CREATE, each.leaf.ref)


def _describe(step: Step) -> Iterator[str]:
    try:
        yield from _changed_fields(replace(step, inputs=leaves.inputs_with_text(step)))
    except FleetError as error:
        yield without_secrets(f"~ {step.leaf.ref} cannot be compared: {error}", step, False)


def _changed_fields(step: Step) -> list[str]:
    masked = step.run.intent.shown.get(step.name)
    if step.leaf.is_release:
        release = stored.release_in(step.inputs)
        return release_lines(step.api(), step.run.root, release, masked or release)
    manifest = manifest_in(step.inputs)
    return manifest_lines(step.api(), manifest, masked or mask_secret(manifest), step.settings.ignore)


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _LINES_SHOWN:
        return lines
    return [
        *lines[:_LINES_SHOWN],
        f"and {len(lines) - _LINES_SHOWN} more lines, which `fleettree diff` shows",
    ]
