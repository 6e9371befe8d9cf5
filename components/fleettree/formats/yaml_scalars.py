"""What a YAML scalar means to kubectl and helm. Each function raises ValueError for what they refuse."""

import base64
import math
import re
import struct
from decimal import Decimal
from functools import lru_cache

Scalar = str | int | float | bool | None

TAG_PREFIX = "tag:yaml.org,2002:"

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS[""] = None
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STRAY_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_INT64 = 2**63
_TYPES_OF_TAG = {"bool": (bool,), "null": (type(None),), "int": (int,), "float": (int, float)}


def json_number(number: int | float) -> int | float:
    """Go keeps a whole number in 64 bits, and whatever does not fit as a float."""
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError("JSON has no such number; quote it")
    whole = int(Decimal(repr(number))) if number == int(number) else None
    return whole if whole is not None and -_INT64 <= whole < _INT64 else float(number)


@lru_cache(maxsize=16384)
def plain_value(text: str) -> Scalar:
    """The value of a scalar that has neither quotes nor a tag."""
    return _as_json(_resolved(text))


@lru_cache(maxsize=16384)
def plain_key(text: str) -> str:
    return key_text(_resolved(text))


def tagged_value(tag: str, text: str) -> Scalar:
    name = tag.removeprefix(TAG_PREFIX)
    if name == "binary":
        try:
            return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
        except ValueError:
            raise ValueError("the !!binary value is not base64") from None
    if name not in _TYPES_OF_TAG:
        return text
    value = _resolved(text)
    if type(value) not in _TYPES_OF_TAG[name]:
        raise ValueError(f"the value does not fit its tag !!{name}")
    return _as_json(value)


def key_text(key: object) -> str:
    """JSON keys are strings, so `on` becomes "true" and `1.10` becomes "1.1"."""
    if isinstance(key, str):
        return key
    if isinstance(key, int):
        return str(key).lower()
    if isinstance(key, float):
        return _float_key(key)
    raise ValueError("a key cannot be null, a list or a mapping; if it is text, quote it")


def _as_json(value: Scalar) -> Scalar:
    return value if value is None or isinstance(value, str | bool) else json_number(value)


def _resolved(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or (text[0] == "." and _STRAY_UNDERSCORE.search(text)):
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return _number_or_text(text)


def _number_or_text(text: str) -> Scalar:
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if found["octal"] else 0)
        if -_INT64 <= whole < (_INT64 if text[0] == "+" else 2 * _INT64):
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def _float_key(number: float) -> str:
    """The shortest text that gives the same 32-bit float, laid out as Go's %g does."""
    if not abs(number) < 3.4e38:
        raise ValueError("this key reads as a number that is out of range; quote it")
    single = struct.pack("f", number)
    candidates = (f"{struct.unpack('f', single)[0]:.{places}e}" for places in range(9))
    shortest = next(text for text in candidates if struct.pack("f", float(text)) == single)
    return f"{float(shortest):.9g}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
