"""SOPS files: opened by the real `sops`, or read without a key, with placeholders for their values."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any

from fleettree import programs
from fleettree.errors import Location, bad_input
from fleettree.formats.json_text import FieldPath, Json, to_json
from fleettree.formats.yaml_reading import parse, read_text
from fleettree.ownership.marks import ON_IMMUTABLE, ON_REMOVAL
from fleettree.sources.running import ProgramFailed, output_of

_CIPHERTEXT = "ENC[AES256_GCM,"
_ENCRYPTED_VALUE = re.compile(
    r"""^[^#\n]*[:-]\s+["']?ENC\[AES256_GCM,|":\s*"ENC\[AES256_GCM,""", re.MULTILINE
)
_MAC = re.compile(rb"""\b(sops_)?mac"?\s*[:=]\s*["']?ENC\[AES256_GCM,""")
# An object's name is in its URN, and a plan must say whether it would be deleted.
_PUBLIC = {
    ("apiVersion",),
    ("kind",),
    ("metadata", "name"),
    ("metadata", "namespace"),
    ("metadata", "annotations", ON_REMOVAL),
    ("metadata", "annotations", ON_IMMUTABLE),
}

# Takes a ciphertext and the path to its value, which starts with the document's index. Gives a placeholder.
Hide = Callable[[str, FieldPath], str]


def is_encrypted(text: str) -> bool:
    """Whether YAML or JSON holds an encrypted value."""
    return _CIPHERTEXT in text and _ENCRYPTED_VALUE.search(text) is not None


def is_sops_file(data: bytes) -> bool:
    """Whether sops wrote this, in any of its formats."""
    return _CIPHERTEXT.encode() in data and _MAC.search(data) is not None


def refuse_encrypted(text: str, file: str) -> None:
    if is_encrypted(text):
        raise bad_input(
            "this holds SOPS-encrypted values, which would be applied as they are. "
            "Give the encrypted file a `path` of its own",
            Location(file),
        )


def placeholder(ciphertext: str, digits: int = 8) -> str:
    """The ciphertext's digest lets a plan show that a value changed."""
    return f"(secret:{hashlib.sha256(ciphertext.encode()).hexdigest()[:digits]})"


@dataclass(frozen=True)
class SopsFile:
    path: Path
    shown: str

    @cached_property
    def text(self) -> str:
        return read_text(self.path, self.shown)

    @cached_property
    def format(self) -> str:
        """As sops names it. It goes by the content, since a name such as login.env.enc does not say."""
        if re.search(r"(?m)^sops_mac=", self.text):
            return "dotenv"
        if re.search(r"(?m)^\[sops\]", self.text):
            return "ini"
        if self.path.suffix in (".yaml", ".yml") or not self.text.startswith("{"):
            return "yaml"
        is_whole = self.path.suffix != ".json" and parse(self.text, self.shown)[0].value.keys() == {
            "data",
            "sops",
        }
        return "binary" if is_whole else "json"

    @cached_property
    def decrypted(self) -> bytes:
        formats = [f"--input-type={self.format}", f"--output-type={self.format}"]
        try:
            return output_of(programs.find("sops"), ["--decrypt", *formats, str(self.path.absolute())])
        except ProgramFailed as error:
            raise bad_input(f"sops cannot read this: {error}", Location(self.shown)) from None

    @cached_property
    def _values(self) -> list[Any]:
        if self.format == "dotenv":
            return [_variables(self.decrypted.decode())]
        return [each.value for each in parse(self.decrypted.decode(), self.shown)]

    def value_at(self, path: FieldPath) -> Any:
        return reduce(getitem, path, self._values)  # type: ignore[arg-type]

    def masked_documents(self, hide: Hide, *, manifests: bool) -> str:
        """The file's documents as YAML text. Only encrypted names of manifests need a key."""

        def masked(value: Any, path: FieldPath) -> Any:
            if isinstance(value, dict):
                return {key: masked(each, (*path, key)) for key, each in value.items()}
            if isinstance(value, list):
                items = [each for each in value if not _is_comment(each)]
                return [masked(each, (*path, index)) for index, each in enumerate(items)]
            if not _is_ciphertext(value):
                return value
            return self.value_at(path) if manifests and path[1:] in _PUBLIC else hide(value, path)

        documents: list[Json] = [
            {key: value for key, value in each.value.items() if key != "sops"}
            for each in parse(self.text, self.shown)
            if isinstance(each.value, dict)
        ]
        return "\n---\n".join(to_json(masked(each, (index,))) for index, each in enumerate(documents))

    def masked_variables(self, hide: Hide) -> str:
        if self.format != "dotenv":
            raise bad_input(
                "the names in this file are encrypted too. Encrypt it with: "
                "sops --encrypt --input-type=dotenv --output-type=dotenv",
                Location(self.shown),
            )
        return "".join(
            f"{name}={hide(value, (0, name)) if _is_ciphertext(value) else value}\n"
            for name, value in _variables(self.text).items()
            if not name.startswith("sops_")
        )


def _is_ciphertext(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_CIPHERTEXT)


def _is_comment(value: Any) -> bool:
    """sops stores a comment inside a list as one more item."""
    return _is_ciphertext(value) and value.endswith("type:comment]")


def _variables(text: str) -> dict[str, str]:
    lines = [line.partition("=") for line in text.split("\n") if line and not line.startswith("#")]
    return {name: value for name, _, value in lines}
