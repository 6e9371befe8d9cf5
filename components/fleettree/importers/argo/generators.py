"""An ApplicationSet's generators. Each gives sets of parameters."""

from dataclasses import dataclass, replace
from typing import Any

from fleettree.formats.json_text import Json, to_json
from fleettree.formats.yaml_reading import merge_values, parse
from fleettree.importers.argo.clusters import PROJECT, Hub, Known
from fleettree.importers.argo.git_generator import from_git
from fleettree.importers.argo.templates import Renderer, flattened, normalized
from fleettree.importers.fields import Field
from fleettree.importers.gitops.repositories import blamed_on
from fleettree.objects.selectors import LabelSelector

_READ = ("list", "clusters", "git", "matrix", "merge")
_ASK_A_SERVICE = ("scmProvider", "pullRequest", "plugin", "clusterDecisionResource")
_MOST_SETS = 100_000


def kind_of(generator: Field) -> str:
    kinds = [each for each in (*_READ, *_ASK_A_SERVICE) if generator[each].value is not None]
    if len(kinds) != 1:
        raise generator.error(f"a generator has exactly one of {', '.join(_READ)}")
    if kinds[0] in _ASK_A_SERVICE:
        raise generator[kinds[0]].error("not supported, since it asks a service. Save its answer as a `list`")
    return kinds[0]


@dataclass(frozen=True)
class Generators:
    hub: Hub
    renderer: Renderer

    def run(self, generator: Field) -> list[Json]:
        kind = kind_of(generator)
        given = generator[kind]
        given["template"].data()  # the set reads a top generator's; Argo CD ignores a nested one's
        if kind in ("git", "clusters"):
            given["values"].text_mapping()  # also when there turns out to be nothing to add them to
        if kind == "git":
            sets = [self._with_values(each, given) for each in from_git(self.hub, given, self.renderer)]
        else:
            sets = {
                "list": self._list,
                "clusters": self._clusters,
                "matrix": self._matrix,
                "merge": self._merge,
            }[kind](given)
        selector = generator["selector"].model(LabelSelector)
        return [each for each in sets if selector.empty or selector.matches(flattened(each))]

    def _list(self, given: Field) -> list[Json]:
        sets = [self._element(each) for each in given["elements"]]
        text = given["elementsYaml"].text("")
        with blamed_on(given["elementsYaml"]):
            documents = parse(text, "elementsYaml")
        more = documents[0].value if documents else []
        if not (isinstance(more, list) and all(isinstance(each, dict) for each in more)):
            raise given["elementsYaml"].error("this must hold a list of mappings")
        return sets + more

    def _element(self, given: Field) -> Json:
        if self.renderer.go:
            return given.mapping()
        plain = {key: given[key].text("") for key in given.mapping() if key != "values"}
        return plain | flattened({"values": given["values"].text_mapping()})

    def _clusters(self, given: Field) -> list[Json]:
        selector = given["selector"].model(LabelSelector)
        picked = [
            each
            for each in self.hub.known
            if selector.empty or (each.labels and selector.matches(each.labels))
        ]
        sets = [self._with_values(self._of_cluster(each), given) for each in picked]
        return [{"clusters": sets}] if given["flatList"].flag() else sets

    def _of_cluster(self, known: Known) -> Json:
        annotations = known.cluster.metadata.annotations
        metadata = {"labels": known.labels, "annotations": annotations}
        return self.renderer.shaped(
            {
                "name": known.name,
                "nameNormalized": normalized(known.name),
                "server": known.server,
                "project": annotations.get(PROJECT, ""),
                "metadata": {field: marks for field, marks in metadata.items() if marks},
            }
        )

    def _with_values(self, parameters: Json, given: Field) -> Json:
        templates = given["values"].text_mapping()
        with blamed_on(given["values"]):
            values = {key: self.renderer.text(text, parameters) for key, text in templates.items()}
        return parameters | self.renderer.shaped({"values": values}) if values else parameters

    def _matrix(self, given: Field) -> list[Json]:
        children = list(given["generators"])
        if len(children) != 2:
            raise given["generators"].error("a matrix has exactly two generators")
        first, second = children
        sets: list[Json] = []
        if not (firsts := self.run(first)):
            second.data()
        for outer in firsts:
            with blamed_on(second):
                filled = replace(second, value=self._filled(second.value, outer))
            sets += [self._combined(outer, inner, given) for inner in self.run(filled)]
            if len(sets) > _MOST_SETS:
                raise given.error(f"this gives more than {_MOST_SETS:,} sets of parameters")
        return sets

    def _filled(self, value: Any, parameters: Json, path: tuple[str, ...] = ()) -> Any:
        """A generator's `values` may also use that generator's own parameters, which come later."""
        if path[-3:-1] in (("clusters", "values"), ("git", "values")) and isinstance(value, str):
            return self.renderer.where_known(value, parameters)
        if isinstance(value, dict):
            return {
                self.renderer.text(key, parameters): self._filled(item, parameters, (*path, key))
                for key, item in value.items()
            }
        return self.renderer.value(value, parameters)

    def _combined(self, first: Json, second: Json, matrix: Field) -> Json:
        if self.renderer.go:
            return merge_values(second, first)
        if clash := next((key for key in first if second.get(key, first[key]) != first[key]), None):
            raise matrix.error(f"both generators give {clash}, with different values")
        return first | second

    def _merge(self, given: Field) -> list[Json]:
        keys, children = given["mergeKeys"].texts(), list(given["generators"])
        if not keys or len(children) < 2:
            raise given.error("a merge has mergeKeys, and two or more generators")
        base, *overrides = (self._by_keys(each, keys) for each in children)
        for override in overrides:
            base = {key: merge_values(own, override.get(key, {})) for key, own in base.items()}
        return list(base.values())

    def _by_keys(self, generator: Field, keys: list[str]) -> dict[str, Json]:
        sets: dict[str, Json] = {}
        for each in self.run(generator):
            key = to_json({name: each.get(name) for name in keys})
            if sets.setdefault(key, each) is not each:
                raise generator.error(f"two sets of parameters have the merge keys {key}")
        return sets
