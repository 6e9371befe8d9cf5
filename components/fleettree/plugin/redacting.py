"""Takes a resource's secrets out of the error that its call ends with."""

import json
from collections.abc import Iterator

from fleettree.formats.json_text import Json
from fleettree.live.step import Step
from fleettree.objects.redaction import redacted
from fleettree.ownership.leaves import LeafId
from fleettree.stack import stored
from fleettree.stack.bundles import DIGEST, IS_SECRET, SECRET_OBJECTS, members_of


def without_secrets(message: str, step: Step, manifest_is_secret: bool) -> str:
    """All of a release's values count as secret, but only real secrets are looked for in part."""
    for leaf, body in _secret_bodies(step, manifest_is_secret):
        ref = leaf.ref
        public = {ref.kind, ref.namespace, ref.name, step.owner.name, str(body.get("apiVersion"))}
        message = redacted(message, body, public)
    return step.run.intent.hide_secrets(message)


def _secret_bodies(step: Step, manifest_is_secret: bool) -> Iterator[tuple[LeafId, Json]]:
    if "release" in step.inputs:
        release = stored.release_in(step.inputs)
        yield step.leaf, {key: release.get(key) for key in ("values", "credentials", "patches")}
    elif manifest_is_secret:
        yield step.leaf, json.loads(step.inputs["manifest"])
    elif SECRET_OBJECTS in step.inputs:
        for leaf, _, inputs in members_of(step.inputs):
            if inputs[IS_SECRET] and inputs[DIGEST] in step.run.texts:
                yield leaf, json.loads(step.run.texts[inputs[DIGEST]])
