"""Strict fields in camelCase, and the spelling of names and durations."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,  # most processes validate only a few of the models
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, data: Any) -> Any:
        """`labels:` with all its entries commented out is null, which Kubernetes too reads as unset."""
        if not isinstance(data, dict) or None not in data.values():
            return data
        known = {field.alias for field in cls.model_fields.values()}
        return {key: value for key, value in data.items() if value is not None or key not in known}


def seconds(duration: str) -> float:
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in _DURATION_PART.findall(duration))


def _duration(text: str) -> str:
    if _DURATION_PART.sub("", text) or seconds(text) <= 0:
        raise ValueError(f"{text!r} is not a duration such as 90s, 5m or 1h30m")
    return text


def _name(text: str) -> str:
    if not text or len(text) > 253 or not text.isprintable():
        raise ValueError("a name has 1 to 253 printable characters")
    return text


def _owner_name(text: str) -> str:
    if not LABEL_VALUE.fullmatch(text):
        raise ValueError(
            f"{text!r} must fit in a label: at most 63 letters, digits, '-', '_' or '.', "
            "with a letter or digit at each end"
        )
    return text


Duration = Annotated[str, AfterValidator(_duration)]
Name = Annotated[str, AfterValidator(_name)]
OwnerName = Annotated[str, AfterValidator(_owner_name)]
