"""Which objects the states of the project's other environments have."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fleettree.documents.environment import split_stack
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref
from fleettree.ownership.leaves import Owner
from fleettree.stack import bundles, stored
from fleettree.stack.pulumi_cli import list_stacks, pulumi, read_with_retries
from fleettree.stack.state import State

# An object or a release, with the UID of its cluster.
Placed = tuple[str, Ref]


def find_holders(root: Path, own_environment: str) -> dict[Placed, str]:
    """Names the environment of each. It decrypts nothing, since each may have a key of its own."""
    holders: dict[Placed, str] = {}
    for stack in list_stacks(root):
        environment, _ = split_stack(stack.rpartition("/")[2])
        if environment != own_environment:
            text = read_with_retries(partial(pulumi, root, stack, "stack", "export"))
            exported = json.loads(text, object_hook=_blank_secret)
            holders |= {place: environment for _, place in objects_of(State(exported))}
    return holders


def _blank_secret(value: Json) -> Json | str:
    return "" if value.get(stored.SIGNATURE_KEY) == stored.SECRET_SIGNATURE else value


def objects_of(state: State) -> Iterator[tuple[Owner, Placed]]:
    """With those of its releases. Not a borrowed Namespace, which two environments can have in common."""
    for key, each in state.nodes.items():
        outputs = (
            {key.leaf: each.outputs} if key.is_leaf else bundles.outputs_of(each.outputs, each.node.members)
        )
        for leaf, own in outputs.items():
            if "cluster" not in own or own.get("borrowed"):
                continue
            for ref in (leaf.ref, *stored.recorded_objects(own)):
                yield leaf.owner, (own["cluster"], ref)
