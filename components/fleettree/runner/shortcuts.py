"""When the command can do without the engine, or the engine without checkpoints."""

import ast
from collections.abc import Set
from contextlib import suppress

from fleettree.runner.project import Project
from fleettree.stack import stored
from fleettree.stack.nodes import Node
from fleettree.stack.resources import Stored
from fleettree.stack.state import State
from fleettree.tree.preparing import PreparedRun, RunInputs

NO_CHECKPOINTS = {"PULUMI_SKIP_CHECKPOINTS": "1"}
_PLAIN_PROGRAM = [
    ast.dump(each) for each in ast.parse("import fleettree\nfleettree.Fleet.from_directory()").body
]
# Steps times resources, below which checkpoints cost less than marking the state as unfinished.
_COSTLY_FROM = 5000


def are_checkpoints_costly(steps: int, resources: int) -> bool:
    return steps * resources >= _COSTLY_FROM


def why_no_shortcuts(project: Project, run_inputs: RunInputs) -> str | None:
    """They need the documents to be all that the program registers, so that marks can recover all of it."""
    if run_inputs.environment.fleet.spec.delivery != "guarded":
        return "the stock plugin's resources carry no marks"
    if run_inputs.state.has_other_resources:
        return "the stack has resources of your own"
    if "main" in project.settings:
        return "Pulumi.yaml names another program"
    return None if _is_plain_program(project) else "__main__.py does more than Fleet.from_directory()"


def _is_plain_program(project: Project) -> bool:
    with suppress(OSError, SyntaxError):
        module = ast.parse((project.root / "__main__.py").read_bytes())
        statements = module.body if ast.get_docstring(module) is None else module.body[1:]
        return list(map(ast.dump, statements)) == _PLAIN_PROGRAM
    return False


def count_differences(prepared: PreparedRun, state: State) -> int:
    """How many resources the engine would have to record."""
    count, unseen, replayed = 0, dict(state.nodes), set(prepared.intent.replayed)
    unsure = {*prepared.intent.doubted, *prepared.intent.maybe_removed, *prepared.intent.creating}
    for node in prepared.nodes:
        old = unseen.pop(node.stored_key, None)
        frozen = node.owner in prepared.changes.scope.frozen or node.key.base.name in replayed
        if not (old and (frozen or _is_settled(old, node, unsure)) and _is_recorded(node, old)):
            count += 1
    # A destroy aimed at a cluster runs no program, and so leaves that cluster in the stack's outputs.
    outdated = state.outputs.get(stored.ADDONS, {}).keys() - {str(node.owner) for node in prepared.nodes}
    return count + len(unseen) + len(outdated)


def _is_settled(old: Stored, node: Node, unsure: Set[str]) -> bool:
    in_doubt = unsure and not unsure.isdisjoint(map(str, node.leaves))
    return old.settled and not (in_doubt or old.outputs.get(stored.UNREADY))


def _is_recorded(node: Node, old: Stored) -> bool:
    if node.alias or node.awaits_cluster:
        return False
    # An earlier run's note of its additions is no reason to start the engine.
    inputs = [each.inputs | {stored.ADDING: None} for each in (node, old.node)]
    return (
        inputs[0] == inputs[1] and node.parent == old.node.parent and set(node.after) == set(old.node.after)
    )
