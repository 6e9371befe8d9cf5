"""A HelmRelease's values."""

import re

from fleettree.errors import BadInput, Problems
from fleettree.formats.json_text import Json, to_yaml
from fleettree.formats.yaml_reading import merge_values, parse_values
from fleettree.importers.fields import Field
from fleettree.importers.flux.holdings import Home
from fleettree.importers.gitops.repositories import blamed_on
from fleettree.importers.helm_settings import read_setting, setting_layer
from fleettree.importers.importing import data_of

Layer = tuple[Json, bool]  # values, and whether they are secret


def values_of(home: Home, spec: Field, secret: bool) -> Json:
    """Weakest first: whole entries of valuesFrom, `values`, and the entries with a targetPath."""
    layers: list[Layer] = []
    paths: list[tuple[Field, str, bool]] = []
    problems = Problems()
    for reference in spec["valuesFrom"]:
        with problems.collect():
            text, hidden = _referred_text(home, reference)
            if text is not None and reference["targetPath"]:
                paths.append((reference, text, hidden))
            elif text is not None:
                layers.append((_whole(reference, text), hidden))
    problems.raise_any()
    layers.append((spec["values"].mapping(), secret))
    for reference, text, hidden in paths:
        layers.append(
            (_at_path(reference, text, _merged(layers)), hidden or _lists_secret(layers, reference))
        )
    return _as_fields(layers)


def _as_fields(layers: list[Layer]) -> Json:
    if not any(hidden for _, hidden in layers):
        return {"values": _merged(layers)}
    return {
        "valuesTexts": [{"content": to_yaml(values), "secret": hidden} for values, hidden in layers if values]
    }


def _lists_secret(layers: list[Layer], reference: Field) -> bool:
    """A path through a list repeats that list, which may have come from a Secret."""
    return "[" in reference["targetPath"].text() and any(hidden for _, hidden in layers)


def _merged(layers: list[Layer]) -> Json:
    merged: Json = {}
    for values, _ in layers:
        merged = merge_values(merged, values)
    return merged


def _referred_text(home: Home, reference: Field) -> tuple[str | None, bool]:
    key = reference["valuesKey"].text("values.yaml")
    reference["targetPath"].text("")
    reference["literal"].flag()
    found = home.referred_to(reference)
    text = data_of(found.document).get(key) if found else None
    if found and text is None and not reference["optional"].flag():
        raise reference.error(f"{found.document} has no key {key}")
    return text, bool(found and found.secret)


def _whole(reference: Field, text: str) -> Json:
    try:
        return parse_values(text, "values")
    except BadInput:  # the parser's words could quote a secret
        raise reference.error("this does not hold a YAML mapping of Helm values") from None


def _at_path(reference: Field, text: str, below: Json) -> Json:
    value: object = text
    if not reference["literal"].flag():
        quoted = re.fullmatch(r"""(["']).*\1""", text, re.DOTALL) is not None
        value = read_setting(text.strip("\"'") if quoted else text, as_text=quoted)
    with blamed_on(reference):
        return setting_layer(below, reference["targetPath"].text(), value)
