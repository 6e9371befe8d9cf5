"""An override's rules become patches, each for the clusters that its selector picks."""

import json
import re
from dataclasses import dataclass
from typing import Any

from fleettree.formats.json_text import Json
from fleettree.importers.fields import Field, Foreign
from fleettree.importers.kubefleet.hub_objects import ENVELOPES
from fleettree.importers.kubefleet.scheduling import term_selectors
from fleettree.objects.selectors import ObjectSelector

_VARIABLE_OR_MARKUP = re.compile(r"\$\{MEMBER-CLUSTER-(?:NAME|LABEL-KEY-([^}]*))\}|\{(?=[{%#]|\$\{MEMBER-)")


@dataclass(frozen=True)
class Override:
    document: Foreign
    placement: tuple[str, str] | None  # the kind and name of the one placement that it is for
    patches: list[Json]

    def patches_for(self, placement: Foreign, objects: list[Json]) -> list[Json]:
        elsewhere = placement.kind == "ResourcePlacement" and self.document.kind == "ResourceOverride"
        if self.placement not in (None, (placement.kind, placement.name)) or (
            elsewhere and placement.namespace != self.document.namespace
        ):
            return []
        return [
            patch
            for patch in self.patches
            if any(map(ObjectSelector.model_validate(patch["target"]).matches, objects))
        ]


def override_of(document: Foreign) -> Override:
    spec, namespaced = document["spec"], document.kind == "ResourceOverride"
    selectors = spec["resourceSelectors" if namespaced else "clusterResourceSelectors"]
    namespace = document.namespace if namespaced else None
    targets = [target for each in selectors for target in _targets(each, namespace)]
    rules = [patch for rule in spec["policy"]["overrideRules"] if (patch := _patch(rule))]
    patches = [rule | {"target": target} for rule in rules for target in targets]
    return Override(document, _placement_named(spec["placement"]), patches)


def _placement_named(reference: Field) -> tuple[str, str] | None:
    scope = reference["scope"].choice("Cluster", "Namespaced")
    if not reference:
        return None
    kind = "ClusterResourcePlacement" if scope == "Cluster" else "ResourcePlacement"
    return kind, reference["name"].text()


def _targets(selector: Field, namespace: str | None) -> list[Json]:
    selector["version"].text("")
    selector["selectionScope"].data()
    selector["labelSelector"].refuse("An override selects by name")
    group, kind, name = selector["group"].text(""), selector["kind"].text(), selector["name"].text()
    if kind in ENVELOPES:
        raise selector.error("overriding an envelope is not supported. Select the object inside it")
    target = {"group": _exactly(group) or "^$", "kind": _exactly(kind), "name": _exactly(name)}
    if namespace:
        return [target | {"namespace": _exactly(namespace)}]
    return [target, {"namespace": _exactly(name)}] if (group, kind) == ("", "Namespace") else [target]


def _exactly(text: str) -> str:
    return re.escape(text).replace(r"\-", "-")


def _patch(rule: Field) -> Json | None:
    operations = [
        {"op": each["op"].choice("add", "remove", "replace"), "path": _templated(each["path"].text())}
        | ({} if each["op"].text() == "remove" else {"value": _templated(each["value"].data())})
        for each in rule["jsonPatchOverrides"]
    ]
    deletes = rule["overrideType"].choice("JSONPatch", "Delete") == "Delete"
    if rule["clusterSelector"].value is None:
        rule.warn("a rule without a clusterSelector applies to no cluster")
        return None
    selectors = term_selectors(rule["clusterSelector"]["clusterSelectorTerms"])
    return {"patch": {"$patch": "delete"} if deletes else operations, "clusterSelectors": selectors}


def _templated(value: Any) -> Any:
    """KubeFleet's two variables in Jinja's spelling, and all else literal."""
    if isinstance(value, dict):
        return {_templated(key): _templated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_templated(item) for item in value]
    return _VARIABLE_OR_MARKUP.sub(_in_jinja, value) if isinstance(value, str) else value


def _in_jinja(found: re.Match[str]) -> str:
    if found[0] == "{":
        return '{{ "{" }}'
    return "{{ cluster.name }}" if found[1] is None else f"{{{{ cluster.labels[{json.dumps(found[1])}] }}}}"
