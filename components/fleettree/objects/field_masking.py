"""Masks the fields in which a live object differs. A live value may be a secret that the files had before."""

import json
from collections.abc import Callable, Iterable
from functools import cached_property

from fleettree.formats.json_text import Json, to_json
from fleettree.objects.differences import Field
from fleettree.objects.kinds import SECRET, Ref
from fleettree.objects.masking import MASK
from fleettree.objects.redaction import hide_secrets, holds_secret, scalars
from fleettree.objects.reloading import CHECKSUM

NOT_SHOWN = "(not shown)"


def masked_fields(fields: Iterable[Field], manifest: Json, shown: Json, *, ours: bool) -> tuple[Field, ...]:
    """`shown` is the manifest as it may be printed. `ours` says that the fleet wrote the live object."""
    is_secret = Ref.of(manifest).group_kind == SECRET

    def is_telling(field: Field) -> bool:
        """Even a checksum would let a short secret be guessed."""
        is_data = is_secret and field.path.startswith(("data", "stringData"))
        return is_data or any(CHECKSUM in (text or "") for text in field)

    return tuple(
        masked(each) if is_telling(each) else each
        for each in masked_values(fields, manifest, shown, ours=ours)
    )


def masked_values(fields: Iterable[Field], real: Json, shown: Json, *, ours: bool) -> tuple[Field, ...]:
    public = None if shown == real else set(scalars(shown))

    def as_shown(field: Field) -> Field:
        if public is not None and not _is_public(field, public):
            return masked(field)
        if ours and field.after is None and _may_have_been_secret(field):
            return field._replace(before=to_json(NOT_SHOWN))
        return field

    return tuple(map(as_shown, fields))


def masked(field: Field) -> Field:
    return Field(field.path, field.before and to_json(MASK), field.after and to_json(MASK))


def _is_public(field: Field, public: set[str]) -> bool:
    """The wanted value vouches for the live one only where it takes the place of all of it."""
    if field.after is None or (field.before or "").startswith(("{", "[")):
        return False
    return public.issuperset(scalars(json.loads(field.after)))


def _may_have_been_secret(field: Field) -> bool:
    """The files no longer say where the value of a field that they have dropped came from."""
    is_text = (field.before or "").startswith(('"', "{", "["))
    return is_text and not field.path.startswith("metadata.labels")


class KnownSecrets:
    """Finds secrets by their values, wherever a cluster has put them. They are fetched only if needed."""

    def __init__(self, secrets: Callable[[], set[str]], public: Callable[[], set[str]]) -> None:
        self._fetch_secrets, self._fetch_public = secrets, public

    @cached_property
    def _public(self) -> set[str]:
        return self._fetch_public()

    @cached_property
    def _secrets(self) -> set[str]:
        return self._fetch_secrets() - self._public

    def hide_in_text(self, text: str) -> str:
        return hide_secrets(text, self._secrets, self._public) if text and self._secrets else text

    def hide_in_field(self, field: Field) -> Field:
        if holds_secret(field.path, self._secrets):
            return masked(field._replace(path=self.hide_in_text(field.path)))
        if field.before and holds_secret(field.before, self._secrets):
            return field._replace(before=to_json(MASK))
        return field
