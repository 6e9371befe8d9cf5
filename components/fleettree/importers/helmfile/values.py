"""Reads a release's values in helmfile's order: `values`, then `secrets`, then `set` and `setString`."""

import glob
import re
from functools import reduce
from itertools import takewhile
from typing import Any

from fleettree.errors import BadInput
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import merge_values, parse_values, read_text
from fleettree.importers.fields import Field
from fleettree.importers.helm_settings import read_setting, setting_layer
from fleettree.importers.helmfile.files import Helmfile
from fleettree.importers.helmfile.secrets import file_of_embedded, has_environment_secrets
from fleettree.importers.helmfile.templates import rendered_values

Layer = str | Json  # a file's path in the project, or values

_REFERENCE = re.compile(r"ref\+\w+://")


def values_of(helmfile: Helmfile, given: Field) -> Json:
    given["valuesPathPrefix"].data()
    given["missingFileHandler"].data()
    layers = [layer for each in given["values"] for layer in _layers(helmfile, given, each)]
    layers += [layer for each in given["secrets"] for layer in _secret_layers(helmfile, given, each)]
    for field in ("set", "setString"):
        for each in given[field]:
            layers.append(_assigned(helmfile, each, layers, as_text=field == "setString"))
    if any(_REFERENCE.search(_text_of(helmfile, each)) for each in layers):
        raise given.error('ref+ values are not supported. Use {{ secret("key") }} in the converted release')
    return _arranged(layers, secret=has_environment_secrets(helmfile))


def _arranged(layers: list[Layer], *, secret: bool) -> Json:
    """Files stay files, and the order stays as it is."""
    joined: list[Layer] = []
    for layer in filter(None, layers):
        if joined and isinstance(layer, dict) and isinstance(joined[-1], dict):
            joined[-1] = merge_values(joined[-1], layer)
        else:
            joined.append(layer)
    files = list(takewhile(lambda each: isinstance(each, str), joined))
    rest = joined[len(files) :]
    values = rest.pop(0) if rest and not secret else {}
    texts = [
        {"path": each} if isinstance(each, str) else {"content": to_yaml(each), "secret": secret}
        for each in rest
    ]
    return {"valuesFiles": files, "values": values, "valuesTexts": texts}


def _layers(helmfile: Helmfile, release: Field, entry: Field) -> list[Layer]:
    if not isinstance(entry.value, str):
        return [entry.mapping() if entry.value is not None else {}]
    return [
        rendered_values(helmfile, release, entry, file) if file.endswith(".gotmpl") else file
        for file in _files(helmfile, release, entry)
    ]


def _secret_layers(helmfile: Helmfile, release: Field, entry: Field) -> list[Layer]:
    files = (
        _files(helmfile, release, entry)
        if isinstance(entry.value, str)
        else [file_of_embedded(helmfile, entry)]
    )
    if any(each.endswith(".gotmpl") for each in files):
        raise entry.error("an encrypted file cannot be a template. Move its templates to `values`")
    return list(files)


def _files(helmfile: Helmfile, release: Field, entry: Field) -> list[str]:
    path = helmfile.path(entry, release["valuesPathPrefix"].text("") + entry.text())
    if "://" in entry.text():
        raise entry.error(
            "a remote values file is not supported. Use `git` or `url` in the converted valuesFiles"
        )
    handler = release["missingFileHandler"].text(release.document["missingFileHandler"].text("Error"))
    found = [path] if (helmfile.root / path).exists() else glob.glob(path, root_dir=helmfile.root)  # noqa: PTH207
    if len(found) > 1:
        raise entry.error("this matches several files, which helmfile refuses too")
    if not found and handler != "Error":
        entry.warn("a file that is missing, and may be, is left out")
        return []
    return found or [path]  # the plan names each file that is missing


def _text_of(helmfile: Helmfile, layer: Layer) -> str:
    if isinstance(layer, dict):
        return to_yaml(layer)
    return read_text(helmfile.root / layer, layer) if (helmfile.root / layer).exists() else ""


def _assigned(helmfile: Helmfile, given: Field, below: list[Layer], *, as_text: bool) -> Json:
    name = given["name"].text()
    value, file, items = _as_text(given["value"].data()), given["file"].text(""), list(given["values"])
    setting: Any
    if value:
        setting = read_setting(_escaped(value), as_text=as_text)
    elif file:
        path = helmfile.path(given["file"], file)
        setting = read_text(helmfile.root / path, path)
        given["file"].warn("the file's text is copied into the values")
    elif items:
        setting = [read_setting(_escaped(_as_text(each.data())), as_text=as_text) for each in items]
    else:
        return {}  # helmfile passes nothing for an empty value
    # An index changes one item of a list that the earlier layers give.
    earlier = [parse_values(_text_of(helmfile, each), str(each)) for each in below] if "[" in name else []
    try:
        layer = setting_layer(reduce(merge_values, earlier, {}), name, setting)
    except BadInput as error:
        raise given["name"].error(str(error)) from None
    if "ENC[AES256_GCM," in to_yaml(layer):
        raise given["name"].error("this changes a list that is encrypted. Put the item in that file")
    return layer


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _escaped(text: str) -> str:
    """helmfile escapes what --set would take for a list."""
    return re.sub(r"[{},]", r"\\\g<0>", text)
