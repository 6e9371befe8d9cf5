"""One component and its children, with its manifests in bundles: `granularity: profile`.

The engine orders deletes only by edges between the resources that it deletes. With no markers to carry the
order past a resource that stays, each resource here has an edge to all that come before it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from fleettree.errors import Problem
from fleettree.formats.json_text import Json, to_json
from fleettree.objects.kinds import FLUX_RELEASE
from fleettree.objects.readiness import removes_itself
from fleettree.ownership.leaves import Owner
from fleettree.ownership.verdicts import deciding_metadata
from fleettree.planning.plan import Leaf, Part, Plan
from fleettree.planning.texts import Texts, digest_of
from fleettree.stack import stored
from fleettree.stack.bundles import Entry, pack_inputs
from fleettree.stack.nodes import Key, Node
from fleettree.stack.stored import ResourceSettings, Secret
from fleettree.tree.branches import Borrowed, Branch
from fleettree.tree.inputs import awaits_of, keep_needed_sources
from fleettree.tree.waves import is_hook_leaf, position_of

_MANY_MANIFESTS = 100


class _Section(NamedTuple):
    """Either the steps of one bundle, or one step of leaves that are resources of their own."""

    bundle: str  # its name; empty if it is none
    steps: list[list[Leaf]]


class BundledBranch(Branch):
    def __init__(self, key: Key, owner: Owner, parent: Key, base: ResourceSettings, texts: Texts) -> None:
        super().__init__(key, owner, parent, base)
        self._texts = texts

    def begin(self, part: Part, after: Sequence[Key], shared: Sequence[Leaf]) -> list[Key]:
        return [*after, self._add_bundle("shared", part, [shared], after)] if shared else list(after)

    def join(self, after: Sequence[Key]) -> list[Key]:
        return list(dict.fromkeys(after))

    def fill(self, part: Part, after: Sequence[Key], borrowed: Borrowed, *, marked: bool) -> list[Key]:
        earlier, last = list(after), list[Key]()
        for section in _sections(part, [leaf for leaf in part.leaves if leaf.id not in self.holders]):
            last = self._add_section(part, section, earlier, borrowed)
            earlier = list(dict.fromkeys([*earlier, *_lenders(section, borrowed), *last]))
        awaits = awaits_of(part, at_end_only=True)
        # That marker also tells a later run that the part was installed, which its hooks must know.
        if marked or any(map(is_hook_leaf, part.leaves)) or (awaits and len(last) != 1):
            return [self._add_ready_marker(part, earlier)]
        if awaits:
            self._await_in_last(part, awaits)
        return earlier

    def _add_section(self, part: Part, section: _Section, after: list[Key], borrowed: Borrowed) -> list[Key]:
        if section.bundle:
            return [
                self._add_bundle(section.bundle, part, section.steps, after + _lenders(section, borrowed))
            ]
        [leaves] = section.steps
        self._add_leaves(part, leaves, after, borrowed)
        return [self.holders[leaf.id] for leaf in leaves]

    def _await_in_last(self, part: Part, awaits: list[Json]) -> None:
        """The digest changes whenever an earlier resource has written something new to wait for."""
        last = self.nodes.pop()
        inputs = last.inputs | {"awaits": to_json(awaits)}
        own = set(last.leaves)
        if others := [leaf for leaf in part.leaves if leaf.id not in own]:
            digest = digest_of(" ".join(self._texts.digest(leaf.body) for leaf in others))
            telling = any(leaf.secret or leaf.id.is_release for leaf in others)
            inputs["digest"] = Secret(digest) if telling else digest
        self.nodes.append(replace(last, inputs=inputs))

    def _add_bundle(
        self, name: str, part: Part, steps: Sequence[Sequence[Leaf]], after: Sequence[Key]
    ) -> Key:
        key = self.key.child(stored.MANIFESTS, f"{self.key.name}/{name}")
        leaves = [leaf for step in steps for leaf in step]
        settings = replace(
            keep_needed_sources(self._base, {leaf.id.target for leaf in leaves}),
            owner=str(self._owner),
            part=part.title,
            adopt=part.adopt,
            timeout=part.timeout,
            keep_when=sorted(Counter(leaf.keep_when for leaf in leaves).most_common(1)[0][0]),
        )
        inputs = pack_inputs([[self._entry(leaf, settings) for leaf in step] for step in steps])
        self.holders |= {leaf.id: key for leaf in leaves}
        self.nodes.append(
            Node(
                key=key,
                parent=self.key,
                owner=self._owner,
                inputs=inputs | {"terms": settings.text()},
                after=tuple(dict.fromkeys(after)),
                awaits_cluster=part.awaits_cluster,
                members=tuple(leaf.id for leaf in leaves),
            )
        )
        return key

    def _entry(self, leaf: Leaf, common: ResourceSettings) -> Entry:
        fields: Json = {}
        if metadata := deciding_metadata(leaf.id, leaf.body):
            fields["metadata"] = metadata
        if removes_itself(leaf.body):
            fields["spec"] = {"ttlSecondsAfterFinished": 0}
        own = {"keep_when": sorted(leaf.keep_when), "ignore": list(leaf.ignore), "implicit": leaf.implicit}
        return Entry(
            leaf=leaf.id,
            api_version=leaf.body["apiVersion"],
            digest=self._texts.digest(leaf.body),
            secret=leaf.secret,
            fields=fields,
            terms={name: value for name, value in own.items() if value != getattr(common, name)},
        )


def _lenders(section: _Section, borrowed: Borrowed) -> list[Key]:
    return [key for step in section.steps for leaf in step for key in borrowed.get(leaf.id, ())]


def _stands_alone(leaf: Leaf) -> bool:
    """Removing one of these takes more than its name, and `pulumi destroy` has only the state."""
    return leaf.id.is_release or leaf.id.ref.group_kind == FLUX_RELEASE or is_hook_leaf(leaf)


def _sections(part: Part, leaves: Sequence[Leaf]) -> list[_Section]:
    places = {leaf.id: (position_of(leaf, part), _stands_alone(leaf)) for leaf in leaves}
    sections: list[_Section] = []
    for (_, alone), step in groupby(
        sorted(leaves, key=lambda leaf: places[leaf.id]), lambda leaf: places[leaf.id]
    ):
        if alone:
            sections.append(_Section("", []))
        elif not (sections and sections[-1].bundle):
            before = sum(not each.bundle for each in sections)
            sections.append(_Section(f"manifests-{before + 1}" if before else "manifests", []))
        sections[-1].steps.append(list(step))
    return sections


def advise_bundles(plan: Plan) -> list[Problem]:
    fleet = plan.environment.fleet
    count = sum(not leaf.id.is_release for _, leaf in plan.leaves())
    if count < _MANY_MANIFESTS or (fleet.spec.granularity, fleet.spec.delivery) != ("object", "guarded"):
        return []
    advice = (
        f"each of {count} manifests is a Pulumi resource, which makes runs slow. Add the line "
        "`granularity: profile` to the Fleet's spec. That deletes and restarts nothing"
    )
    return [Problem(advice, fleet.where("spec"))]
