"""A stand-in for Pulumi's engine under `--continue-on-error`: one step at a time, with the state in memory.

Like the real one, it skips what depends on a failure, still runs every delete, and keeps all that a failed
delete depends on. It does nothing to keep its state sound: that is fleettree's job.
"""

from dataclasses import replace
from functools import cache
from graphlib import TopologicalSorter
from types import SimpleNamespace

from fleettree.errors import FleetError, Problems
from fleettree.live.run import Run
from fleettree.live.step import Step, Unfinished
from fleettree.loading.environments import environment_directory, load_environment
from fleettree.plugin import lifecycle
from fleettree.stack.intent import Intent
from fleettree.stack.options import RunOptions
from fleettree.stack.state import State, key_of
from fleettree.stack.stored import revealed
from fleettree.tree.preparing import RunInputs

STACK = "dev"


class StandInEngine:
    def __init__(self, root, project):
        self._root, self._project = root, project
        self._resources = {}  # by URN, as `pulumi stack export` has them
        self._run, self._errors, self.options = None, [], RunOptions()
        self.warnings = []  # of the last run

    def up(self, *, refresh=False, outcomes=""):
        """The errors of the run. `outcomes` is a file for what the run reports."""
        self._begin(outcomes)
        prepared = self._lay_out()
        if refresh:
            self._refresh()
        self._run.announce(Intent.parse(prepared.intent.text()))
        registered, failed = {}, set()
        for node in prepared.nodes:
            registered[self._urn(node.key)] = self._register(node, failed)
        leftovers = [urn for urn in self._resources if urn not in registered]
        self._resources = {urn: each for urn, each in registered.items() if each} | {
            urn: self._resources[urn] for urn in leftovers
        }
        self._delete(leftovers)
        return self._errors

    def destroy(self):
        self._begin()
        self._delete(list(self._resources))
        return self._errors

    def dangling(self):
        """References to resources that the state lacks, for which Pulumi would refuse to load it."""
        return {urn for each in self._resources.values() for urn in _needs(each)} - self._resources.keys()

    def _begin(self, outcomes=""):
        self._run, self._errors = (
            Run(self._root, self._project, STACK, replace(self.options, outcomes=outcomes)),
            [],
        )
        self.warnings = []
        self._run.states = SimpleNamespace(own=cache(self._state), others=list)

    def _state(self):
        return State({"deployment": {"resources": list(self._resources.values())}})

    def _lay_out(self):
        problems = Problems()
        return RunInputs(
            environment=load_environment(self._root, environment_directory(self._root, STACK), problems),
            state=self._state(),
            secret=lambda _: None,
            options=self.options,
        ).prepare(problems)

    def _register(self, node, failed):
        """What the state holds for it afterwards, if anything."""
        urn = self._urn(node.key)
        if node.alias:
            self._rename(self._urn(node.key._replace(name=node.alias)), urn)
        old = self._resources.get(urn)
        new = {
            "urn": urn,
            "type": node.key.type,
            "parent": self._urn(node.parent) if node.parent else "",
            "dependencies": [self._urn(key) for key in node.after],
            "inputs": node.inputs,
            "outputs": old["outputs"] if old else {},
        }
        if not node.key.is_custom:
            return new
        lifecycle.check(step := self._step(new))
        if not failed.isdisjoint(new["dependencies"]):
            failed.add(urn)
            return old
        old_inputs = revealed(old["inputs"]) if old else {}
        if old and not (old.get("initErrors") or lifecycle.changed_inputs(new["type"], step, old_inputs)):
            return new
        try:
            return new | {"outputs": lifecycle.ensure(new["type"], step, old_inputs)}
        except FleetError as error:
            self._errors.append(str(error))
            failed.add(urn)
            partial = isinstance(error, Unfinished)
            return new | {"outputs": error.outputs, "initErrors": [str(error)]} if partial else old

    def _delete(self, urns):
        held = set()
        for urn in reversed(_dependencies_first(urns, self._resources)):
            resource = self._resources[urn]
            if urn not in held and self._deleted(resource):
                del self._resources[urn]
            else:
                held |= _needs(resource)

    def _deleted(self, resource):
        try:
            if key_of(resource["urn"]).is_custom:
                lifecycle.delete(resource["type"], self._step(resource))
        except FleetError as error:
            self._errors.append(str(error))
            return False
        return True

    def _refresh(self):
        for urn, resource in list(self._resources.items()):
            if not key_of(urn).holds_leaves:
                continue
            if found := lifecycle.read(resource["type"], self._step(resource)):
                resource.update(outputs=found[0], inputs=resource["inputs"] | found[1])
            else:
                self._rename(urn, None)

    def _rename(self, old, new):
        """With no new name, it forgets the resource."""

        def renamed(urn):
            return new if urn == old else urn

        for each in self._resources.values():
            dependencies = list(filter(None, map(renamed, each["dependencies"])))
            each.update(urn=renamed(each["urn"]), parent=renamed(each["parent"]), dependencies=dependencies)
        self._resources = {each["urn"]: each for each in self._resources.values() if each["urn"]}

    def _step(self, resource):
        key = key_of(resource["urn"])
        return Step(
            run=self._run,
            name=key.base.name,
            resource=key,
            inputs=revealed(resource["inputs"]),
            outputs=resource["outputs"],
            warn=self.warnings.append,
        )

    def _urn(self, key):
        return key.urn(self._project, STACK)


def _needs(resource):
    return {resource["parent"], *resource["dependencies"]} - {""}


def _dependencies_first(urns, resources):
    return list(
        TopologicalSorter({urn: sorted(_needs(resources[urn]) & {*urns}) for urn in urns}).static_order()
    )
