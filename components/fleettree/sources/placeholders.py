"""The placeholders that stand for SOPS values while a kustomization is built, and their way back."""

import base64
import binascii
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleettree.errors import Location, bad_input
from fleettree.formats.json_text import FieldPath, Json
from fleettree.sources.sops import SopsFile, placeholder

_DIGITS = 20  # two values must never share a placeholder
_PLACEHOLDER = re.compile(rf"\(secret:[0-9a-f]{{{_DIGITS}}}\)")


@dataclass(frozen=True)
class Encrypted:
    source: SopsFile
    path: FieldPath  # empty for the whole file

    @property
    def file(self) -> Path:
        return self.source.path

    @property
    def shown(self) -> str:
        return self.source.shown

    def value(self) -> Any:
        if self.path:
            return self.source.value_at(self.path)
        try:
            return self.source.decrypted.decode()
        except UnicodeDecodeError:
            raise bad_input("this is not text, so only a Secret can hold it", Location(self.shown)) from None


class Placeholders(dict[str, Encrypted]):
    def hide(self, source: SopsFile, ciphertext: str, path: FieldPath) -> str:
        name = placeholder(ciphertext, _DIGITS)
        self[name] = Encrypted(source, path)
        return name

    def reveal_object(self, manifest: Json) -> Json:
        revealed: Json = self._reveal(manifest)
        if manifest.get("kind") == "Secret" and isinstance(manifest.get("data"), dict):
            for key, value in manifest["data"].items():
                if secret := self.get(_decoded(value)):  # a generator has encoded the placeholder
                    data = str(secret.value()).encode() if secret.path else secret.source.decrypted
                    revealed["data"][key] = base64.b64encode(data).decode()
        return revealed

    def _reveal(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._reveal(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._reveal(each) for each in value]
        if not isinstance(value, str):
            return value
        if value in self:
            return self[value].value()
        return _PLACEHOLDER.sub(
            lambda found: str(self[found[0]].value()) if found[0] in self else found[0], value
        )


def _decoded(value: Any) -> str:
    try:
        return base64.b64decode(str(value)).decode()
    except (binascii.Error, ValueError):
        return ""
