"""What a Go template sees: the context and functions of Sveltos and of Cluster API's Helm add-on."""

import copy
import re
from collections.abc import Callable
from typing import Any

from fleettree.documents.specs import AddonSpec
from fleettree.errors import bad_input
from fleettree.formats.json_text import Json
from fleettree.objects.kinds import with_metadata
from fleettree.rendering.scope import Scope
from fleettree.templating.go import templates as go_templates
from fleettree.templating.unknown import Unknown

# The documents know these four; all else about a cluster that the fleet creates is on the live object.
_NEEDS_LIVE = re.compile(r"\.Cluster\b(?!\.metadata\.(name|namespace|labels|annotations)\b)")
_OTHER_NAMES = {"InfraCluster": "InfrastructureProvider", "ControlPlane": "KubeadmControlPlane"}


def render_go(text: str, scope: Scope) -> str | None:
    """None if the text cannot be rendered before its cluster exists."""
    if "{{" not in text:
        return text
    inputs = _Inputs(scope)
    context = _context_from_documents(text, scope, inputs)
    live = _add_live_cluster(context, text, scope)
    try:
        return go_templates.render(text, context, inputs.functions())
    except go_templates.ExecutionFailed:
        if isinstance(live, Unknown):
            return None
        raise


def _context_from_documents(text: str, scope: Scope, inputs: "_Inputs") -> Json:
    context = go_templates.cluster_context(scope.cluster) if scope.cluster else {}
    for alias, name in _OTHER_NAMES.items():
        if name in context:
            context[alias] = context[name]
    if "MgmtResources" in text:
        mentioned = [name for name in inputs.objects if name in text]
        context["MgmtResources"] = {name: inputs.get(name) for name in mentioned or inputs.objects}
    return context


def _add_live_cluster(context: Json, text: str, scope: Scope) -> Json | Unknown | None:
    """Puts the live Cluster object in the context if the text needs it, and returns what was found."""
    if not (_is_created(scope) and _NEEDS_LIVE.search(text)):
        return None
    live = scope.live_cluster()
    if isinstance(live, Unknown):
        known = (scope.declared_cluster or {}) | {"metadata": context["Cluster"]["metadata"]}
        context["Cluster"] = go_templates.pending("cluster.live", known)
    elif live:
        context["Cluster"] = copy.deepcopy(live)
    return live


def render_go_now(text: str, scope: Scope) -> str:
    """For text that decides which objects there are: leaving it for later would leave them out."""
    if (rendered := render_go(text, scope)) is None:
        raise bad_input(
            "this template fails while its cluster does not exist, so its objects cannot be named. "
            "Give the fields that it loops over or indexes in the Cluster's goContext.Cluster"
        )
    return rendered


def _is_created(scope: Scope) -> bool:
    spec = scope.cluster.spec if scope.cluster else None
    return bool(spec and (spec.manifests or spec.releases) and "Cluster" not in spec.go_context)


class _Inputs:
    """An unknown id or field yields nothing, and is no error. A change lasts for the rest of the template."""

    def __init__(self, scope: Scope) -> None:
        spec = getattr(scope.document, "spec", None)
        given = spec.inputs if isinstance(spec, AddonSpec) else []
        self._scope = scope
        self.objects = {each.id: copy.deepcopy(each.object) for each in given if scope.wants(each)}

    def functions(self) -> dict[str, Callable[..., Any]]:
        return {
            "getResource": self.get,
            "copy": lambda name: self._yaml(self.get(name)),
            "getField": self._field,
            "setField": lambda name, path, value: self._yaml(_set(self.get(name), path, value)),
            "removeField": lambda name, path: self._yaml(_remove(self.get(name), path)),
            "chainSetField": _set,
            "chainRemoveField": _remove,
        }

    def get(self, name: str) -> Json:
        found = self.objects.get(name, {})
        if found.get("kind") == "Secret":
            self._scope.clear_secrets_read += 1
        if "metadata" in found:
            found |= with_metadata(found, uid=None, resourceVersion=None, managedFields=None)
        return found

    def _field(self, name: str, path: str) -> Any:
        value: Any = self.get(name)
        for key in path.split("."):
            if not isinstance(value, dict) or key not in value:
                return ""
            value = value[key]
        return value

    @staticmethod
    def _yaml(value: Json) -> str:
        return go_templates.to_yaml(value) if value else ""


def _set(target: Json, path: str, value: Any) -> Json:
    *parents, last = path.split(".")
    inner = target or {}
    for key in parents:
        inner = inner.setdefault(key, {})
    inner[last] = value
    return target


def _remove(target: Json, path: str) -> Json:
    *parents, last = path.split(".")
    inner: Any = target
    for key in parents:
        inner = inner.get(key) if isinstance(inner, dict) else None
    if isinstance(inner, dict):
        inner.pop(last, None)
    return target
