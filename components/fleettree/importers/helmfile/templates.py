"""Renders a *.gotmpl values file once, with the values of the environment that was built."""

import copy
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fleettree.errors import BadInput
from fleettree.formats.json_text import Json
from fleettree.formats.yaml_reading import parse_values, read_text
from fleettree.importers.fields import Field
from fleettree.importers.helmfile.files import EMBED, FLATTEN, Helmfile
from fleettree.sources.trees import Tree
from fleettree.templating.go import templates as go_templates

_OF_RELEASE = {"Name": "name", "Namespace": "namespace", "Chart": "chart", "KubeContext": "kubeContext"}
_STRING = r""""(?:\\.|[^"\\])*"|`[^`]*`"""
_ACTION = re.compile(rf"\{{\{{(?:{_STRING}|[^\"`])*?\}}\}}")


class _Partial(dict[str, Any]):
    """helmfile has more fields here, so a default must not stand in for one that is missing."""


def rendered_values(helmfile: Helmfile, release: Field, entry: Field, file: str) -> Json:
    if not helmfile.is_built:
        raise entry.error(f"this is a template. {FLATTEN}")
    entry.warn("a template is rendered now, and its result is written into the release")
    template = _ACTION.sub(_without_nil, read_text(helmfile.root / file, file))
    functions = _FUNCTIONS | {"readFile": partial(_read_file, helmfile, (helmfile.root / file).parent)}
    try:
        return parse_values(go_templates.render(template, _context(release), functions), file)
    except BadInput as error:
        reason = str(error).partition(". ")[0]
        raise entry.error(f"only helmfile itself can render {file} ({reason}). {EMBED}") from None


def _context(release: Field) -> Json:
    """The environment's name is missing, since a build does not give it."""
    document = release.document
    values = copy.deepcopy(document["renderedvalues"].mapping())  # a template can change them
    own = {name: release[field].text("") for name, field in _OF_RELEASE.items()}
    return _Partial(
        Values=values,
        StateValues=values,
        Environment=_Partial(Values=values),
        Namespace=document["namespace"].text(""),
        Release=_Partial(own, Labels=release["labels"].mapping()),
    )


def _without_nil(action: re.Match[str]) -> str:
    """The template library refuses nil as an argument, which is common as the default of `get`."""
    return re.sub(rf"({_STRING})|(?<=\s)nil\b", lambda found: found[1] or "(nothing)", action[0])


def _read_file(helmfile: Helmfile, folder: Path, name: str) -> str:
    file = folder / name
    homes = [helmfile.root, *([helmfile.source.parent] if helmfile.source else [])]
    if not any(Tree(each).holds(file) for each in homes):
        raise ValueError(f"{name} is outside the project")
    return read_text(file, name)


def _get(path: str, *default_and_holder: Any) -> Any:
    """helmfile's `get` takes a dotted path, and its arguments in another order than Sprig's."""
    *default, value = default_and_holder
    for key in path.split(".") if path else []:
        if type(value) is dict and key not in value and default:
            return default[0]
        if not isinstance(value, dict) or key not in value:
            raise ValueError(f"there is no value {path}")
        value = value[key]
    return value


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "nothing": lambda: None,
    "get": _get,
    "toYaml": lambda value: go_templates.to_yaml(value) + "\n",
}
