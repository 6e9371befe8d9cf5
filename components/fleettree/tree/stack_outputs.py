"""The stack's output `addons`: by cluster and profile, the version of each release and of the manifests."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from urllib.parse import unquote

import pulumi

from fleettree.formats.json_text import Json
from fleettree.live.inspecting import wanted_version
from fleettree.objects.kinds import FLUX_RELEASE
from fleettree.ownership.leaves import Owner
from fleettree.planning.plan import Part, Plan
from fleettree.planning.texts import digest_of
from fleettree.stack import stored
from fleettree.stack.nodes import Key
from fleettree.tree.preparing import PreparedRun, RunInputs

Succeeded = Callable[[Iterable[Key]], Awaitable[bool]]


def export_addons(prepared: PreparedRun, run_inputs: RunInputs, succeeded: Succeeded) -> None:
    """A profile that fails, is held back or is left out of the run keeps the entry that it had."""
    before: Json = run_inputs.state.outputs.get(stored.ADDONS) or {}
    children: defaultdict[Key | None, list[Key]] = defaultdict(list)
    for node in prepared.nodes:
        children[node.parent].append(node.key)
    planned = {(part.owner, part.name): part for part in prepared.plan.parts() if part.role == "profile"}

    async def collect() -> Json:
        addons: defaultdict[str, Json] = defaultdict(dict)
        for node in (node for node in prepared.nodes if node.key.type == stored.PROFILE and node.owner):
            cluster, name = str(node.owner), unquote(node.key.name.partition("/")[2])
            part = planned.get((Owner("cluster", cluster), name))
            if part and (pulumi.runtime.is_dry_run() or await succeeded(children[node.key])):
                addons[cluster][name] = _versions(part, prepared.plan)
            elif name in before.get(cluster, {}):
                addons[cluster][name] = before[cluster][name]
        return dict(addons)

    pulumi.export(stored.ADDONS, pulumi.Output.from_input(asyncio.ensure_future(collect())))


def _versions(part: Part, plan: Plan) -> Json:
    """Manifests have no version, so they get a digest of what may be shown of them."""
    versions, digests = {}, []
    for leaf in part.leaves:
        if leaf.id.is_release or leaf.id.ref.group_kind == FLUX_RELEASE:
            versions[leaf.id.ref.name] = wanted_version(plan.environment.root, leaf) or ""
        if not (leaf.id.is_release or leaf.implicit):
            digests.append(plan.texts.digest(leaf.shown if leaf.secret else leaf.body))
    return versions | {"(manifests)": digest_of(" ".join(digests))[:8]} if digests else versions
