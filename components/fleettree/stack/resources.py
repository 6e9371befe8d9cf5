"""What the state holds of one resource."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from fleettree.changes.deployed import DeployedLeaf
from fleettree.formats.json_text import Json
from fleettree.ownership.leaves import LeafId
from fleettree.ownership.marks import KeepWhen
from fleettree.stack import bundles, stored
from fleettree.stack.nodes import Key, Node, leaf_key
from fleettree.stack.stored import ResourceSettings, with_secrets


@dataclass(frozen=True)
class Stored:
    """One resource, or one member of a bundle."""

    node: Node
    resource: Json
    bundle: Key | None = None

    @property
    def holder(self) -> Key:
        """The resource that has it."""
        return self.bundle or self.node.key

    @cached_property
    def settings(self) -> ResourceSettings:
        return ResourceSettings.parse(self.node.inputs.get("terms", "{}"))

    @cached_property
    def leaf(self) -> LeafId:
        return self.node.key.leaf

    @cached_property
    def outputs(self) -> Json:
        given = {} if self.resource["type"].startswith(stored.STOCK) else self.resource.get("outputs") or {}
        return stored.recorded_outputs(given)

    @property
    def given(self) -> Json:
        """The inputs as they are stored. A stock leaf's node has them as ours would be."""
        return dict(with_secrets(self.resource.get("inputs") or {}))

    @property
    def settled(self) -> bool:
        failed = self.resource.get("initErrors") and not self.outputs.get(stored.UNREADY)
        return not (failed or self.resource.get("delete") or any(map(self.outputs.get, stored.UNSETTLED)))

    def members(self) -> Iterator["Stored"]:
        """Yields the leaves of a bundle that some run has got to."""
        members = bundles.members_of(stored.revealed(self.node.inputs))
        outputs = bundles.outputs_of(self.outputs, self.node.members)
        for leaf, _, inputs in members:
            if leaf in outputs:
                node = replace(self.node, key=leaf_key(leaf), inputs=inputs, members=())
                yield Stored(node, {"type": stored.MANIFEST, "outputs": outputs[leaf]}, self.node.key)

    @property
    def deployed(self) -> DeployedLeaf:
        inputs, settings = stored.revealed(self.node.inputs), self.settings
        body = (
            stored.release_in(inputs) if "release" in inputs else json.loads(inputs.get("manifest", "null"))
        )
        known = bool(self.outputs)  # the stock plugin tells nothing of how it came by an object
        return DeployedLeaf(
            id=self.leaf,
            part=settings.part,
            body=body,
            adopt=settings.adopt,
            keep_when=frozenset(map(KeepWhen, settings.keep_when)),
            implicit=settings.implicit,
            adopted=self.outputs.get("adopted", "") if known else None,
            borrowed=bool(self.outputs.get("borrowed")) if known else None,
            settled=self.settled,
            digest=inputs.get(bundles.DIGEST, ""),
        )
